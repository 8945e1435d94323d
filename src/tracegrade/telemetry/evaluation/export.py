"""Exporting the results of a suite: while they are graded, or from a report."""

import pickle
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct
from opentelemetry.metrics import MeterProvider, NoOpMeterProvider
from opentelemetry.sdk import metrics as sdk_metrics
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.trace import TracerProvider

from tracegrade.acceptance.decision import AcceptanceResult, Decision
from tracegrade.model.results import CaseResult, Trial
from tracegrade.report import EvalReport, ReportReader
from tracegrade.telemetry import logs
from tracegrade.telemetry.evaluation.delivery import Delivery
from tracegrade.telemetry.evaluation.encoding import SuiteTrace
from tracegrade.telemetry.evaluation.environment import READER_OPTIONS, Exporters, new_resource
from tracegrade.telemetry.evaluation.metrics import Instruments, Measurements
from tracegrade.telemetry.evaluation.providers import flush, provider_events, provider_spans
from tracegrade.telemetry.evaluation.signals import Disclosure, trial_signals

TIMEOUT_S = 15.0
_CASES_PER_RECORDING = 1000


class ExportResult(Struct, frozen=True):
    spans_sent: int = 0
    spans_lost: int = 0
    events_sent: int = 0
    events_lost: int = 0
    metrics_lost: bool = False
    setup_error: str | None = None

    @property
    def warning(self) -> str | None:
        """A sentence that says what did not arrive."""
        if self.setup_error:
            return f"No telemetry was exported: {self.setup_error}"
        counts = (("events", self.events_lost, self.events_sent), ("spans", self.spans_lost, self.spans_sent))
        lost = [f"{lost:,} of {lost + sent:,} {noun}" for noun, lost, sent in counts if lost]
        lost += ["the metrics"] * self.metrics_lost
        if not lost:
            return None
        return f"Evaluation telemetry did not arrive: {', '.join(lost)}. Check the OTLP endpoint and its protocol."


class TelemetrySink:
    """Encodes and counts cases where they are graded. Nothing is sent before `finish`, which takes the rows."""

    def __init__(
        self, suite: str, *, tags: Iterable[str] = (), include_reasons: bool = False, include_content: bool = False
    ) -> None:
        self._trace, self._disclosure = SuiteTrace(suite), Disclosure(include_reasons, include_content)
        self._measurements = Measurements(tuple(tags))

    def add(self, case: CaseResult) -> bytes:
        """An attempt that was retried was paid for, but only the last one counts as a run."""
        last_attempt = max((trial.attempt for trial in case.trials), default=1)
        trials: list[Trial | CaseResult] = [*case.trials] or [case]
        measurements, encoded = self._measurements, []
        for trial in trials:
            run, attempt = (trial.run, trial.attempt) if isinstance(trial, Trial) else (None, 1)
            signals = trial_signals(trial, run, self._trace.suite, self._disclosure)
            encoded.append(self._trace.encode(signals))
            measurements.add_judge_costs(run, trial.results)
            if run:
                measurements.add_calls(run)
            if attempt == last_attempt:
                measurements.add_status(run, signals.status)
                measurements.add_results(run, trial.results)
                measurements.add_profile(run, trial.latency_ms)
                measurements.add_feedback(run, run.annotations if run else ())
        # Samples would pile up in memory, where sums do not.
        samples, measurements.samples = measurements.samples, {}
        return pickle.dumps((encoded, samples))

    def merge(self, other: "TelemetrySink") -> None:
        self._measurements.merge(other._measurements)

    def finish(
        self, rows: Iterable[bytes], decision: Decision | None = None, timeout_s: float = TIMEOUT_S
    ) -> ExportResult:
        """Export as the OTEL_* variables say."""
        try:
            exporters = Exporters(new_resource())
        except (ValueError, OSError) as error:
            return ExportResult(setup_error=str(error))
        exporter = exporters.metrics
        reader = InMemoryMetricReader(**(exporter.preferences if exporter else {}), **READER_OPTIONS)
        meters = sdk_metrics.MeterProvider([reader], exporters.resource, shutdown_on_exit=False)

        def send_metrics() -> bool:
            data = reader.get_metrics_data()
            return not (exporter and data) or exporter.arrives(data)

        try:
            return self._deliver(rows, decision, exporters.delivery(self._trace, timeout_s), meters, send_metrics)
        finally:
            meters.shutdown()
            exporters.close()

    def finish_through(
        self,
        tracers: TracerProvider | None,
        loggers: logs.api.LoggerProvider | None,
        meters: MeterProvider | None,
        rows: Iterable[bytes],
        decision: Decision | None,
        timeout_s: float,
    ) -> ExportResult:
        """Export through the providers that are given."""
        spans = provider_spans(tracers, self._trace) if tracers else None
        delivery = Delivery(self._trace, spans, provider_events(loggers) if loggers else None, timeout_s)
        return self._deliver(rows, decision, delivery, meters or NoOpMeterProvider(), partial(flush, meters))

    def _deliver(
        self,
        rows: Iterable[bytes],
        decision: Decision | None,
        delivery: Delivery,
        meters: MeterProvider,
        send_metrics: Callable[[], bool],
    ) -> ExportResult:
        instruments, sampled = Instruments(meters, self._trace.suite, "report"), Measurements()
        for count, row in enumerate(rows, 1):
            trials, samples = pickle.loads(row)
            for trial in trials:
                delivery.add_encoded(trial)
            sampled.merge(Measurements(samples=samples))
            if count % _CASES_PER_RECORDING == 0:
                instruments.record(sampled)
                sampled = Measurements()
        sampled.merge(self._measurements)
        instruments.record(sampled)
        if decision:
            instruments.record_decision(decision)
        delivery.finish(decision, send_metrics)
        sent, lost = delivery.sent, delivery.lost
        return ExportResult(sent["spans"], lost["spans"], sent["events"], lost["events"], bool(lost["metrics"]))


def export_report(
    report: EvalReport | ReportReader,
    decision: AcceptanceResult | None = None,
    *,
    tracer_provider: TracerProvider | None = None,
    logger_provider: logs.api.LoggerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    tags: Iterable[str] = (),
    include_reasons: bool = False,
    include_content: bool = False,
    timeout_s: float = TIMEOUT_S,
) -> ExportResult:
    """Export through the providers that are given or, with none, as the OTEL_* variables say.

    A failing endpoint raises nothing, and no request is awaited for longer than `timeout_s`.
    """
    suite, providers = report.header.suite, (tracer_provider, logger_provider, meter_provider)
    sink = TelemetrySink(suite, tags=tags, include_reasons=include_reasons, include_content=include_content)
    finish = partial(sink.finish_through, *providers) if any(providers) else sink.finish
    return finish(map(sink.add, report), decision.decision if decision else None, timeout_s)
