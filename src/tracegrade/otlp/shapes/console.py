"""What the Python SDK's console exporters print for spans and log records."""

from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span
from tracegrade.otlp.budget import cached_when_small
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.shapes.decoding import Json, decode, each
from tracegrade.otlp.values import (
    SPAN_DIGITS,
    TRACE_DIGITS,
    checked_time,
    hex_id,
    log_event,
    plain,
    plain_attributes,
    span_ids,
    span_kind,
    span_links,
    status_code,
)

_Time = Annotated[datetime, Meta(tz=True)] | None
_EPOCH = datetime.fromtimestamp(0, timezone.utc)


class _Context(Struct, gc=False):
    trace_id: str
    span_id: str


class _Status(Struct, gc=False, frozen=True):
    status_code: str = ""
    description: str | None = None


class _Event(Struct, gc=False):
    name: str = ""
    timestamp: _Time = None
    attributes: dict[str, Any] | None = None


class _Link(Struct, gc=False):
    context: _Context


class _Printed(Struct, gc=False):
    """A span, which has a context, or a log record."""

    attributes: dict[str, Any] | None = None
    context: _Context | None = None
    name: str = ""
    parent_id: str | None = None
    start_time: _Time = None
    end_time: _Time = None
    status: _Status = _Status()
    kind: str = ""
    links: tuple[_Link, ...] = ()
    events: tuple[_Event, ...] = ()
    resource: Raw = Raw(b"{}")
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""
    timestamp: _Time = None
    observed_timestamp: _Time = None
    body: Any = None


_PRINTED = Decoder(_Printed)
_RESOURCE = Decoder(dict[str, Any])


def recognises(keys: Collection[str]) -> bool:
    return all(key in keys for key in ("context", "name", "start_time")) or (
        "observed_timestamp" in keys and "trace_id" in keys
    )


def read(items: list[Json], report: Report) -> list[Record]:
    return [record for record in each(items, _PRINTED, _record, report, "a record") if record]


def _record(printed: _Printed) -> Record | None:
    attributes = plain_attributes(printed.attributes)
    if printed.context:
        return _span(printed, printed.context, attributes)
    if printed.start_time:
        raise Damage("it has no trace id")
    if not (trace_id := hex_id(printed.trace_id, TRACE_DIGITS)):
        return None
    time_ns = _nanoseconds(printed.timestamp or printed.observed_timestamp)
    event = log_event(printed.event_name, time_ns, attributes, plain(printed.body))
    return LogRecord(trace_id, hex_id(printed.span_id, SPAN_DIGITS), event)


def _span(span: _Printed, context: _Context, attributes: Attributes) -> Span:
    return Span(
        *span_ids(context.trace_id, context.span_id, span.parent_id or ""),
        span.name,
        _nanoseconds(span.start_time),
        _nanoseconds(span.end_time),
        attributes,
        _resource(bytes(span.resource)),
        [Event(event.name, _nanoseconds(event.timestamp), plain_attributes(event.attributes)) for event in span.events],
        status_code(span.status.status_code),
        span.status.description or "",
        kind=span_kind(span.kind),
        links=span_links((link.context.trace_id, link.context.span_id) for link in span.links),
    )


@cached_when_small
def _resource(data: bytes) -> Attributes:
    resource = decode(_RESOURCE, data)
    attributes = resource.get("attributes")
    return plain_attributes(attributes if isinstance(attributes, dict) else resource)


def _nanoseconds(time: datetime | None) -> int:
    return checked_time((time - _EPOCH) // timedelta(microseconds=1) * 1000) if time else 0
