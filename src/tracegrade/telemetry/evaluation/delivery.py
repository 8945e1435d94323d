"""Sending in batches that no queue drops, counting what is lost, and giving up on an endpoint in bounded time."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any, TypeAlias

from tracegrade.acceptance.decision import Decision
from tracegrade.model.results import Status
from tracegrade.telemetry.evaluation.encoding import EncodedTrial, SuiteTrace, encode_request
from tracegrade.telemetry.evaluation.signals import TrialSignals, suite_attributes
from tracegrade.telemetry.exporters import finish_within

BATCH_BYTES = 1_000_000
"""Well under gRPC's usual limit."""
PROVIDER_BATCH_SPANS = 500
"""Just under the SDK's own batch, and well under its queue."""
PATIENCE_S = 5.0
"""A signal is given up once its failed requests have taken this long in all."""

Send: TypeAlias = Callable[[bytes], int]
"""Takes an OTLP request and returns how many of its items were rejected. Raises when none is known to have arrived."""


class _Route:
    """One signal's way out, and what became of the items that were given to it."""

    def __init__(self, send: Send) -> None:
        self.offered = self.sent = 0
        self._send = send
        self._patience_s = PATIENCE_S

    def attempt(self, request: bytes, items: int, complaints: Sequence[str] = ()) -> None:
        self.offered += items
        if self._patience_s <= 0 or not items:
            return
        started, heard = monotonic(), len(complaints)
        patience_s, self._patience_s = self._patience_s, 0  # and so it stays, if the request hangs
        rejected = items
        with suppress(Exception):  # telemetry never fails its host
            rejected = min(self._send(request), items)
        arrived = items - rejected if len(complaints) == heard else 0
        self.sent += arrived
        self._patience_s = patience_s - (0 if arrived else monotonic() - started)


@contextmanager
def _overhearing_exporters() -> Iterator[list[str]]:
    """A provider's flush claims success whatever happened: a failed export shows only as an error in the SDK's log."""
    complaints: list[str] = []

    def overhear(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            complaints.append(record.name)
        return True

    names = [name for name in list(logging.root.manager.loggerDict) if name.startswith("opentelemetry.exporter.")]
    logs, mute = [logging.getLogger(name) for name in names], logging.NullHandler()
    for log in logs:
        log.filters.insert(0, overhear)  # ahead of the SDK's filter, which hides repeats
        log.addHandler(mute)  # where logging is not set up, each retry would be printed
    try:
        yield complaints
    finally:
        for log in logs:
            log.removeFilter(overhear)
            log.removeHandler(mute)


class Delivery:
    """The spans and events of one suite run. Without a resource, they go through providers, which have their own."""

    def __init__(
        self,
        trace: SuiteTrace,
        spans: Send | None,
        events: Send | None,
        timeout_s: float,
        resource: Mapping[str, Any] | None = None,
    ) -> None:
        self._trace, self._timeout_s = trace, timeout_s
        self._resource, self._through_providers = resource or {}, resource is None
        self._routes = {signal: _Route(send) for signal, send in (("spans", spans), ("events", events)) if send}
        self._statuses: Counter[Status] = Counter()
        self._batch: list[EncodedTrial] = []
        self._results = self._bytes = 0

    @property
    def sent(self) -> Counter[str]:
        """By signal: spans, events and metrics."""
        return Counter({signal: route.sent for signal, route in self._routes.items()})

    @property
    def lost(self) -> Counter[str]:
        return Counter({signal: route.offered for signal, route in self._routes.items()}) - self.sent

    def add(self, trial: TrialSignals) -> None:
        self.add_encoded(self._trace.encode(trial))

    def add_encoded(self, trial: EncodedTrial) -> None:
        fills_queue = (
            self._through_providers and len(self._batch) + self._results + trial.results >= PROVIDER_BATCH_SPANS
        )
        if self._batch and (fills_queue or self._bytes + len(trial.spans) > BATCH_BYTES):
            self._send_batch()
        self._statuses[trial.status] += 1
        self._batch.append(trial)
        self._results += trial.results
        self._bytes += len(trial.spans)

    def finish(self, decision: Decision | None = None, send_metrics: Callable[[], bool] | None = None) -> None:
        if send_metrics:
            self._routes["metrics"] = _Route(lambda _: not send_metrics())
        self._send_batch(self._trace.encode_root(suite_attributes(self._trace.suite, self._statuses, decision)))

    def _send_batch(self, *root: bytes) -> None:
        spans = [*(trial.spans for trial in self._batch), *root]
        requests = {
            "spans": (encode_request(self._resource, spans), len(spans) + self._results),
            "events": (encode_request(self._resource, [trial.events for trial in self._batch]), self._results),
            "metrics": (b"", 1),
        }
        jobs = [partial(route.attempt, *requests[signal]) for signal, route in self._routes.items()]
        with _overhearing_exporters() as complaints:
            if self._through_providers:  # a complaint does not say which signal it is about, so they take turns
                for job in jobs:
                    finish_within(self._timeout_s, partial(job, complaints))
            else:
                finish_within(self._timeout_s, *jobs)
        self._batch, self._results, self._bytes = [], 0, 0
