"""OTLP JSON requests written again in every container, by code that shares nothing with the readers.

    data = ENCODINGS["zstd-frames-protobuf"](requests_in(traces_bytes("strands")))

LOSSLESS encodings keep everything. The others keep spans only, and all but Tempo's round times to microseconds.
Jaeger writes lists and maps as JSON text. Zipkin writes every value as text and keeps only a resource's service.
"""

import base64
import gzip
import json
import re
from datetime import datetime, timedelta, timezone

import zstandard
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

MESSAGES = {"resourceSpans": TracesData, "resourceLogs": LogsData, "resourceMetrics": MetricsData}
STATUSES = ["UNSET", "OK", "ERROR"]


def requests_in(data):
    return [json.loads(line) for line in data.split(b"\n") if line.strip()]


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def pretty(value, **options):
    return json.dumps(value, indent=4, **options).encode() + b"\n"


def json_lines(requests):
    return b"".join(compact(request) + b"\n" for request in requests)


def merged(requests):
    keys = dict.fromkeys(key for request in requests for key in request)
    return {key: [group for request in requests for group in request.get(key, [])] for key in keys}


def rewritten(value, change):
    """`change` maps each key and value to another pair."""
    if isinstance(value, dict):
        return dict(change(key, rewritten(item, change)) for key, item in value.items())
    return [rewritten(item, change) for item in value] if isinstance(value, list) else value


def protobuf_spelling(key, value):
    if key in ("traceId", "spanId", "parentSpanId"):
        return key, base64.b64encode(bytes.fromhex(value)).decode()
    return key, f"STATUS_CODE_{STATUSES[value]}" if key == "code" else value


def snake_case(key, value):
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key), value


def backwards(pairs):
    return dict(reversed(pairs))


def protobuf(request):
    (key,) = request
    return ParseDict(rewritten(request, protobuf_spelling), MESSAGES[key]()).SerializeToString()


def framed(batches):
    return b"".join(len(batch).to_bytes(4, "big") + batch for batch in batches)


def zstd(data):
    return zstandard.compress(data)


def python_value(value):
    kind, inner = next(iter(value.items()), (None, None))
    if kind == "arrayValue":
        return [python_value(item) for item in inner.get("values", [])]
    if kind == "kvlistValue":
        return attributes_of({"attributes": inner.get("values", [])})
    return int(inner) if kind == "intValue" else inner


def attributes_of(owner):
    return {pair["key"]: python_value(pair.get("value", {})) for pair in owner.get("attributes", [])}


def spans_in(requests):
    """Each span with its resource's attributes."""
    for group in merged(requests).get("resourceSpans", []):
        resource = attributes_of(group.get("resource", {}))
        yield from ((span, resource) for scope in group["scopeSpans"] for span in scope["spans"])


def microseconds(owner, key):
    return int(owner.get(key, 0)) // 1000


def duration(span):
    return microseconds(span, "endTimeUnixNano") - microseconds(span, "startTimeUnixNano")


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def tags_with_status(span):
    status, tags = span.get("status", {}), attributes_of(span)
    if status.get("code"):
        tags["otel.status_code"] = STATUSES[status["code"]]
    if status.get("message"):
        tags["otel.status_description"] = status["message"]
    return tags


def jaeger_tags(attributes):
    types = {bool: "bool", int: "int64", float: "float64"}
    return [
        {
            "key": key,
            "type": types.get(type(value), "string"),
            "value": value if type(value) in types else as_text(value),
        }
        for key, value in attributes.items()
    ]


def jaeger(requests):
    traces = {}
    for span, resource in spans_in(requests):
        trace_id, parent = span["traceId"], span.get("parentSpanId")
        trace = traces.setdefault(trace_id, {"traceID": trace_id, "spans": [], "processes": {}})
        process = {"serviceName": resource.get("service.name", ""), "tags": jaeger_tags(resource)}
        name = next((n for n, known in trace["processes"].items() if known == process), f"p{len(trace['processes'])}")
        trace["processes"][name] = process
        logs = [
            {
                "timestamp": microseconds(event, "timeUnixNano"),
                "fields": jaeger_tags({"event": event["name"], **attributes_of(event)}),
            }
            for event in span.get("events", [])
        ]
        trace["spans"].append(
            {
                "traceID": trace_id,
                "spanID": span["spanId"],
                "operationName": span["name"],
                "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": parent}] if parent else [],
                "startTime": microseconds(span, "startTimeUnixNano"),
                "duration": duration(span),
                "tags": jaeger_tags(tags_with_status(span)),
                "logs": logs,
                "processID": name,
                "warnings": None,
            }
        )
    return compact({"data": list(traces.values()), "total": 0, "limit": 0, "offset": 0, "errors": None})


