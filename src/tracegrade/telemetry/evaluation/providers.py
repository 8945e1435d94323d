"""Handing encoded spans and events to the caller's own providers."""

from typing import Any

from opentelemetry.context import Context
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    StatusCode,
    TraceFlags,
    TracerProvider,
    set_span_in_context,
)

from tracegrade.telemetry import logs
from tracegrade.telemetry.evaluation.delivery import Send
from tracegrade.telemetry.evaluation.encoding import SuiteTrace
from tracegrade.telemetry.evaluation.metrics import SCOPE


def provider_spans(provider: TracerProvider, trace: SuiteTrace) -> Send:
    """The provider gives each span new ids and times."""
    tracer = provider.get_tracer(SCOPE)
    root = tracer.start_span(trace.root_name, Context())

    def send(request: bytes) -> int:
        started = {trace.span_id: root}
        for span in TracesData.FromString(request).resource_spans[0].scope_spans[0].spans:
            if not span.parent_span_id:
                root.set_attributes(_attributes(span))
                root.end()
                continue
            parent = set_span_in_context(started[span.parent_span_id], Context())
            links = [Link(_graded_span(link)) for link in span.links]
            started[span.span_id] = tracer.start_span(span.name, parent, attributes=_attributes(span), links=links)
            if span.status.code:
                started[span.span_id].set_status(StatusCode.ERROR)
        for each in list(started.values())[1:]:
            each.end()
        return _flushed(provider)

    return send


def provider_events(provider: logs.api.LoggerProvider) -> Send:
    logger = provider.get_logger(SCOPE)

    def send(request: bytes) -> int:
        for event in LogsData.FromString(request).resource_logs[0].scope_logs[0].log_records:
            record = logs.api.LogRecord(
                timestamp=event.time_unix_nano,
                observed_timestamp=event.observed_time_unix_nano,
                context=set_span_in_context(NonRecordingSpan(_graded_span(event)), Context()),
                severity_number=logs.api.SeverityNumber(event.severity_number),
                attributes=_attributes(event),
                event_name=event.event_name,
            )
            logger.emit(record)
        return _flushed(provider)

    return send


def flush(provider: Any) -> bool:
    """Empty the provider's queue, which drops what does not fit. The API's own providers have none."""
    return not hasattr(provider, "force_flush") or provider.force_flush() is not False


def _flushed(provider: Any) -> int:
    if not flush(provider):
        raise TimeoutError
    return 0


def _attributes(item: Any) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


def _graded_span(item: Any) -> SpanContext:
    ids = int.from_bytes(item.trace_id, "big"), int.from_bytes(item.span_id, "big")
    return SpanContext(*ids, True, TraceFlags(item.flags & TraceFlags.SAMPLED))
