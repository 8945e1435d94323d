"""The CPU time and the bytes that tracegrade, Phoenix and MLflow take to keep the same runs in SQLite.

Run `python -m benchmarks.store_peers --phoenix PROGRAM --mlflow PROGRAM` from the checkout, as root on Linux. It moves
to a network namespace that has only loopback, because Phoenix binds gRPC to every address. Each server gets the same
OTLP/HTTP protobuf requests. Its time, workers included, runs from when it is ready until it has stored the last span,
and for tracegrade until it has graded that with the default checks and every detector.
"""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from benchmarks.measuring import TRACEGRADE, VARIABLES, require
from tests.support.encodings import protobuf, requests_in
from tests.support.load import REFERENCE, write_load
from tracegrade.store.upkeep import used_bytes

URL = "http://127.0.0.1:6006"
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_HOST": "127.0.0.1",
}
HEADERS = {"Content-Type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
ISOLATED = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def servers(arguments):
    """By name: the command, the path that says it is ready, its file, and a query for how many spans it has done."""
    ours = [TRACEGRADE, "serve", "--data", ".", "--http", "127.0.0.1:6006", "--quiet-time", "2s"]
    mlflow = ["server", "--port", "6006", "--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    found = {
        "tracegrade": (ours, "health", "tracegrade.sqlite", "SELECT total(records) FROM traces WHERE due IS NULL"),
        "MLflow": ([arguments.mlflow, *mlflow], "health", "mlflow.db", "SELECT count(*) FROM spans"),
        "Phoenix": ([arguments.phoenix, "serve"], "healthz", "phoenix.db", "SELECT count(*) FROM spans"),
    }
    return {name: server for name, server in found.items() if server[0][0]}


def until(check):
    for _ in range(3600):
        with suppress(OSError, sqlite3.OperationalError):
            if check():
                return
        time.sleep(0.5)
    require(False, "a server did not finish")


@contextmanager
def running(command, ready, folder):
    options = {
        "cwd": folder,
        "env": VARIABLES | QUIET | {"PHOENIX_WORKING_DIR": str(folder)},
        "start_new_session": True,
    }
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            until(lambda: urlopen(f"{URL}/{ready}").status == 200)
            yield psutil.Process(server.pid)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def cpu_seconds(server):
    return sum(sum(process.cpu_times()[:4]) for process in [server, *server.children(recursive=True)])


def measure(command, ready, file, done, bodies, spans):
    with (
        tempfile.TemporaryDirectory() as name,
        running(command, ready, Path(name)) as server,
        closing(sqlite3.connect(Path(name, file))) as db,
    ):
        before = cpu_seconds(server), used_bytes(db)
        for body in bodies:
            until(lambda body=body: urlopen(Request(f"{URL}/v1/traces", body, HEADERS)).status == 200)
        until(lambda: db.execute(done).fetchone()[0] >= spans)
        return cpu_seconds(server) - before[0], used_bytes(db) - before[1]


def main():
    if not os.environ.get("IS_ISOLATED"):
        os.execvpe(ISOLATED[0], [*ISOLATED, sys.executable, *sys.orig_argv[1:]], os.environ | {"IS_ISOLATED": "1"})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3000)
    parser.add_argument("--phoenix", help="the phoenix program, in an environment of its own")
    parser.add_argument("--mlflow", help="the mlflow program, likewise")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        runs = write_load(Path(name, "load"), arguments.runs, REFERENCE)["runs"]
        requests = [request for request in requests_in(Path(name, "load").read_bytes()) if "resourceSpans" in request]
    spans = sum(
        len(scope["spans"]) for each in requests for group in each["resourceSpans"] for scope in group["scopeSpans"]
    )
    bodies = list(map(protobuf, requests))
    print(f"{runs:,} runs, {spans:,} spans, {sum(map(len, bodies)) / runs / 1000:.1f} KB of protobuf a run")
    for name, server in servers(arguments).items():
        seconds, size = measure(*server, bodies, spans)
        print(f"{name:<12}{seconds:>7.1f} s of CPU{size / runs / 1000:>7.1f} KB a run", flush=True)


if __name__ == "__main__":
    main()
