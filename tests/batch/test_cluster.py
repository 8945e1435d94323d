"""A real Dask scheduler with worker processes, reading from a real S3-compatible server."""

import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from tests.server.running import free_port
from tests.support.cli import refused, runs_in, tracegrade, without_times
from tests.support.corpus import CORPUS
from tests.support.optional import need_module, need_tool
from tracegrade import cli

distributed = need_module("distributed")

CHECKS = """
import os, signal

def is_short(output):
    try:
        os.remove(os.environ.get("KILL_ONE_WORKER", ""))
    except FileNotFoundError:
        return len(output) < 70
    os.kill(os.getpid(), signal.SIGKILL)
"""


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def s3(tmp_path_factory, load):
    """The variables that point at a bucket in which the Collector's exporter has left one batch per object."""
    s3fs, weed, folder = need_module("s3fs"), need_tool("seaweedfs/bin/weed"), tmp_path_factory.mktemp("s3")
    ports = {
        f"{role}.port{grpc}": free_port() for role in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
    }
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    command = [weed, "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", *(f"-{k}={v}" for k, v in ports.items())]
    with running(command, env={**os.environ, **variables}, cwd=folder):
        system = s3fs.S3FileSystem(endpoint_url=variables["AWS_ENDPOINT_URL"], key="test", secret="test")
        for _ in range(240):
            try:
                system.mkdirs("otel", exist_ok=True)
                system.pipe("otel/README.md", b"ready")
                break
            except Exception:
                time.sleep(0.5)
        loops = gzip.decompress((CORPUS.parent / "recorded/otel-openai-no-parent/traces.jsonl.gz").read_bytes())
        for number, line in enumerate((load.read_bytes() + loops).splitlines()):
            signal = "logs" if line.startswith(b'{"resourceLogs') else "traces"
            key = f"otel/agents/year=2027/month=01/day=02/hour=13/minute={number % 60:02}/{signal}_{number}.json.gz"
            system.pipe(key, gzip.compress(line, 1))
        yield variables


@pytest.fixture
def cluster(s3, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    place = {"cwd": folder, "env": {**os.environ, **s3, "KILL_ONE_WORKER": str(folder / "kill")}}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", str(port), *loopback], **place))
        worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *loopback]
        workers = [stack.enter_context(running(worker, **place)) for _ in range(2)]
        with distributed.Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, workers, folder / "kill"


def test_the_report_equals_the_local_one_though_a_worker_is_killed(s3, cluster, tmp_path):
    address, workers, kill = cluster
    (tmp_path / "checks.py").write_text(CHECKS)
    (tmp_path / "tracegrade.yaml").write_text("evaluators: [no_tool_errors, python: 'checks.py:is_short']")
    place = {"cwd": tmp_path, "env": {**os.environ, **s3}}
    local = tracegrade("grade", "s3://otel/agents", "--report", "local.json", **place)
    kill.touch()
    remote = tracegrade("grade", "s3://otel/agents", "--report", "cluster.json", "--cluster", address, **place)
    assert (local.returncode, remote.returncode) == (1, 1), local.stderr + remote.stderr
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert json.loads((tmp_path / "local.json").read_bytes())["summary"]["total"] > 590
    assert without_times(tmp_path / "cluster.json") == without_times(tmp_path / "local.json")
    assert runs_in("s3://otel/agents", "--cluster", address, **place) == runs_in("s3://otel/agents", **place)
    assert "does not exist" in refused("runs", "s3://otel/absent", "--cluster", address, **place)


def test_no_scheduler(load, monkeypatch, capsys):
    monkeypatch.setattr("tracegrade.batch.cluster.CONNECT_TIMEOUT_S", 0.5)
    assert cli.run(["runs", str(load), "--cluster", f"tcp://127.0.0.1:{free_port()}"]) == 2
    assert "No Dask scheduler" in capsys.readouterr().err
