"""CloudWatch: the rows of the log group aws/spans, and the OpenTelemetry log records of an agent's own log group."""

import re
from typing import Any

from msgspec import Struct, field

from tracegrade.model.spans import Event, LogRecord, Record, Span
from tracegrade.otlp.budget import refuse_crowding
from tracegrade.otlp.problems import Report
from tracegrade.otlp.values import (
    SPAN_DIGITS,
    TRACE_DIGITS,
    Count,
    hex_id,
    log_event,
    plain,
    span_ids,
    span_kind,
    span_links,
    status_code,
)
from tracegrade.sources.exports.cells import Row, as_object, cell_text, fold, present, time_ns, typed

_TELEMETRY = re.compile(r'\s*\{\s*"resource"|\s*\{.*?imeUnixNano"', re.DOTALL)


class _Scope(Struct):
    name: str = ""
    version: str | None = None


class _Status(Struct):
    code: int | str = 0
    message: str | None = None


class _Row(Struct, rename=fold):
    """A span, one of its events or links, or a log record."""

    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int = 0
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    attributes: Row = {}
    resource: Row = {}
    scope: _Scope = field(default_factory=_Scope)
    status: _Status = field(default_factory=_Status)
    events: list[Row] = []
    links: list[Row] = []
    dropped_attributes_count: Count = 0
    dropped_events_count: Count = 0
    event_name: str = ""
    body: Any = None


def recognises(keys: frozenset[str]) -> bool:
    if "starttimeunixnano" in keys:
        return "durationnano" in keys or {"resource", "spanid"} <= keys
    return "observedtimeunixnano" in keys or {"timeunixnano", "body"} <= keys


def recognises_event(keys: frozenset[str]) -> bool:
    """An event as the API, the console or Logs Insights gives it, or a line that the application logged."""
    return "@message" in keys or {"timestamp", "message"} <= keys or keys == {"field", "value"}


def telemetry_in(event: Row) -> bytes | None:
    message = event.get("value") if event.get("field") == "@message" else event.get("@message", event.get("message"))
    if not _TELEMETRY.match(text := cell_text(message) or ""):
        return None
    refuse_crowding(data := text.encode())
    return data


def read(row: Row, report: Report) -> list[Record]:
    given = typed(row, _Row)
    if given.start_time_unix_nano is not None:
        return [_span(given)]
    if not (trace_id := hex_id(given.trace_id, TRACE_DIGITS)):
        return []
    time = time_ns(given.time_unix_nano or given.observed_time_unix_nano)
    event = log_event(given.event_name, time, present(given.attributes), plain(given.body))
    return [LogRecord(trace_id, hex_id(given.span_id, SPAN_DIGITS), event)]


def _span(span: _Row) -> Span:
    events, links = ([typed(row, _Row) for row in rows] for rows in (span.events, span.links))
    return Span(
        *span_ids(span.trace_id, span.span_id, span.parent_span_id),
        span.name,
        time_ns(span.start_time_unix_nano),
        time_ns(span.end_time_unix_nano),
        present(span.attributes),
        present(as_object(span.resource.get("attributes"))),
        [Event(event.name, time_ns(event.time_unix_nano), present(event.attributes)) for event in events],
        status_code(span.status.code),
        span.status.message or "",
        span.dropped_attributes_count + span.dropped_events_count,
        span_kind(span.kind),
        span.scope.name,
        span.scope.version or "",
        span_links((link.trace_id, link.span_id) for link in links),
    )
