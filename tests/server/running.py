"""A real `tracegrade serve` on loopback, and traffic for it."""

import http.client
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.optional import need_module
from tests.support.traffic import PRICES, agent_run, agent_runs  # noqa: F401
from tracegrade.otlp.writing import encode_json

need_module("aiohttp")
need_module("opentelemetry.exporter.prometheus")
parser = need_module("prometheus_client.parser")

from tracegrade.server import stored_results  # noqa: E402

TRACEGRADE = [sys.executable, "-c", "from tracegrade.cli import main; main()"]
PATIENCE_S = 90


def eventually(check, timeout_s=PATIENCE_S):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not true: {check.__code__}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def program(*command, ports):
    """A third-party server, once it listens."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            eventually(lambda: run.poll() is not None or all(map(is_listening, ports)))
            assert run.poll() is None
            yield run
        finally:
            run.kill()


def tracegrade(*arguments, **options):
    command = [*TRACEGRADE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S * 2, **options)


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes


def call(port, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class Server:
    def __init__(self, folder, *flags, config=PRICES, env=None):
        self.data, self.config, self._log = Path(folder, "data"), Path(folder, "tracegrade.yaml"), Path(folder, "log")
        self.config.write_text(config)
        self._flags, self._env = [str(flag) for flag in flags], env or {}
        token = self._env.get("TRACEGRADE_SERVER_TOKEN")
        self.authorization = {"Authorization": f"Bearer {token}"} if token else {}

    def start(self):
        usual = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0", "--quiet-time", "0.2s"]
        command = [*TRACEGRADE, "serve", "--data", self.data, "--config", self.config, *usual, *self._flags]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self._env)
        eventually(lambda: "The data is in" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.ports = {name: int(port) for name, port in re.findall(r"--(\w+) \S+:(\d+)", self.log)}
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def post(self, body, path="/v1/traces", **headers):
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-").title(): v for k, v in headers.items()}
        return call(self.ports["http"], path, body, self.authorization | headers)

    def send(self, *records):
        answer = self.post(encode_json(records))
        assert (answer.status, answer.body) == (200, b"{}")

    def samples(self):
        text = call(self.ports["http"], "/metrics", headers=self.authorization).body.decode()
        return [sample for family in parser.text_string_to_metric_families(text) for sample in family.samples]

    def metric(self, name, /, **labels):
        wanted = (sample for sample in self.samples() if sample.name == f"tracegrade_{name}")
        return sum(sample.value for sample in wanted if labels.items() <= sample.labels.items())

    def wait_for(self, name, value, /, **labels):
        eventually(lambda: self.metric(name, **labels) >= value)
        assert self.metric(name, **labels) == value

    def results(self):
        return list(stored_results(self.data))
