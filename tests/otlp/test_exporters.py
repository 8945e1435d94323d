"""What the SDK's own exporters write, and the formats' particular cases."""

import io

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link, SpanContext, SpanKind, StatusCode

from tests.otlp.reading import read, read_bytes, request, span
from tests.support.corpus import PRODUCERS, traces_path
from tests.support.encodings import compact, jaeger_tags, protobuf
from tracegrade.model.errors import InputError
from tracegrade.model.spans import KIND_CLIENT, STATUS_ERROR, Event, LogRecord
from tracegrade.otlp import decode_json, decode_protobuf
from tracegrade.otlp.sdk import from_sdk_span
from tracegrade.otlp.writing import encode_json
from tracegrade.telemetry import logs as sdk_logs

VALUES = {"text": "naïve 🙂", "none": "", "count": 0, "ratio": 1.0, "flag": False, "list": [1, 2]}
# Before 1.46 the SDK drops an attribute that is a map, and turns bytes into text itself.
KEEPS_ALL = sdk_logs.EXPORTER_MODULE == "log_exporter"
VALUES |= {"map": {"a": ["b"]}} if KEEPS_ALL else {}
LINKS = ((f"{10:032x}", f"{11:016x}"),)


def record(exporter, attributes, inside=lambda: None):
    provider = TracerProvider(resource=Resource({"service.name": "shop"}), span_limits=SpanLimits(max_events=1))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test", "1.2")
    given = {"attributes": attributes, "kind": SpanKind.CLIENT, "links": [Link(SpanContext(10, 11, True))]}
    with tracer.start_as_current_span("root"), tracer.start_as_current_span("child", **given) as child:
        child.add_event("evicted")
        child.add_event("choice", {"index": 1})
        child.set_status(StatusCode.ERROR, "refused")
        inside()
    return exporter


def test_sdk_spans_equal_their_exported_bytes():
    spans = record(InMemorySpanExporter(), VALUES | {"raw": b"\0\1", "nan": float("nan")}).get_finished_spans()
    child, root = direct = [from_sdk_span(one) for one in spans]
    assert child.attributes == VALUES | {"raw": "AAE=" if KEEPS_ALL else "\0\1", "nan": "NaN"}
    assert (child.parent_id, child.status, child.status_message, child.dropped) == (root.span_id, 2, "refused", 1)
    assert (child.kind, child.scope, child.scope_version, child.links) == (KIND_CLIENT, "test", "1.2", LINKS)
    decoded = decode_protobuf(encode_spans(spans).SerializeToString(), "traces", [])
    assert decoded == decode_json(encode_json(direct), []) == direct
    assert decoded[0].resource is decoded[1].resource


def test_sdk_values_that_cannot_be_exported_are_mended():
    spans = record(InMemorySpanExporter(), {"cut": "a\ud83d", "big": 2**70}).get_finished_spans()
    assert from_sdk_span(spans[0]).attributes == {"cut": "a\ufffd", "big": str(2**70)}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_written_records_read_back(producer):
    records, _ = read(traces_path(producer))
    line = encode_json(records)
    assert b"\n" not in line
    assert sorted(map(repr, decode_json(line, []))) == sorted(map(repr, records))


@pytest.mark.parametrize("part_bytes", [100, 10**6])
def test_console_output_among_the_programs_own_prints(part_bytes, tmp_path):
    out = io.StringIO()
    logs = sdk_logs.sdk.LoggerProvider()
    logs.add_log_record_processor(
        sdk_logs.export.SimpleLogRecordProcessor(sdk_logs.export.ConsoleLogRecordExporter(out))
    )

    def work():
        print("[INFO] asking the model", file=out)
        logs.get_logger("test").emit(event_name="gen_ai.choice", body={"index": 0})
        print("{'answer': 42}", file=out)

    record(ConsoleSpanExporter(out=out), VALUES, work)
    logs.get_logger("test").emit(body="outside any trace")
    print("done", file=out)
    (log, child, root), problems = read_bytes(tmp_path, out.getvalue().encode(), part_bytes=part_bytes)
    assert not problems
    assert (child.attributes, child.resource, child.parent_id) == (VALUES, {"service.name": "shop"}, root.span_id)
    assert (child.status, child.status_message, child.events[0].attributes) == (STATUS_ERROR, "refused", {"index": 1})
    assert (child.kind, child.links) == (KIND_CLIENT, LINKS)
    assert root.start_ns <= child.start_ns <= child.end_ns <= root.end_ns
    assert (log.span_id, log.event.name, log.event.body) == (child.span_id, "gen_ai.choice", {"index": 0})


