"""The providers and exporters behind `OTelTracer.setup`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExporter, SpanExportResult

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.telemetry import logs
from tracegrade.telemetry.exporters import exporter_from_environment, finish_at_exit
from tracegrade.telemetry.tracer.content import ContentPolicy
from tracegrade.telemetry.tracer.emitter import FLUSH_TIMEOUT_S
from tracegrade.telemetry.tracer.feedback import FeedbackOutput, output_to, set_up_outputs
from tracegrade.telemetry.tracer.screening import ScreenedExporter


def install(service_name: str | None, file: str | os.PathLike[str] | None, policy: ContentPolicy) -> None:
    """Set the global providers, so that other instrumentations join in. Those that are set already stay."""
    resource = Resource.create({SERVICE_NAME: service_name} if service_name else {})
    to_file = None if file is None else _FileExporter(Path(file))
    processor = _span_processor(to_file, policy)
    log_exporter = exporter_from_environment("logs") if file is None else None
    metric_exporter = exporter_from_environment("metrics") if file is None else None
    shutdowns: list[Callable[[], object]] = []

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider(resource=resource, shutdown_on_exit=False))
    provider = trace.get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        raise InputError(f"The application's {type(provider).__name__} takes no exporter. Use OTelTracer() with it.")
    if processor:
        provider.add_span_processor(processor)
        shutdowns.append(processor.shutdown)

    if metric_exporter and not isinstance(metrics.get_meter_provider(), MeterProvider):
        meters = MeterProvider([PeriodicExportingMetricReader(metric_exporter)], resource, shutdown_on_exit=False)
        metrics.set_meter_provider(meters)
        shutdowns.append(meters.shutdown)
    if to_file:
        set_up_outputs.append(FeedbackOutput(lambda record: to_file.write([record])))
    elif log_exporter:
        loggers = logs.sdk.LoggerProvider(resource=getattr(provider, "resource", resource), shutdown_on_exit=False)
        loggers.add_log_record_processor(logs.export.BatchLogRecordProcessor(log_exporter))
        set_up_outputs.append(output_to(loggers))
        shutdowns.append(loggers.shutdown)
    if file is None:
        finish_at_exit(FLUSH_TIMEOUT_S, *shutdowns)


def _span_processor(to_file: SpanExporter | None, policy: ContentPolicy) -> SpanProcessor | None:
    if to_file:
        # No queue: a burst, SIGTERM or a forked worker's exit would lose what it held.
        return SimpleSpanProcessor(ScreenedExporter(to_file, policy))
    exporter = exporter_from_environment("traces")
    return BatchSpanProcessor(ScreenedExporter(exporter, policy)) if exporter else None


class _FileExporter(SpanExporter):
    """Appends OTLP JSON Lines. Each line is one write, so that threads and processes can share the file."""

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().absolute()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise InputError(f"Cannot write traces to {path}: {error.strerror}.") from error

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        from tracegrade.otlp.sdk import from_sdk_span

        self.write([from_sdk_span(span) for span in spans])
        return SpanExportResult.SUCCESS

    def write(self, records: Sequence[Record]) -> None:
        from tracegrade.otlp.writing import encode_json

        self._append(encode_json(records).rstrip() + b"\n")

    def _append(self, line: bytes) -> None:
        # Opened each time, so that the file can be moved away or deleted while the application runs.
        with open(self._path, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(line)
