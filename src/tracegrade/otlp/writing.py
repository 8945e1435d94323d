"""Records to OTLP JSON."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.json import encode

from tracegrade.model.spans import Attributes, Event, LogRecord, Record, Span


def encode_json(records: Iterable[Record]) -> bytes:
    """One line of OTLP JSON, without its newline. Other tools expect spans and log records on separate lines."""
    groups: dict[bytes, tuple[Attributes, list[Span]]] = {}
    logs = []
    for record in records:
        if isinstance(record, Span):
            groups.setdefault(encode(record.resource), (record.resource, []))[1].append(record)
        else:
            logs.append(_log(record))
    request: dict[str, object] = {}
    if groups or not logs:
        request["resourceSpans"] = [
            {"resource": {"attributes": _pairs(resource)}, "scopeSpans": _scopes(spans)}
            for resource, spans in groups.values()
        ]
    if logs:
        request["resourceLogs"] = [{"resource": {}, "scopeLogs": [{"logRecords": logs}]}]
    return encode(request)


def _scopes(spans: list[Span]) -> list[object]:
    return [
        {"scope": _present(name=name, version=version), "spans": list(map(_span, scoped))}
        for (name, version), scoped in groupby(spans, attrgetter("scope", "scope_version"))
    ]


def _span(span: Span) -> object:
    return _present(
        traceId=span.trace_id,
        spanId=span.span_id,
        parentSpanId=span.parent_id,
        name=span.name,
        kind=span.kind,
        startTimeUnixNano=str(span.start_ns),
        endTimeUnixNano=str(span.end_ns),
        attributes=_pairs(span.attributes),
        droppedAttributesCount=span.dropped,
        events=[_event(event, name=event.name) for event in span.events],
        links=[{"traceId": trace_id, "spanId": span_id} for trace_id, span_id in span.links],
        status=_present(code=span.status, message=span.status_message),
    )


def _log(log: LogRecord) -> object:
    event = log.event
    return _event(event, traceId=log.trace_id, spanId=log.span_id, eventName=event.name, body=_value(event.body))


def _event(event: Event, **fields: object) -> object:
    return _present(timeUnixNano=str(event.time_ns), attributes=_pairs(event.attributes), **fields)


def _present(**fields: object) -> object:
    return {name: value for name, value in fields.items() if value}


def _pairs(attributes: Attributes) -> list[object]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> object:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
        case list() | tuple():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {}