@pytest.mark.parametrize("between", [",", ",\n", "\n,"])
def test_console_spans_joined_into_an_array(between, tmp_path):
    spans = record(InMemorySpanExporter(), VALUES).get_finished_spans()
    records, problems = read_bytes(tmp_path, f"[{between.join(one.to_json() for one in spans)}]".encode())
    assert ([one.name for one in records], problems) == (["child", "root"], [])


def test_jaeger_and_zipkin_keep_kind_and_scope_in_tags(tmp_path):
    scope = {"otel.library.name": "test", "otel.scope.name": "test", "otel.scope.version": "1.2"}
    references = [{"spanID": "1"}, {"refType": "FOLLOWS_FROM", "traceID": "a", "spanID": "b"}]
    tags = jaeger_tags(scope | {"span.kind": "client"})
    jaeger = {"traceID": "1", "spans": [{"traceID": "1", "spanID": "2", "tags": tags, "references": references}]}
    zipkin = {"traceId": "1", "id": "3", "kind": "CLIENT", "tags": scope}
    records, _ = read_bytes(tmp_path, compact([jaeger, zipkin]))
    assert [(s.kind, s.scope, s.scope_version, s.attributes) for s in records] == [(KIND_CLIENT, "test", "1.2", {})] * 2
    assert records[0].links == LINKS


def test_log_records_need_a_trace_and_take_their_name_from_either_place():
    ids = {"traceId": "a" * 32, "spanId": "b" * 16}
    older = [{"key": "event.name", "value": {"stringValue": "older"}}]
    logs = [
        ids | {"eventName": "newer", "attributes": older, "timeUnixNano": "1", "observedTimeUnixNano": "2"},
        ids | {"attributes": older, "observedTimeUnixNano": "2", "body": {"stringValue": "hi"}},
        {"eventName": "no trace"},
    ]
    body = {"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}
    events = [Event("newer", 1, {"event.name": "older"}), Event("older", 2, {"event.name": "older"}, "hi")]
    expected = [LogRecord("a" * 32, "b" * 16, event) for event in events]
    assert decode_json(compact(body), []) == decode_protobuf(protobuf(body), "logs", []) == expected


def test_a_request_reports_each_bad_span_and_refuses_nonsense():
    body, problems = request(span(0), span(1, spanId=""), span(2, traceId="")), []
    assert len(decode_json(compact(body), problems) + decode_protobuf(protobuf(body), "traces", problems)) == 2
    assert len(problems) == 4
    assert decode_json(b"{}", []) == decode_protobuf(b"", "traces", []) == []
    for nonsense in (b"{", b"\xff\xff", b'{"resourceSpans": 3}', b"[" * 10_000):
        with pytest.raises(InputError):
            decode_json(nonsense, [])
        with pytest.raises(InputError):
            decode_protobuf(nonsense, "traces", [])


@pytest.mark.parametrize("flag", [{"shared": True}, {}])
def test_zipkin_halves_that_share_an_id_stay_two_spans(flag, tmp_path):
    def half(kind, service, **fields):
        return {"traceId": "a" * 16, "id": "2", "kind": kind, "localEndpoint": {"serviceName": service}} | fields

    spans = [
        half("CLIENT", "web", parentId="1", tags={"error": "timed out"}),
        half("SERVER", "api", parentId="1", **flag),
        half("CLIENT", "api", id="3", parentId="2", annotations=[{"timestamp": 5, "value": 'retry|{"n":1}|0'}]),
    ]
    (client, server, inner), _ = read_bytes(tmp_path, compact([spans]))
    assert len({client.span_id, server.span_id, inner.span_id}) == 3
    assert (server.parent_id, inner.parent_id) == (client.span_id, server.span_id)
    assert (client.trace_id, client.status, client.status_message) == ("0" * 16 + "a" * 16, STATUS_ERROR, "timed out")
    assert inner.events == [Event("retry", 5000, {"n": 1})]
