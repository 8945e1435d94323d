"""The server's metrics: those of the evaluations, and those on itself."""

from collections.abc import Callable
from inspect import signature
from threading import Lock
from time import time
from typing import Any

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import Counter, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest

from tracegrade.store.upkeep import Levels
from tracegrade.telemetry.evaluation.environment import READER_OPTIONS, STARTED_KEY, Exporters
from tracegrade.telemetry.evaluation.metrics import Instruments
from tracegrade.telemetry.exporters import finish_within

_UNRESPONSIVE_S, _STALLED_S = 60, 120
_LAST_EXPORT_S = 5


class Monitor:
    def __init__(self, suite: str, resource: Resource, exporters: Exporters | None) -> None:
        self.levels, self.graded_at = Levels(), time()
        wanted: dict[str, Any] = {
            "registry": CollectorRegistry(),
            "scope_info_enabled": False,
            "resource_attribute_filter": STARTED_KEY.__eq__,
            **READER_OPTIONS,
        }
        # The older exporters that some frameworks pin lack these options, and use the process's registry.
        options = {name: it for name, it in wanted.items() if name in signature(PrometheusMetricReader).parameters}
        self._registry, self._scraping = options.get("registry", REGISTRY), Lock()
        readers: list[MetricReader] = [PrometheusMetricReader(**options)]
        if exporters and exporters.metrics:
            readers.append(PeriodicExportingMetricReader(exporters.metrics, **READER_OPTIONS))
        self._provider = MeterProvider(readers, resource, shutdown_on_exit=False)
        self._meter = self._provider.get_meter("tracegrade.server")
        self.evaluation = Instruments(self._provider, suite, "live")

        self.accepted = self._counter("accepted", "{record}", "Spans and log records that were stored.")
        self.resent = self._counter("resent", "{record}", "Spans and log records that were in the store already.")
        self.rejected = self._counter("rejected", "{record}", "Spans and log records left out of accepted requests.")
        self.refused = self._counter("refused", "{request}", "Requests that were refused whole.")
        self.graded = self._counter("graded", "{record}", "Spans and log records of the traces that were graded.")
        self.regraded = self._counter("regraded", "{run}", "Stored results that late spans updated.")
        self.failed = self._counter("failed", "{trace}", "Traces that could not be graded.")
        self.expired = self._counter("expired", "{trace}", "Traces that retention deleted.")
        self.unforwarded = self._counter("unforwarded", "{record}", "Spans and events that --emit-otlp lost.")
        self._gauge("open", "{trace}", "Traces that wait for more spans.", lambda: self.levels.open)
        self._gauge("backlog", "{trace}", "Traces that are due to be graded.", lambda: self.levels.due)
        self._gauge("judge_backlog", "{run}", "Runs that wait for the judges.", lambda: self.levels.unjudged)
        self._gauge("grading_lag", "s", "How long the oldest due trace has been due.", lambda: self.levels.lag_s)
        self._gauge("store", "By", "The part of the store that is in use.", lambda: self.levels.used_bytes)

    @property
    def trouble(self) -> str | None:
        """What a restart might cure. A full disk is not that, nor is a judge that is down."""
        if time() - self.levels.measured_at > _UNRESPONSIVE_S:
            return "the store is stuck"
        return "grading is stuck" if min(self.levels.lag_s, time() - self.graded_at) > _STALLED_S else None

    def scrape(self) -> bytes:
        with self._scraping:
            return generate_latest(self._registry)

    def close(self) -> None:
        finish_within(_LAST_EXPORT_S, self._provider.shutdown)

    def _counter(self, name: str, unit: str, description: str) -> Counter:
        return self._meter.create_counter(f"tracegrade.server.{name}", unit, description)

    def _gauge(self, name: str, unit: str, description: str, read: Callable[[], float]) -> None:
        callbacks = [lambda _: [Observation(read())]]
        self._meter.create_observable_gauge(f"tracegrade.server.{name}", callbacks, unit, description)
