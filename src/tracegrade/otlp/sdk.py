"""Spans of the OpenTelemetry SDK, without a trip through bytes."""

from typing import TYPE_CHECKING

from tracegrade.model.spans import Event, Span
from tracegrade.otlp.values import plain_attributes, span_kind, span_links, whole_text

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan


def from_sdk_span(span: "ReadableSpan") -> Span:
    """What decoding the exported span gives, except that values which the exporter must drop are mended instead."""
    context, parent = span.context, span.parent
    events, scope, linked = span.events, span.instrumentation_scope, [link.context for link in span.links]
    return Span(
        trace_id=f"{context.trace_id:032x}" if context else "",
        span_id=f"{context.span_id:016x}" if context else "",
        parent_id=f"{parent.span_id:016x}" if parent and parent.span_id else "",
        name=whole_text(span.name),
        start_ns=span.start_time or 0,
        end_ns=span.end_time or 0,
        attributes=plain_attributes(span.attributes),
        resource=plain_attributes(span.resource.attributes),
        events=[Event(whole_text(event.name), event.timestamp, plain_attributes(event.attributes)) for event in events],
        status=span.status.status_code.value,
        status_message=whole_text(span.status.description or ""),
        dropped=span.dropped_attributes + span.dropped_events + sum(event.dropped_attributes for event in events),
        kind=span_kind(span.kind.name),
        scope=whole_text(scope.name) if scope else "",
        scope_version=whole_text(scope.version or "") if scope else "",
        links=span_links((f"{link.trace_id:032x}", f"{link.span_id:016x}") for link in linked),
    )
