"""Sending in batches that no queue drops, counting what is lost, and giving up on an endpoint in bounded time."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic

from tracegrade.acceptance.decision import Decision
from tracegrade.model.results import Status
from tracegrade.telemetry.evaluation.channels import Send, Spans
from tracegrade.telemetry.evaluation.signals import TrialSignals, suite_attributes
from tracegrade.telemetry.exporters import finish_within

BATCH_SPANS = 500
"""Just under the SDK's own batch, and well under its queue."""
PATIENCE_S = 5.0
"""A signal is given up once its failed requests have taken this long in all."""


class Route:
    """One signal's way out, and what became of the items that were given to it."""

    def __init__(self, send: Send) -> None:
        self.offered = self.sent = 0
        self._send = send
        self._patience_s = PATIENCE_S

    def attempt(self, verdicts: Sequence[TrialSignals], items: int, complaints: Sequence[str] = ()) -> None:
        self.offered += items
        if self._patience_s <= 0:
            return
        started, heard = monotonic(), len(complaints)
        patience_s, self._patience_s = self._patience_s, 0  # and so it stays, if the request hangs
        arrived = False
        with suppress(Exception):  # telemetry never fails its host
            arrived = self._send(verdicts) and len(complaints) == heard
        self.sent += items if arrived else 0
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
    """The spans and events of one suite run."""

    def __init__(
        self, suite: str, spans: Spans | None, events: Send | None, timeout_s: float, *, through_providers: bool = False
    ) -> None:
        self._suite, self._spans, self._timeout_s = suite, spans, timeout_s
        self._through_providers = through_providers
        sends = {"spans": spans.send if spans else None, "events": events}
        self._routes = {signal: Route(send) for signal, send in sends.items() if send}
        self._statuses: Counter[Status] = Counter()
        self._batch: list[TrialSignals] = []
        self._results = 0

    @property
    def sent(self) -> Counter[str]:
        """By signal: spans, events and metrics."""
        return Counter({signal: route.sent for signal, route in self._routes.items()})

    @property
    def lost(self) -> Counter[str]:
        return Counter({signal: route.offered for signal, route in self._routes.items()}) - self.sent

    def add(self, verdict: TrialSignals) -> None:
        if self._batch and len(self._batch) + self._results + len(verdict.results) >= BATCH_SPANS:
            self._send_batch()
        self._statuses[verdict.status] += 1
        self._batch.append(verdict)
        self._results += len(verdict.results)

    def finish(self, decision: Decision | None = None, metrics: Callable[[], bool] | None = None) -> None:
        if self._spans:
            self._spans.end_suite(suite_attributes(self._suite, self._statuses, decision))
        if metrics:
            self._routes["metrics"] = Route(lambda _: metrics())
        self._send_batch(suite_spans=1)

    def _send_batch(self, suite_spans: int = 0) -> None:
        items = {"spans": len(self._batch) + self._results + suite_spans, "events": self._results, "metrics": 1}
        jobs = [partial(route.attempt, self._batch, items[signal]) for signal, route in self._routes.items()]
        with _overhearing_exporters() as complaints:
            if self._through_providers:  # a complaint does not say which signal it is about, so they take turns
                for job in jobs:
                    finish_within(self._timeout_s, partial(job, complaints))
            else:
                finish_within(self._timeout_s, *jobs)
        self._batch, self._results = [], 0
