"""The tables otel_traces and otel_logs of the Collector's ClickHouse exporter, where every attribute is text."""

import re
from datetime import datetime
from itertools import zip_longest
from typing import Any

from msgspec import Struct, field

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.values import (
    SPAN_DIGITS,
    TRACE_DIGITS,
    Nanoseconds,
    checked_time,
    hex_id,
    log_event,
    plain,
    span_ids,
    span_kind,
    span_links,
    status_code,
)
from tracegrade.sources.exports.cells import Row, as_array, as_object, flattened, fold, nested, time_ns, typed

_SPAN_COLUMNS = """
    Timestamp TraceId SpanId ParentSpanId TraceState SpanName SpanKind ServiceName ResourceAttributes ScopeName
    ScopeVersion SpanAttributes Duration StatusCode StatusMessage Events.Timestamp Events.Name Events.Attributes
    Links.TraceId Links.SpanId Links.TraceState Links.Attributes
"""
_LOG_COLUMNS = """
    TraceId SpanId TraceFlags SeverityText SeverityNumber ServiceName Body ResourceSchemaUrl ResourceAttributes
    ScopeSchemaUrl ScopeName ScopeVersion ScopeAttributes LogAttributes EventName
"""
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{9})?")


class _Row(Struct, rename=fold):
    timestamp: Any
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    span_name: str = ""
    span_kind: str = ""
    service_name: str = ""
    resource_attributes: Any = None
    scope_name: str = ""
    scope_version: str = ""
    span_attributes: Any = None
    duration: Nanoseconds | None = None
    status_code: str = ""
    status_message: str = ""
    body: Any = None
    log_attributes: Any = None
    event_name: str = ""
    events: Any = None
    event_names: Any = field(default=None, name="events.name")
    event_times: Any = field(default=None, name="events.timestamp")
    event_attributes: Any = field(default=None, name="events.attributes")
    links: Any = None
    link_trace_ids: Any = field(default=None, name="links.traceid")
    link_span_ids: Any = field(default=None, name="links.spanid")


def recognises(keys: frozenset[str]) -> bool:
    return {"timestamp", "traceid"} <= keys and ("spanattributes" in keys or "logattributes" in keys)


def columns_of(cells: list[str]) -> list[str] | None:
    """FORMAT CSV has no header. These are the columns of SELECT *, if this is such a row."""
    if len(cells) < 15 or not _TIMESTAMP.fullmatch(cells[0]):
        return None
    if len(cells) == len(columns := _SPAN_COLUMNS.split()) and cells[11].startswith("{"):
        return columns
    times = ["Timestamp", "TimestampTime"] if _TIMESTAMP.fullmatch(cells[1]) else ["Timestamp"]
    columns = [*times, *_LOG_COLUMNS.split()][: len(cells)]
    maps = [cell for name, cell in zip(columns, cells, strict=False) if name.endswith("Attributes")]
    return columns if len(columns) == len(cells) and [cell[:1] for cell in maps] == ["{"] * 3 else None


def read(row: Row, report: Report) -> list[Record]:
    given = typed(row, _Row)
    if given.duration is not None:
        return [_span(given, given.duration)]
    if given.span_attributes is not None:
        raise Damage("it has no Duration")
    if not (trace_id := hex_id(given.trace_id, TRACE_DIGITS)):
        return []
    event = log_event(given.event_name, time_ns(given.timestamp), _map(given.log_attributes), plain(nested(given.body)))
    return [LogRecord(trace_id, hex_id(given.span_id, SPAN_DIGITS), event)]


def _span(span: _Row, duration: int) -> Span:
    start = time_ns(span.timestamp)
    events = _group(span.events, Name=span.event_names, Timestamp=span.event_times, Attributes=span.event_attributes)
    links = _group(span.links, TraceId=span.link_trace_ids, SpanId=span.link_span_ids)
    return Span(
        *span_ids(span.trace_id, span.span_id, span.parent_span_id),
        span.span_name,
        start,
        checked_time(start + duration),
        _map(span.span_attributes),
        ({"service.name": span.service_name} if span.service_name else {}) | _map(span.resource_attributes),
        [Event(str(name or ""), _event_time(time), _map(attributes)) for name, time, attributes in events],
        status_code(span.status_code),
        span.status_message,
        kind=span_kind(span.span_kind),
        scope=span.scope_name,
        scope_version=span.scope_version,
        links=span_links((str(trace), str(other)) for trace, other in links) if links else (),
    )


def _map(cell: Any) -> Attributes:
    """The exporter's JSON columns nest attributes, where its Map columns do not."""
    return flattened(as_object(cell))


def _group(whole: Any, **members: Any) -> list[tuple[Any, ...]]:
    """A Nested column, which is an array for each member unless flatten_nested was off."""
    if whole is not None:
        return [tuple(map(as_object(entry).get, members)) for entry in as_array(whole)]
    return list(zip_longest(*map(as_array, members.values())))


def _event_time(cell: Any) -> int:
    """A dump from Python may spell a time as the arguments of a datetime."""
    try:
        return time_ns(datetime(*cell) if type(cell) is list else cell)
    except (TypeError, ValueError, OverflowError):
        raise Damage(f"{str(cell)[:40]!r} is not a time") from None
