"""OTLP JSON, with the older field names that Jaeger and Tempo still write."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct
from msgspec.json import Decoder

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span
from tracegrade.otlp.budget import cached_when_small
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.shapes.decoding import Json, decode, each, mended
from tracegrade.otlp.shapes.tags import fields_event
from tracegrade.otlp.values import (
    SPAN_DIGITS,
    TRACE_DIGITS,
    Count,
    Nanoseconds,
    deeper,
    hex_id,
    log_event,
    plain,
    span_ids,
    span_kind,
    span_links,
    status_code,
)

S = TypeVar("S")
L = TypeVar("L")


class _Value(Struct, rename="camel", gc=False, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    array_value: "_Array | None" = None
    bool_value: bool | None = None
    double_value: float | None = None
    kvlist_value: "_Pairs | None" = None
    bytes_value: str | None = None


class _Pair(Struct, gc=False):
    key: str = ""
    value: _Value = _Value()


class _Array(Struct, gc=False):
    values: tuple[_Value, ...] = ()


class _Pairs(Struct, gc=False):
    values: tuple[_Pair, ...] = ()


class _Resource(Struct, gc=False):
    attributes: tuple[_Pair, ...] = ()


class _Event(Struct, rename="camel", gc=False):
    time_unix_nano: Nanoseconds = 0
    name: str = ""
    attributes: tuple[_Pair, ...] = ()
    dropped_attributes_count: Count = 0


class _Status(Struct, gc=False, frozen=True):
    code: int | str = 0
    message: str = ""


class _Link(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""


class _Span(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    start_time_unix_nano: Nanoseconds = 0
    end_time_unix_nano: Nanoseconds = 0
    attributes: tuple[_Pair, ...] = ()
    events: tuple[_Event, ...] = ()
    status: _Status = _Status()
    dropped_attributes_count: Count = 0
    dropped_events_count: Count = 0
    kind: int | str = 0
    links: tuple[_Link, ...] = ()


class _Log(Struct, rename="camel", gc=False):
    time_unix_nano: Nanoseconds = 0
    observed_time_unix_nano: Nanoseconds = 0
    body: _Value = _Value()
    attributes: tuple[_Pair, ...] = ()
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""


class _Library(Struct, gc=False):
    name: str = ""
    version: str = ""


_NO_LIBRARY = _Library()


class _Scope(Struct, Generic[S, L], rename="camel", gc=False):
    scope: _Library | None = None
    instrumentation_library: _Library | None = None
    spans: tuple[S, ...] = ()
    log_records: tuple[L, ...] = ()

    def library(self) -> _Library:
        return self.scope or self.instrumentation_library or _NO_LIBRARY


class _Group(Struct, Generic[S, L], rename="camel", gc=False):
    resource: Raw = Raw(b"{}")
    scope_spans: tuple[_Scope[S, L], ...] = ()
    instrumentation_library_spans: tuple[_Scope[S, L], ...] = ()
    scope_logs: tuple[_Scope[S, L], ...] = ()

    def logs(self) -> list[L]:
        return [log for scope in self.scope_logs for log in scope.log_records]


class _Request(Struct, Generic[S], rename="camel", gc=False):
    resource_spans: tuple[S, ...] = ()
    resource_logs: tuple[S, ...] = ()
    batches: tuple[S, ...] = ()

    def groups(self) -> tuple[S, ...]:
        return self.resource_spans + self.batches + self.resource_logs


# Lax decoding reads the 64-bit integers that OTLP writes as strings.
_WHOLE = Decoder(_Request[_Group[_Span, _Log]], strict=False)
_REQUEST = Decoder(_Request[Raw])
_GROUP = Decoder(_Group[Raw, Raw])
_RESOURCE = Decoder(_Resource, strict=False)
_SPAN = Decoder(_Span, strict=False)
_LOG = Decoder(_Log, strict=False)

_OPENING = re.compile(rb'\s*\{\s*"(?:resource[SL]|batches)')
_SIGNALS = frozenset({"resourceSpans", "resourceLogs", "resourceMetrics", "batches"})
_SNAKE_SIGNALS = frozenset({"resource_spans", "resource_logs", "resource_metrics"})


def recognises(keys: Collection[str]) -> bool:
    return not (_SIGNALS.isdisjoint(keys) and _SNAKE_SIGNALS.isdisjoint(keys))


def read(items: list[Json], report: Report) -> list[Record]:
    return [record for item in items for record in read_sound(item) or _read_by_span(item, report)]


def read_sound(data: Json) -> list[Record]:
    """The records of a faultless request, in one pass. Anything else gives none."""
    records: list[Record] = []
    if not _OPENING.match(data):
        return records
    try:
        for group in _WHOLE.decode(data).groups():
            if scopes := group.scope_spans or group.instrumentation_library_spans:
                resource = _resource(bytes(group.resource))
                for scope in scopes:
                    library = scope.library()
                    for span in scope.spans:
                        records.append(_span(resource, library, span))
            if group.scope_logs:
                records += filter(None, map(_log, group.logs()))
    except (ValueError, RecursionError):
        return []
    return records


def _read_by_span(data: Json, report: Report) -> Iterator[Record]:
    groups = decode(_REQUEST, data).groups() or decode(_REQUEST, mended(data, camel)).groups()
    return chain.from_iterable(each(groups, _GROUP, partial(_read_group, report), report, "a resource's batch"))


def _read_group(report: Report, group: _Group[Raw, Raw]) -> list[Record]:
    try:
        resource = _resource(bytes(group.resource))
    except Damage as damage:
        report(f"a resource's attributes were left out: {damage}")
        resource = {}
    scopes = group.scope_spans or group.instrumentation_library_spans
    spans = (each(s.spans, _SPAN, partial(_span, resource, s.library()), report, "a span") for s in scopes)
    return [*chain.from_iterable(spans), *filter(None, each(group.logs(), _LOG, _log, report, "a log record"))]


@lru_cache(maxsize=256)
def camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.title, rest))


@cached_when_small
def _resource(data: bytes) -> Attributes:
    return {} if data == b"null" else _attributes(decode(_RESOURCE, data).attributes)


def _span(resource: Attributes, scope: _Library, span: _Span) -> Span:
    trace_id, span_id, parent_id = span_ids(span.trace_id, span.span_id, span.parent_span_id)
    dropped = span.dropped_attributes_count + span.dropped_events_count
    events = []
    for event in span.events:
        time_ns, fields = event.time_unix_nano, _attributes(event.attributes)
        # Jaeger 1 serves its logs as events with no name.
        events.append(Event(event.name, time_ns, fields) if event.name else fields_event(fields, time_ns))
        dropped += event.dropped_attributes_count
    status = span.status
    return Span(
        trace_id,
        span_id,
        parent_id,
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _attributes(span.attributes),
        resource,
        events,
        status_code(status.code) if status.code else 0,
        status.message,
        dropped,
        span_kind(span.kind),
        scope.name,
        scope.version,
        span_links((link.trace_id, link.span_id) for link in span.links) if span.links else (),
    )


def _log(log: _Log) -> LogRecord | None:
    if not (trace_id := hex_id(log.trace_id, TRACE_DIGITS)):
        return None
    time_ns = log.time_unix_nano or log.observed_time_unix_nano
    event = log_event(log.event_name, time_ns, _attributes(log.attributes), _value(log.body, 0))
    return LogRecord(trace_id, hex_id(log.span_id, SPAN_DIGITS), event)


def _attributes(pairs: tuple[_Pair, ...], depth: int = 0) -> Attributes:
    attributes = {}
    for pair in pairs:  # the usual list is too short to repay a comprehension's call
        attributes[pair.key] = pair.value.string_value or _value(pair.value, depth)
    return attributes


def _value(value: _Value, depth: int) -> Any:
    if (number := value.int_value) is not None:
        return number if -(2**63) <= number < 2**63 else str(number)
    if value.array_value is not None:
        depth = deeper(depth)
        return [item.string_value or _value(item, depth) for item in value.array_value.values]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, deeper(depth))
    if value.string_value is not None:
        return value.string_value
    if value.double_value is not None:
        return plain(value.double_value)
    return value.bytes_value if value.bool_value is None else value.bool_value
