"""OTLP JSON requests as the rows that the Collector's ClickHouse exporter inserts. It needs no other package."""

import json
from datetime import datetime, timezone

KINDS = ["Unspecified", "Internal", "Server", "Client", "Producer", "Consumer"]


def raw(value):
    kind, inner = next(iter(value.items()), (None, None))
    if kind == "arrayValue":
        return [raw(item) for item in inner.get("values", [])]
    if kind == "kvlistValue":
        return {pair["key"]: raw(pair.get("value", {})) for pair in inner.get("values", [])}
    return int(inner) if kind == "intValue" else inner


def text(value):
    value = raw(value)
    return value or "" if isinstance(value, str | None) else json.dumps(value, separators=(",", ":"), sort_keys=True)


def texts(owner):
    return {pair["key"]: text(pair.get("value", {})) for pair in owner.get("attributes", [])}


def moment(nanoseconds):
    seconds, fraction = divmod(int(nanoseconds), 10**9)
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S}.{fraction:09}"


def items(requests, groups, scopes, name):
    for group in (group for request in requests for group in request.get(groups, [])):
        resource = texts(group.get("resource", {}))
        for scoped in group[scopes]:
            scope = scoped.get("scope", {})
            shared = {"ServiceName": resource.get("service.name", ""), "ResourceAttributes": resource}
            shared |= {"ScopeName": scope.get("name", ""), "ScopeVersion": scope.get("version", "")}
            for item in scoped[name]:
                yield item, shared | {"TraceId": item.get("traceId", ""), "SpanId": item.get("spanId", "")}


def span_rows(requests):
    for span, shared in items(requests, "resourceSpans", "scopeSpans", "spans"):
        status, events = span.get("status", {}), span.get("events", [])
        yield shared | {
            "Timestamp": moment(span["startTimeUnixNano"]),
            "ParentSpanId": span.get("parentSpanId", ""),
            "SpanName": span["name"],
            "SpanKind": KINDS[span.get("kind", 0)],
            "SpanAttributes": texts(span),
            "Duration": int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"]),
            "StatusCode": ["Unset", "Ok", "Error"][status.get("code", 0)],
            "StatusMessage": status.get("message", ""),
            "Events.Timestamp": [moment(event["timeUnixNano"]) for event in events],
            "Events.Name": [event["name"] for event in events],
            "Events.Attributes": [texts(event) for event in events],
        }


def log_rows(requests):
    for log, shared in items(requests, "resourceLogs", "scopeLogs", "logRecords"):
        yield shared | {
            "Timestamp": moment(int(log.get("timeUnixNano", 0)) or log["observedTimeUnixNano"]),
            "Body": text(log.get("body", {})),
            "LogAttributes": texts(log),
            "EventName": log.get("eventName", ""),
        }
