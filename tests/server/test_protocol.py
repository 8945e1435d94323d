"""Status codes, partial success, limits and authentication, over HTTP and gRPC."""

import gzip
import json
import re
import socket
from itertools import count

import grpc
import pytest
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tests.server.running import Server, agent_run, call, eventually, tracegrade
from tests.support.encodings import protobuf
from tracegrade import OTLPImporter
from tracegrade.otlp.writing import encode_json

PROTOBUF = "application/x-protobuf"
LIMIT = 100_000
numbers = count(1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = ["--max-body", "100kB", "--metrics", "127.0.0.1:0"]
    with Server(tmp_path_factory.mktemp("server"), *flags, env={"TRACEGRADE_SERVER_TOKEN": "sesame"}) as server:
        yield server


def as_protobuf(spans):
    return protobuf(json.loads(encode_json(spans)))


def over_grpc(server, body, token="sesame", **options):
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        try:
            return export(body, timeout=60, metadata=[("authorization", f"Bearer {token}")], **options)
        except grpc.RpcError as error:
            return error.code()


def is_stored(server, spans):
    return any(run.trace_id == spans[0].trace_id for run in OTLPImporter(server.data).runs())


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize(
    ("kind", "encode", "success"),
    [("application/json; charset=utf-8", encode_json, b"{}"), (PROTOBUF, as_protobuf, b"")],
)
def test_success_comes_in_the_requests_type_once_the_data_is_stored(server, encoding, kind, encode, success):
    spans = agent_run(next(numbers))
    body = gzip.compress(encode(spans)) if encoding == "gzip" else encode(spans)
    answer = server.post(body, content_type=kind, content_encoding=encoding)
    assert (answer.status, answer.body, answer.headers["Content-Type"]) == (200, success, kind.split(";")[0])
    assert is_stored(server, spans)


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_stores_too(server, compression):
    spans = agent_run(next(numbers))
    assert over_grpc(server, as_protobuf(spans), compression=compression) == b""
    assert is_stored(server, spans)


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/logs"])
def test_empty_requests_and_unknown_fields_succeed(server, path):
    for body in (b"{}", b'{"resourceSpans": []}', b'{"somethingNew": 1}'):
        assert server.post(body, path)[::2] == (200, b"{}")
    assert server.post(b"", path, content_type=PROTOBUF)[::2] == (200, b"")
    assert over_grpc(server, b"") == b""


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b'{"resourceSpans": [', {}, 400),
        (b'"text"', {}, 400),
        (b'{"resourceSpans": 7}', {}, 400),
        (b"[" * 50_000, {}, 400),
        (b"{}", {"content_encoding": "gzip"}, 400),
        (b"{}", {"content_encoding": "br"}, 415),
        (b" " * (LIMIT + 1), {}, 413),
        (gzip.compress(b" " * (LIMIT + 1), mtime=0), {"content_encoding": "gzip"}, 413),
        (b"{}", {"authorization": "Bearer wrong"}, 401),
        (b"{}", {"authorization": "Bearer s\xe9same"}, 401),
        (b"{}", {"authorization": ""}, 401),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_carry_a_status_message_and_invite_no_retry(server, body, headers, status):
    before = server.metric("server_refused_total")
    answer = server.post(body, **headers)
    assert (answer.status, answer.headers["Retry-After"]) == (status, None)
    assert json.loads(answer.body)["message"]
    assert server.metric("server_refused_total") == before + 1


def test_other_refusals(server):
    answer = server.post(b"\xff\xff\xff", content_type=PROTOBUF)
    assert answer.status == 400
    assert "not valid OTLP" in Status.FromString(answer.body).message
    assert server.post(b"{}", content_type="text/plain").status == 415
    assert call(server.ports["http"], "/v1/traces").status == 405
    assert server.post(b"{}", "/v1/profiles").status == 404


def test_grpc_refusals(server):
    large = as_protobuf(agent_run(next(numbers), answer="a" * LIMIT))
    assert over_grpc(server, b"\xff\xff\xff") == grpc.StatusCode.INVALID_ARGUMENT
    assert over_grpc(server, b"", token="wrong") == grpc.StatusCode.UNAUTHENTICATED
    assert over_grpc(server, large) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert over_grpc(server, large, compression=grpc.Compression.Gzip) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "Traceback" not in server.log


