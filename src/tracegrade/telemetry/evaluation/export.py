"""Exporting a report."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct
from opentelemetry.logs import LoggerProvider
from opentelemetry.metrics import MeterProvider, NoOpMeterProvider
from opentelemetry.sdk import metrics as sdk_metrics
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.trace import TracerProvider

from tracegrade.acceptance.decision import AcceptanceResult, Decision
from tracegrade.model.results import CaseResult, Trial
from tracegrade.report import EvalReport, ReportReader
from tracegrade.telemetry.evaluation.channels import ProviderSpans, flush, provider_events, succeeded
from tracegrade.telemetry.evaluation.delivery import Delivery
from tracegrade.telemetry.evaluation.environment import READER_OPTIONS, Exporters, new_resource
from tracegrade.telemetry.evaluation.metrics import Instruments, Measurements
from tracegrade.telemetry.evaluation.signals import Disclosure, trial_signals

TIMEOUT_S = 15.0
_CASES_PER_TALLY = 1000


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


def export_report(
    report: EvalReport | ReportReader,
    decision: AcceptanceResult | None = None,
    *,
    tracer_provider: TracerProvider | None = None,
    logger_provider: LoggerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    include_reasons: bool = False,
    include_content: bool = False,
    timeout_s: float = TIMEOUT_S,
) -> ExportResult:
    """Export through the providers that are given or, with none, as the OTEL_* variables say.

    A failing endpoint raises nothing, and no request is awaited for longer than `timeout_s`.
    """
    suite = report.header.suite
    disclosure = Disclosure(include_reasons, include_content)
    export = partial(_export, report, decision.decision if decision else None, disclosure)
    if tracer_provider or logger_provider or meter_provider:
        spans = ProviderSpans(tracer_provider, suite) if tracer_provider else None
        events = provider_events(logger_provider) if logger_provider else None
        delivery = Delivery(suite, spans, events, timeout_s, through_providers=True)
        return export(delivery, meter_provider or NoOpMeterProvider(), partial(flush, meter_provider))
    try:
        exporters = Exporters(new_resource())
    except (ValueError, OSError) as error:
        return ExportResult(setup_error=str(error))
    reader = InMemoryMetricReader(**READER_OPTIONS)
    meters = sdk_metrics.MeterProvider([reader], exporters.resource, shutdown_on_exit=False)

    def send_metrics() -> bool:
        data = reader.get_metrics_data()
        return not (exporters.metrics and data) or succeeded(exporters.metrics.export(data))

    try:
        return export(exporters.delivery(suite, timeout_s), meters, send_metrics)
    finally:
        meters.shutdown()
        exporters.close()


def _export(
    report: EvalReport | ReportReader,
    decision: Decision | None,
    disclosure: Disclosure,
    delivery: Delivery,
    meters: MeterProvider,
    send_metrics: Callable[[], bool],
) -> ExportResult:
    suite = report.header.suite
    instruments, measurements = Instruments(meters, suite, "report"), Measurements()
    for count, case in enumerate(report, 1):
        _add_case(case, suite, disclosure, delivery, measurements)
        if count % _CASES_PER_TALLY == 0:
            instruments.record(measurements)
            measurements = Measurements()
    instruments.record(measurements)
    if decision:
        instruments.record_decision(decision)
    delivery.finish(decision, send_metrics)
    sent, lost = delivery.sent, delivery.lost
    return ExportResult(sent["spans"], lost["spans"], sent["events"], lost["events"], bool(lost["metrics"]))


def _add_case(
    case: CaseResult, suite: str, disclosure: Disclosure, delivery: Delivery, measurements: Measurements
) -> None:
    """An attempt that was retried was paid for, but only the last one counts as a run."""
    last_attempt = max((trial.attempt for trial in case.trials), default=1)
    trials: list[Trial | CaseResult] = [*case.trials] or [case]
    for trial in trials:
        run, attempt = (trial.run, trial.attempt) if isinstance(trial, Trial) else (None, 1)
        delivery.add(trial_signals(trial, run, suite, disclosure))
        measurements.add_judge_costs(run, trial.results)
        if run:
            measurements.add_calls(run)
        if attempt == last_attempt:
            measurements.add_status(run, trial.status)
            measurements.add_results(run, trial.results)
            measurements.add_profile(run, trial.latency_ms)
