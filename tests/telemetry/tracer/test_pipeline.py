"""Set-up changes global state and acts at exit, so each test runs an application in a process of its own."""

import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest

import tracegrade
from tests.otlp.reading import read
from tests.support.optional import ROOT
from tracegrade import OTelTracer
from tracegrade.model.annotations import Annotation, annotation_in

APPLICATION = """
import os, sys, time
from opentelemetry import trace
from tracegrade import OTelTracer

assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
tracer = OTelTracer.setup("shop", {options})
library = trace.get_tracer("library")

@tracer.tool
def find_order(text):
    return text

@tracer.agent
def support(question):
    theirs = {{"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o", "llm.token_count.prompt": 9,
              "input.value": question, "vendor.new_field": question, "traceloop.association.properties.name": question}}
    with library.start_as_current_span("llm", attributes=theirs) as span:
        span.add_event("gen_ai.choice", {{"message": question}})
    try:
        with library.start_as_current_span("http", attributes={{"http.route": "/orders"}}):
            raise ValueError(question)
    except ValueError:
        return find_order(question)

for _ in range({requests}):
    assert support("my MARKER") == "my MARKER"
assert "litellm" not in sys.modules
print(time.time(), flush=True)
{ending}
"""


def run_application(options="", requests=1, ending="", **variables):
    """Returns how long the process took to exit once its work was done."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    code = APPLICATION.format(options=options, requests=requests, ending=ending)
    done = subprocess.run([sys.executable, "-c", code], env=clean | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.time() - float(done.stdout)


@pytest.fixture(params=["http/protobuf", "grpc"])
def collector(request):
    """Yields the variables that point at it, and the requests that it got by signal."""
    received = {"trace": b"", "metric": b"", "logs": b""}

    def keep(path, body):
        received[next(signal for signal in received if signal in path)] += body
        return b""

    class Http(BaseHTTPRequestHandler):
        def do_POST(self):
            keep(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    class Grpc(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(lambda body, _: keep(details.method, body))

    if request.param == "grpc":
        server = grpc.server(ThreadPoolExecutor(2), [Grpc()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        request.addfinalizer(lambda: server.stop(0))
    else:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
        port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        request.addfinalizer(lambda: server.shutdown() or server.server_close())
    return pointing_at(port, request.param), received


def pointing_at(port, protocol):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}


def test_spans_and_metrics_reach_the_collector_at_exit_without_anybodys_content(collector):
    variables, received = collector
    run_application(**variables)
    for expected in (b"shop", b"execute_tool find_order", b"gpt-4o", b"llm.token_count.prompt", b"/orders"):
        assert expected in received["trace"]
    assert b"gen_ai.execute_tool.duration" in received["metric"]
    assert b"MARKER" not in received["trace"] + received["metric"]


@pytest.mark.parametrize("collector", ["http/protobuf"], indirect=True)
@pytest.mark.parametrize(
    "ending",
    [
        "tracer.tool('last')(str)(); assert tracer.flush(); os._exit(0)",
        "os.wait() if os.fork() else tracer.tool('last')(str)()",
    ],
    ids=["flush", "forked worker"],
)
def test_queued_spans_survive_other_ways_to_end(collector, ending):
    variables, received = collector
    run_application(ending=ending, **variables)
    assert received["trace"].count(b"execute_tool last") == received["trace"].count(b"execute_tool find_order") == 1


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_delays_exit_by_seconds_only(protocol):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert run_application(requests=200, **pointing_at(mute.getsockname()[1], protocol)) < 9


def test_the_file_is_appended_to_redacted_and_whole_even_after_a_hard_exit(tmp_path):
    file = tmp_path / "new" / "traces.jsonl"
    run_application(f"file={str(file)!r}")
    redacting = "capture_content=True, redact=lambda text: text.replace('MARKER', 'secret')"
    run_application(f"file={str(file)!r}, {redacting}", ending="os._exit(0)")
    assert b"MARKER" not in file.read_bytes()
    runs = [case.run for case in tracegrade.OTLPImporter(file).load()]
    assert {(run.service, run.output, run.tool_calls[0].name) for run in runs} == {
        ("shop", None, "find_order"),
        ("shop", "my secret", "find_order"),
    }


FEEDBACK = "assert tracer.feedback({!r}, 'thumbs', 0, label='down', comment='my MARKER', author='u1')"


def test_feedback_reaches_the_collector_and_its_comment_is_content(collector):
    variables, received = collector
    run_application(ending=FEEDBACK.format("ab" * 16), **variables)
    for expected in (b"\xab" * 16, b"gen_ai.evaluation.result", b"thumbs", b"down", b"shop"):
        assert expected in received["logs"]
    assert b"MARKER" not in received["logs"]


def test_feedback_from_a_later_process_lands_in_the_file_beside_its_trace(tmp_path):
    file = tmp_path / "traces.jsonl"
    options = f"file={str(file)!r}, capture_content=True, redact=lambda text: text.replace('MARKER', 'secret')"
    run_application(options)
    trace_id = read(file)[0][0].trace_id
    run_application(options, requests=0, ending=FEEDBACK.format(trace_id))
    record = read(file)[0][-1]
    annotation = annotation_in(record.event)
    assert record.trace_id == trace_id
    assert annotation == Annotation("thumbs", 0.0, "down", "my secret", "tracer", "u1", annotation.created_at)
    assert annotation.created_at is not None


def test_bad_settings_fail_at_set_up(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Cannot write traces to"):
        OTelTracer.setup(file=tmp_path)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    with pytest.raises(ValueError, match="Use http/protobuf or grpc"):
        OTelTracer.setup()


def test_the_example_runs_without_a_key_and_its_file_can_be_graded(tmp_path):
    file = tmp_path / "traces.jsonl"
    done = subprocess.run([sys.executable, ROOT / "examples" / "instrumented_agent.py", file], capture_output=True)
    assert done.returncode == 0, done.stderr
    answers = {case.input: case.metadata["_output"] for case in tracegrade.OTLPImporter(file).load()}
    assert len(answers) == 3
    assert answers["Where is order 7?"] == "Thanks for asking. Your order ships today."
