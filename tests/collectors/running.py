"""A real Collector with one of the shipped configs, on ports of the test's own."""

import json
import subprocess
from pathlib import Path

import grpc

from tests.server.running import PATIENCE_S, call, eventually, free_port, is_listening
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.optional import ROOT, need_tool

FOLDER = ROOT / "collectors"
TOKEN = {"TRACEGRADE_SERVER_TOKEN": "sesame"}


class Collector:
    """Its queue and files are in `folder`. `settings` replace those of the config, by path."""

    def __init__(self, config, folder, env=(), settings=()):
        self.http, self.grpc = free_port(), free_port()
        self._folder, self._log = folder, Path(folder, "collector.log")
        self._env = {name: str(value) for name, value in dict(env).items()}
        settings = {
            "receivers::otlp::protocols::http::endpoint": f"127.0.0.1:{self.http}",
            "receivers::otlp::protocols::grpc::endpoint": f"127.0.0.1:{self.grpc}",
            "service::telemetry::metrics::level": "none",
            **dict(settings),
        }
        program = need_tool("collector/otelcol")
        self._command = [program, f"--config={FOLDER / config}", f"--config=yaml:{json.dumps(settings)}"]

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, env=self._env, stderr=log)
        eventually(lambda: self._process.poll() is not None or (is_listening(self.http) and is_listening(self.grpc)))
        assert self._process.poll() is None, self.log
        return self

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        """What is in its memory leaves first."""
        self._process.terminate()
        assert self._process.wait(PATIENCE_S) == 0, self.log

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        print(self.log[-5000:])

    @property
    def log(self):
        return self._log.read_text()

    def post(self, body):
        """A request in OTLP JSON."""
        path = "/v1/logs" if b'"resourceLogs"' in body[:30] else "/v1/traces"
        answer = call(self.http, path, body, {"Content-Type": "application/json"})
        assert answer.status == 200, answer.body

    def export(self, request):
        """A request for spans, over gRPC."""
        with grpc.insecure_channel(f"127.0.0.1:{self.grpc}") as channel:
            method = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            method(request, timeout=PATIENCE_S)


def shop_model(request):
    """Looks the question up, and then quotes it."""
    question, *later = request.body["messages"]
    if later:
        return f"You asked: {question['content']}"
    return Reply(tool_calls=[Call("find_order", {"question": question["content"]})])


def ask_agent(collector, *questions):
    """Run shop_agent.py, which sends to the Collector. Its tool fails on a question with the word "lost"."""
    command = [need_tool("tracer/bin/python"), Path(__file__).with_name("shop_agent.py"), *questions]
    with ModelServer(shop_model) as model:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.http}", **model.env}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
