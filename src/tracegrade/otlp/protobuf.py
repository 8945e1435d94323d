"""OTLP protobuf to records. Importing this module loads protobuf."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span
from tracegrade.otlp.budget import cached_when_small, gather
from tracegrade.otlp.problems import MAX_FAILURES_IN_A_ROW, Damage, Report
from tracegrade.otlp.protobuf_wire import NotProtobuf, members, parse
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

# Every signal nests alike: a request holds batches, a batch a resource and scopes, and a scope its name and items.
_BATCHES, _DESCRIPTION, _CONTENTS = 1, 1, 2
_WHOLE_BYTES = 1 << 18
"""A batch up to this size is parsed at once, which is quicker, and a larger one a span at a time."""

_Scope = tuple[Callable[[Any], Record | None], Iterable[Any]]
"""How to convert a scope's messages, and those messages."""


def read_signal(data: bytes, signal: str, report: Report) -> list[Record]:
    return gather(_records(memoryview(data), signal == "traces", report), len(data))


def read_any_signal(data: bytes, report: Report) -> list[Record]:
    """Stored batches do not name their signal, and one signal often parses as another."""
    for signal, fits in (("traces", _is_span), ("logs", _is_log), ("metrics", _is_metric)):
        if _any_fits(data, fits):
            return [] if signal == "metrics" else read_signal(data, signal, report)
    if next(_items(data), None) is None and any(map(len, members(memoryview(data), _BATCHES))):
        return read_signal(data, "traces", report)
    raise NotProtobuf


def _items(data: bytes) -> Iterator[memoryview]:
    batches = members(memoryview(data), _BATCHES)
    return (item for batch in batches for scope in members(batch, _CONTENTS) for item in members(scope, _CONTENTS))


def _any_fits(data: bytes, fits: Callable[[memoryview], object]) -> bool:
    with suppress(NotProtobuf):
        return any(map(fits, islice(_items(data), MAX_FAILURES_IN_A_ROW)))
    return False


def _is_span(item: memoryview) -> object:
    span = parse(trace_pb2.Span, item)
    # A metric's name and description can pass for ids. It has no start time, though.
    is_text = span.trace_id.isascii() and span.trace_id.decode().isprintable()
    return len(span.trace_id) == 16 and len(span.span_id) == 8 and (span.start_time_unix_nano or not is_text)


def _is_log(item: memoryview) -> object:
    log = parse(logs_pb2.LogRecord, item)
    return log.time_unix_nano or log.observed_time_unix_nano or len(log.trace_id) == 16


def _is_metric(item: memoryview) -> object:
    metric = parse(metrics_pb2.Metric, item)
    return metric.name and metric.WhichOneof("data")


def _records(data: memoryview, are_spans: bool, report: Report) -> Iterator[Record]:
    for batch in members(data, _BATCHES):
        for convert, messages in (_span_scopes if are_spans else _log_scopes)(batch):
            for message in messages:
                try:
                    if record := convert(message):
                        yield record
                except Damage as damage:
                    report(f"{'a span' if are_spans else 'a log record'} was left out: {damage}")


def _span_scopes(batch: memoryview) -> Iterator[_Scope]:
    if len(batch) <= _WHOLE_BYTES:
        whole = parse(trace_pb2.ResourceSpans, batch)
        resource = _resource(whole.resource.SerializeToString())
        yield from (
            (partial(_span, resource, one.scope.name, one.scope.version), one.spans) for one in whole.scope_spans
        )
        return
    resource = _resource(_description(batch))
    for scoped in members(batch, _CONTENTS):
        scope = parse(common_pb2.InstrumentationScope, _description(scoped))
        yield (
            partial(_span, resource, scope.name, scope.version),
            map(partial(parse, trace_pb2.Span), members(scoped, _CONTENTS)),
        )


def _log_scopes(batch: memoryview) -> Iterator[_Scope]:
    for scoped in members(batch, _CONTENTS):
        yield _log, map(partial(parse, logs_pb2.LogRecord), members(scoped, _CONTENTS))


def _description(message: memoryview) -> bytes:
    return bytes(next(members(message, _DESCRIPTION), b""))


@cached_when_small
def _resource(data: bytes) -> Attributes:
    return _attributes(parse(resource_pb2.Resource, data).attributes)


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
