"""Spans per second that `tracegrade serve` acknowledges and grades, against what `agentevals serve` accepts.

Needs .ci/tools/agentevals.sh, the server extra and psutil. Both get the same requests on loopback, one server after
the other: copies of a recorded agent's traces with fresh ids, as OTLP/HTTP protobuf. agentevals refuses data while its
store in memory is full, so the speed of a single acknowledgement is shown too, beside the sustained rate.
"""

import argparse
import gzip
import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.support.encodings import protobuf, requests_in  # noqa: E402

TOOLS = Path(os.environ.get("TRACEGRADE_TOOLS", Path.home() / ".cache" / "tracegrade-tools"))
CLIENTS, BURST_REQUESTS = 4, 3
SPANS_PER_REQUEST = 128  # few enough traces for agentevals, which holds only about a hundred at a time
MARK = b"\xfe\xed\xfa\xce\xca\xfe"


class Load:
    """One request, in which a mark in every trace id is replaced by a serial number."""

    def __init__(self, producer, first_serial=1):
        folder = ROOT / "tests" / "fixtures" / "corpus" / producer
        recorded = requests_in(gzip.decompress((folder / "traces.jsonl.gz").read_bytes()))
        one_copy = b"".join(protobuf(request) for request in recorded if "resourceSpans" in request)
        runs = len(json.loads((folder / "expected.json").read_text("utf-8"))["runs"])
        self.spans, self.runs, self._template, self._serials = 0, 0, b"", itertools.count(first_serial)
        while not self.spans or self.spans + self.spans * runs // self.runs <= SPANS_PER_REQUEST:
            data = TracesData.FromString(one_copy)
            for span in (span for group in data.resource_spans for scope in group.scope_spans for span in scope.spans):
                span.trace_id = span.trace_id[:8] + self.runs.to_bytes(2, "big") + MARK
                self.spans += 1
            self.runs += runs
            self._template += data.SerializeToString()

    def body(self):
        return self._template.replace(MARK, next(self._serials).to_bytes(len(MARK), "big"))


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@contextmanager
def running(command, port, folder):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    env = {**os.environ, "DO_NOT_TRACK": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HOME": folder}
    with subprocess.Popen(list(map(str, command)), cwd=folder, env=env, **quiet) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start.")
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def send(connection, body):
    """False when the server asks for it again later."""
    connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
    response = connection.getresponse()
    if (response.read() and response.status == 200) or response.status not in (200, 429, 503):
        sys.exit(f"Port {connection.port} did not take a whole request: status {response.status}.")
    return response.status == 200


def send_until(deadline, port, load):
    """How many requests were acknowledged in full."""
    connection, acknowledged, body = http.client.HTTPConnection("127.0.0.1", port), 0, load.body()
    while time.monotonic() < deadline:
        if send(connection, body):
            acknowledged, body = acknowledged + 1, load.body()
        else:
            time.sleep(0.2)
    return acknowledged


def burst(port, load):
    """Spans per second in the quickest of the first requests, before any limit is reached."""
    connection, rates = http.client.HTTPConnection("127.0.0.1", port), []
    for body in [load.body() for _ in range(BURST_REQUESTS)]:
        start = time.perf_counter()
        if not send(connection, body):
            sys.exit(f"Port {port} refused one of the first requests.")
        rates.append(load.spans / (time.perf_counter() - start))
    return max(rates)


def press(server, port, load, seconds):
    """The acknowledged requests, and the peak memory of the server's processes in each fifth of the time."""
    deadline, peaks = time.monotonic() + seconds, [0] * 5
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send_until, deadline, port, load) for _ in range(CLIENTS)]
        while (left := deadline - time.monotonic()) > 0:
            fifth = min(int(5 * (1 - left / seconds)), 4)
            memory = sum(process.memory_info().rss for process in [server, *server.children(recursive=True)])
            peaks[fifth] = max(peaks[fifth], memory // 2**20)
            time.sleep(0.25)
        return sum(client.result() for client in clients), peaks


def metric(port, name):
    with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        return sum(map(float, re.findall(rf"^tracegrade_{name}\S* (\S+)$", response.read().decode(), re.MULTILINE)))


def measure_tracegrade(load, seconds, folder):
    """The clock runs until the last span is graded."""
    (port,) = free_ports(1)
    command = [Path(sys.executable).with_name("tracegrade"), "serve", "--data", "data", "--http", f"127.0.0.1:{port}"]
    with running([*command, "--quiet-time", "0.5s", "--max-size", "2GiB"], port, folder) as server:
        quickest, start = burst(port, load), time.monotonic()
        requests, peaks = press(server, port, load, seconds)
        while metric(port, "server_graded_total") < (sent := requests + BURST_REQUESTS) * load.spans:
            time.sleep(0.2)
        elapsed = time.monotonic() - start
        if (runs := metric(port, "runs_total")) != sent * load.runs:
            sys.exit(f"{runs:.0f} runs were graded, not {sent * load.runs}.")
        return requests * load.spans / elapsed, quickest, peaks


def measure_agentevals(load, seconds, folder):
    port, api_port, grpc_port = free_ports(3)
    command = [TOOLS / "agentevals" / "bin" / "agentevals", "serve", "--headless", "--host", "127.0.0.1"]
    ports = ["--otlp-http-port", port, "--port", api_port, "--otlp-grpc-port", grpc_port, "--api-grpc-port", 0]
    with running([*command, *ports], port, folder) as server:
        quickest, start = burst(port, load), time.monotonic()
        requests, peaks = press(server, port, load, seconds)
        return requests * load.spans / (time.monotonic() - start), quickest, peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="how long tracegrade is under load")
    parser.add_argument("--peer-seconds", type=float, default=60, help="how long agentevals is")
    parser.add_argument("--producer", default="otel-langchain", help="a folder of tests/fixtures/corpus")
    arguments = parser.parse_args()
    load = Load(arguments.producer)
    with tempfile.TemporaryDirectory() as folder:
        theirs = measure_agentevals(load, min(arguments.peer_seconds, arguments.seconds), folder)
        ours = measure_tracegrade(load, arguments.seconds, folder)
    print(f"{arguments.producer}: {load.spans} spans and {len(load.body()) // 1024} KiB a request, {CLIENTS} clients")
    print(f"{'Spans per second':<32}{'sustained':>10}{'one request':>13}   peak MiB in each fifth of the time")
    for name, (rate, quickest, peaks) in {
        "agentevals, accepted": theirs,
        "tracegrade, stored and graded": ours,
    }.items():
        print(f"{name:<32}{rate:>10,.0f}{quickest:>13,.0f}   {peaks}")
    sustained = f"{ours[0] / theirs[0]:.1f}x" if theirs[0] else "-"
    print(f"{'ratio':<32}{sustained:>10}{ours[1] / theirs[1]:>12.1f}x")


if __name__ == "__main__":
    main()
