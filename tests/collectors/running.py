"""A real Collector, Jaeger and Prometheus with the shipped configs, on ports of the test's own, and a real agent."""

import json
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import grpc
import yaml

from tests.server.running import PATIENCE_S, call, eventually, free_port, is_listening, program
from tests.support.model_server import Call, ModelServer, Reply, Usage
from tests.support.optional import ROOT, need_tool

FOLDER = ROOT / "collectors"
TOKEN = {"TRACEGRADE_SERVER_TOKEN": "sesame"}


class Collector:
    """Its queue and files are in `folder`. `settings` replace those of the config, by path."""

    program = "collector/otelcol"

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
        self._command = [
            need_tool(self.program),
            f"--config={FOLDER / config}",
            f"--config=yaml:{json.dumps(settings)}",
        ]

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


class Jaeger(Collector):
    """Jaeger 2, which is a Collector too."""

    program = "jaeger2/jaeger"

    def __init__(self, folder):
        self.query_port = free_port()
        self.source = f"jaeger+http://127.0.0.1:{self.query_port}"
        ports = {"QUERY_HTTP_PORT": self.query_port, "QUERY_GRPC_PORT": free_port()}
        super().__init__(Path(__file__).with_name("jaeger.yaml"), folder, ports)


class Prometheus(ExitStack):
    """With the shipped config and rules, but for its targets and intervals."""

    def __init__(self, folder, live_port, reports_port=None):
        super().__init__()
        binary, self._rules, self.port = need_tool("prometheus/usr/bin/prometheus"), folder / "alerts.yml", free_port()
        config = yaml.safe_load((FOLDER / "prometheus" / "prometheus.yml").read_text())
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        live, reports = config["scrape_configs"]
        (folder / "token").write_text(TOKEN["TRACEGRADE_SERVER_TOKEN"])
        live["authorization"]["credentials_file"] = str(folder / "token")
        for job, port in ((live, live_port), (reports, reports_port)):
            job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}] if port else []
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._rules.write_text((FOLDER / "prometheus" / "alerts.yml").read_text())
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
        flags.append(f"--web.listen-address=127.0.0.1:{self.port}")
        self._process = self.enter_context(program(binary, *flags, ports=[self.port]))
        eventually(lambda: call(self.port, "/-/ready").status == 200)

    def query(self, expression, at=None):
        """The value for each set of labels, which are in the order of their names."""
        form = urlencode({"query": expression, "time": at or ""})
        answer = call(self.port, "/api/v1/query", form, {"Content-Type": "application/x-www-form-urlencoded"})
        assert answer.status == 200, answer.body
        rows = json.loads(answer.body)["data"]["result"]
        return {",".join(row["metric"].values()): round(float(row["value"][1]), 6) for row in rows}

    def wait_for(self, **totals):
        """Until counters have these totals, and the server has been scraped once more. Returns the time."""
        for name, total in totals.items():
            expression = f"sum(last_over_time(tracegrade_{name}_total[1h]))"
            eventually(lambda expression=expression, total=total: self.query(expression) == {"": total})
        later = time.time() + 0.6  # the server's gauges refresh every half second
        eventually(lambda: self.query(f'timestamp(up{{job="tracegrade"}}) > {later}'))
        return time.time()

    def rewrite_rules(self, replacements):
        text = self._rules.read_text()
        for old, new in replacements.items():
            text = text.replace(old, new)
        self._rules.write_text(text)
        self._process.send_signal(signal.SIGHUP)

    def firing(self):
        alerts = json.loads(call(self.port, "/api/v1/alerts").body)["data"]["alerts"]
        return {alert["annotations"]["summary"] for alert in alerts if alert["state"] == "firing"}


def ask_agent(collector, *questions, release="1", usage=Usage()):  # noqa: B008  (frozen)
    """Run shop_agent.py, which sends to the Collector. Its tool fails on a question with the word "lost"."""

    def reply(request):
        question, *later = (message.get("content") for message in request.body["messages"])
        if later:
            return Reply(f"You asked: {question}", usage=usage)
        return Reply(tool_calls=[Call("find_order", {"question": question})], usage=usage)

    command = [need_tool("tracer/bin/python"), Path(__file__).with_name("shop_agent.py"), *questions]
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.http}"}
    env["OTEL_RESOURCE_ATTRIBUTES"] = f"service.version={release}"
    with ModelServer(reply) as model:
        done = subprocess.run(command, env=env | model.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