def zipkin(requests):
    def annotation(event):
        value = json.dumps({event["name"]: attributes_of(event)})
        return {"timestamp": microseconds(event, "timeUnixNano"), "value": value}

    spans = [
        {
            "traceId": span["traceId"],
            "id": span["spanId"],
            "parentId": span.get("parentSpanId") or None,
            "name": span["name"],
            "timestamp": microseconds(span, "startTimeUnixNano"),
            "duration": duration(span),
            "localEndpoint": {"serviceName": resource.get("service.name", "")},
            "tags": {key: as_text(value) for key, value in tags_with_status(span).items()},
            "annotations": [annotation(event) for event in span.get("events", [])],
        }
        for span, resource in spans_in(requests)
    ]
    return compact(spans)


def console(requests):
    def time(owner, key):
        moment = datetime.fromtimestamp(0, timezone.utc) + timedelta(microseconds=microseconds(owner, key))
        return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"

    def printed(span, resource):
        status = span.get("status", {})
        return {
            "name": span["name"],
            "context": {"trace_id": "0x" + span["traceId"], "span_id": "0x" + span["spanId"], "trace_state": "[]"},
            "parent_id": "0x" + span["parentSpanId"] if span.get("parentSpanId") else None,
            "start_time": time(span, "startTimeUnixNano"),
            "end_time": time(span, "endTimeUnixNano"),
            "status": {"status_code": STATUSES[status.get("code", 0)], "description": status.get("message")},
            "attributes": attributes_of(span),
            "events": [
                {"name": event["name"], "timestamp": time(event, "timeUnixNano"), "attributes": attributes_of(event)}
                for event in span.get("events", [])
            ],
            "resource": {"attributes": resource, "schema_url": ""},
        }

    return b"".join(pretty(printed(*pair)) for pair in spans_in(requests))


def tempo_groups(requests):
    return rewritten(merged(requests).get("resourceSpans", []), protobuf_spelling)


LOSSLESS = {
    "json-lines": json_lines,
    "bom-crlf-blank-lines": lambda requests: b"\xef\xbb\xbf" + json_lines(requests).replace(b"\n", b"\r\n\r\n"),
    "document": lambda requests: compact(merged(requests)),
    "pretty-document": lambda requests: b"\n" + pretty(merged(requests)),
    "keys-reversed": lambda requests: compact(json.loads(compact(merged(requests)), object_pairs_hook=backwards)),
    "pretty-documents": lambda requests: b"".join(map(pretty, requests)),
    "array": compact,
    "array-of-lines": lambda requests: b"[\n" + b",\n".join(map(compact, requests)) + b"\n]\n",
    "base64-ids-enum-names": lambda requests: json_lines(rewritten(requests, protobuf_spelling)),
    "snake-case": lambda requests: json_lines(rewritten(requests, snake_case)),
    "jaeger-v3": lambda requests: json_lines({"result": request} for request in requests),
    "protobuf": lambda requests: b"".join(map(protobuf, requests)),
    "framed-protobuf": lambda requests: framed(map(protobuf, requests)),
    "zstd-frames-protobuf": lambda requests: framed(zstd(protobuf(request)) for request in requests),
    "zstd-frames-json": lambda requests: framed(zstd(compact(request)) for request in requests),
    "native-zstd-json": lambda requests: b"".join(zstd(json_lines([request])) for request in requests),
    "native-zstd-protobuf": lambda requests: b"".join(zstd(framed([protobuf(request)])) for request in requests),
    "gzip-json": lambda requests: gzip.compress(json_lines(requests), 1),
    "gzip-protobuf": lambda requests: b"".join(gzip.compress(protobuf(request), 1) for request in requests),
}
SPANS_ONLY = {
    "tempo-v1": lambda requests: compact({"batches": tempo_groups(requests)}),
    "tempo-v2": lambda requests: compact({"trace": {"resourceSpans": tempo_groups(requests)}, "metrics": {}}),
    "jaeger": jaeger,
    "zipkin": zipkin,
    "console": console,
}
ENCODINGS = LOSSLESS | SPANS_ONLY
