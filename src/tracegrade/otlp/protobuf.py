"""OTLP protobuf messages to records. Importing this module loads protobuf."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span
from tracegrade.otlp.problems import Damage, Report, refuse_padding
from tracegrade.otlp.values import (
    SPAN_DIGITS,
    TRACE_DIGITS,
    checked_time,
    hex_id,
    log_event,
    plain,
    span_ids,
    span_kind,
    span_links,
    status_code,
)

# On the wire these are the same as the export requests, whose modules would load more.
_MESSAGES: dict[str, type[Message]] = {
    "traces": trace_pb2.TracesData,
    "logs": logs_pb2.LogsData,
    "metrics": metrics_pb2.MetricsData,
}
_EMPTY_ITEMS = [bytes([field << 3 | 2, 0]) for field in (1, 2, 6, 9, 11, 13)]
"""Of each repeated field: batches, spans, logs, attributes, events and links."""


def parse(data: bytes, signal: str) -> Message:
    refuse_padding(data, *_EMPTY_ITEMS)
    kind = _MESSAGES[signal]
    try:
        try:
            return kind.FromString(data)
        except DecodeError:
            return kind.FromString(_mended(_with_bytes_for_text(kind.DESCRIPTOR.full_name).FromString(data), kind))
    except DecodeError:
        raise Damage("not valid OTLP protobuf") from None


def read_any_signal(data: bytes, report: Report) -> list[Record]:
    """Stored batches do not name their signal, and one signal often parses as another."""
    for signal in _MESSAGES:
        try:
            message = parse(data, signal)
        except Damage:
            continue
        if _is_plausible(message):
            return read_message(message, report)
    raise Damage("not valid OTLP protobuf")


def _is_plausible(message: Any) -> bool:
    if isinstance(message, trace_pb2.TracesData):
        scopes = [scope for group in message.resource_spans for scope in group.scope_spans]
        if not any(scope.spans for scope in scopes):
            return any(group.HasField("resource") or group.scope_spans for group in message.resource_spans)
        # A metric's name and description can pass for ids. It has no start time, though.
        return any(
            len(span.trace_id) == 16 and len(span.span_id) == 8 and (span.start_time_unix_nano or _is_binary(span))
            for scope in scopes
            for span in scope.spans
        )
    if isinstance(message, logs_pb2.LogsData):
        logs = (log for group in message.resource_logs for scope in group.scope_logs for log in scope.log_records)
        return any(log.time_unix_nano or log.observed_time_unix_nano or len(log.trace_id) == 16 for log in logs)
    metrics = (item for group in message.resource_metrics for scope in group.scope_metrics for item in scope.metrics)
    return any(metric.name and metric.WhichOneof("data") for metric in metrics)


def _is_binary(span: trace_pb2.Span) -> bool:
    return not (span.trace_id.isascii() and span.trace_id.decode().isprintable())


def read_message(message: Any, report: Report) -> list[Record]:
    records: list[Record] = []
    for noun, convert, item in _items(message):
        try:
            if record := convert(item):
                records.append(record)
        except Damage as damage:
            report(f"{noun} was left out: {damage}")
    return records


def _items(message: Any) -> Iterator[tuple[str, Any, Message]]:
    for group in getattr(message, "resource_spans", ()):
        resource = _resource(group.resource.SerializeToString())
        for scoped in group.scope_spans:
            convert = partial(_span, resource, scoped.scope.name, scoped.scope.version)
            yield from (("a span", convert, span) for span in scoped.spans)
    for group in getattr(message, "resource_logs", ()):
        yield from (("a log record", _log, log) for scope in group.scope_logs for log in scope.log_records)


@lru_cache(maxsize=64)
def _resource(data: bytes) -> Attributes:
    return _attributes(resource_pb2.Resource.FromString(data).attributes)


def _span(resource: Attributes, scope: str, version: str, span: trace_pb2.Span) -> Span:
    dropped = span.dropped_attributes_count + span.dropped_events_count
    events = []
    for event in span.events:
        events.append(Event(event.name, checked_time(event.time_unix_nano), _attributes(event.attributes)))
        dropped += event.dropped_attributes_count
    status = span.status
    return Span(
        *span_ids(span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()),
        span.name,
        checked_time(span.start_time_unix_nano),
        checked_time(span.end_time_unix_nano),
        _attributes(span.attributes),
        resource,
        events,
        status_code(status.code),
        status.message,
        dropped,
        span_kind(span.kind),
        scope,
        version,
        span_links((link.trace_id.hex(), link.span_id.hex()) for link in span.links) if span.links else (),
    )


def _log(log: logs_pb2.LogRecord) -> LogRecord | None:
    if not (trace_id := hex_id(log.trace_id.hex(), TRACE_DIGITS)):
        return None
    time_ns = checked_time(log.time_unix_nano or log.observed_time_unix_nano)
    event = log_event(log.event_name, time_ns, _attributes(log.attributes), _value(log.body))
    return LogRecord(trace_id, hex_id(log.span_id.hex(), SPAN_DIGITS), event)


def _attributes(pairs: Any) -> Attributes:
    # A slice is far quicker to walk than the repeated field itself.
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs[:]}


def _value(value: common_pb2.AnyValue) -> Any:
    if number := value.int_value:
        return number
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [item.string_value or _value(item) for item in value.array_value.values[:]]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return kind and plain(getattr(value, kind))


@cache
def _with_bytes_for_text(name: str) -> type[Message]:
    """A twin of a message that accepts invalid UTF-8, for which protobuf would refuse a whole batch."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for kind in file.message_type:
            for field in [*kind.field, *(field for nested in kind.nested_type for field in nested.field)]:
                if field.type == field.TYPE_STRING:
                    field.type = field.TYPE_BYTES
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def _mended(twin: Message, kind: type[Message]) -> bytes:
    pending: list[tuple[Message, Any]] = [(twin, kind.DESCRIPTOR)]
    while pending:
        message, descriptor = pending.pop()
        for twin_field, value in message.ListFields():
            field = descriptor.fields_by_number[twin_field.number]
            if field.type == field.TYPE_STRING and isinstance(value, bytes):
                setattr(message, field.name, value.decode(errors="replace").encode())
            elif field.message_type:
                pending += [(child, field.message_type) for child in ([value] if isinstance(value, Message) else value)]
    return twin.SerializeToString()