def test_a_bad_span_is_a_partial_success(server):
    spans = agent_run(next(numbers))
    request = ExportTraceServiceRequest.FromString(as_protobuf(spans))
    request.resource_spans[0].scope_spans[0].spans.add(name="no ids")
    body = request.SerializeToString()
    for reply in (server.post(body, content_type=PROTOBUF).body, over_grpc(server, body)):
        partial = ExportTraceServiceResponse.FromString(reply).partial_success
        assert partial.rejected_spans == 1
        assert "id" in partial.error_message
    assert is_stored(server, spans)
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "not hex"}]}]}]}
    answer = server.post(json.dumps(logs), "/v1/logs")
    assert (answer.status, json.loads(answer.body)["partialSuccess"]["rejectedLogRecords"]) == (200, "1")


def test_a_resent_span_changes_nothing_however_it_is_batched(server):
    spans = agent_run(next(numbers))
    server.send(*spans)
    eventually(lambda: any(result.case_id.startswith(spans[0].trace_id) for result in server.results()))
    accepted, resent = server.metric("server_accepted_total"), server.metric("server_resent_total")
    server.send(*spans)
    server.send(spans[1], spans[1])
    assert over_grpc(server, as_protobuf(spans[::-1])) == b""
    assert server.metric("server_accepted_total") == accepted
    assert server.metric("server_resent_total") == resent + 8


@settings(max_examples=150)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 2000), st.binary(max_size=3)), min_size=1, max_size=4))
def test_a_damaged_request_is_taken_or_refused_and_never_a_server_error(server, is_json, edits):
    body = bytearray((encode_json if is_json else as_protobuf)(agent_run(999, start_ns=10**18)))
    for position, replacement in edits:
        body[position : position + 1] = replacement
    assert server.post(bytes(body), content_type="application/json" if is_json else PROTOBUF).status in (200, 400)


def test_health_is_open_and_metrics_need_the_token(server):
    for port in (server.ports["http"], server.ports["metrics"]):
        assert call(port, "/health").status == 200
        assert call(port, "/metrics").status == 401
        assert b"tracegrade_server_backlog" in call(port, "/metrics", headers=server.authorization).body
    assert call(server.ports["metrics"], "/v1/traces", b"{}", server.authorization).status == 404


def test_the_store_is_for_its_owner_alone(server):
    assert server.data.stat().st_mode & 0o777 == 0o700
    assert [file.stat().st_mode & 0o777 for file in server.data.iterdir()] == [0o600] * 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--http", "4318"], "HOST:PORT"),
        (["--http", "127.0.0.1:0", "--max-size", "10"], "such as 500MB"),
        (["--http", "127.0.0.1:{http}"], "Choose another address with --http"),
        (["--grpc", "127.0.0.1:{grpc}"], "Choose another address with --grpc"),
        (["--http", "127.0.0.1:0", "--data", "{data}"], "Another server is using"),
    ],
)
def test_a_server_that_cannot_start_says_why(server, tmp_path, flags, message):
    flags = [flag.format(data=server.data, **server.ports) for flag in flags]
    run = tracegrade("serve", "--data", tmp_path, *flags)
    assert run.returncode == 2
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_grpc_sent_to_the_http_port_is_logged_as_a_sentence(server):
    with socket.create_connection(("127.0.0.1", server.ports["http"])) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        eventually(lambda: "needs --grpc" in server.log)
    assert "Traceback" not in server.log


def test_metrics_are_acknowledged_and_dropped(server):
    assert server.post(b'{"resourceMetrics": []}', "/v1/metrics").status == 200
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}") as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export")
        assert export(b"", metadata=[("authorization", server.authorization["Authorization"])], timeout=60) == b""


def test_the_app_has_an_address_and_a_token_of_its_own(tmp_path):
    with Server(tmp_path, "--ui", "127.0.0.1:0", env={"TRACEGRADE_SERVER_TOKEN": "agents"}) as server:
        port, token = re.search(r"The app is at http://127.0.0.1:(\d+)/\?token=(\S+)", server.log).groups()
        assert call(int(port), "/", headers={"Authorization": f"Bearer {token}"}).status == 200
        assert call(int(port), "/", headers=server.authorization).status == 401
        assert call(server.ports["http"], "/", headers=server.authorization).status == 404
