import os
import signal
import subprocess
import threading
import time
import tracemalloc

import pytest

from tests.support.cli import COMMAND, refused, runs_in, tracegrade, without_times
from tests.support.load import REFERENCE, write_load
from tracegrade import OTLPImporter
from tracegrade.batch import buckets

CHECKS = """
import os, pathlib, signal, time

def is_short(output):
    print("A check may print.")
    return len(output) < 70

def dies(output):
    os.kill(os.getpid(), signal.SIGKILL)

def hangs(output):
    pathlib.Path("started").touch()
    time.sleep(600)
"""


@pytest.fixture
def project(tmp_path):
    """A folder to grade in with one check, whose temporary files go to its own tmp."""

    def with_check(name):
        (tmp_path / "checks.py").write_text(CHECKS)
        (tmp_path / "tracegrade.yaml").write_text(f"evaluators: [no_tool_errors, python: 'checks.py:{name}']")
        (tmp_path / "tmp").mkdir()
        return {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(tmp_path / "tmp")}}

    return with_check


def test_runs_are_the_same_and_in_order_for_any_number_of_workers(load):
    alone = runs_in(load, "--workers", 1)
    assert len(alone) == 590
    assert [run["started_at"] for run in alone] == sorted(run["started_at"] for run in alone)
    assert runs_in(load, "--workers", 3) == runs_in(load) == alone


def test_reports_are_the_same_for_any_number_of_workers(load, project, tmp_path):
    place = project("is_short")
    done = [tracegrade("grade", load, "--workers", n, "--report", f"{n}.json", **place) for n in (1, 3)]
    assert [each.returncode for each in done] == [1, 1]
    assert done[0].stdout == done[1].stdout
    assert "A check may print" not in done[0].stdout
    assert without_times(tmp_path / "1.json") == without_times(tmp_path / "3.json")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_workers_are_spawned_in_a_program_that_has_threads(load):
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()
    try:
        assert OTLPImporter(load, workers=2).load() == OTLPImporter(load).load()
    finally:
        stop.set()


def test_a_bucket_that_is_too_large_is_divided(load, monkeypatch):
    whole = list(OTLPImporter(load).runs())
    monkeypatch.setattr(buckets, "MAX_BUCKET_BYTES", 20_000)
    assert list(OTLPImporter(load).runs()) == whole


def test_memory_does_not_grow_with_the_input(tmp_path):
    peaks = []
    for runs in (700, 2800):
        true = write_load(tmp_path / "load.jsonl", runs, REFERENCE, scatter=True)
        tracemalloc.start()
        tokens = sum(run.usage.input_tokens or 0 for run in OTLPImporter(tmp_path / "load.jsonl").runs())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert tokens == true["input_tokens"]
    assert peaks[1] < 1.5 * peaks[0]


def test_a_worker_that_dies_is_an_error_and_no_report(load, project, tmp_path):
    assert "worker process died" in refused("grade", load, "--workers", 2, "--report", "report.json", **project("dies"))
    assert {path.name for path in tmp_path.iterdir()} <= {"checks.py", "tracegrade.yaml", "tmp", "__pycache__"}
    assert list((tmp_path / "tmp").iterdir()) == []


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("workers", "ending"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGTERM), (2, signal.SIGKILL)]
)
def test_temporary_files_are_private_and_gone_however_it_ends(load, project, tmp_path, workers, ending):
    def spilled():
        return [name for _, _, names in os.walk(tmp_path / "tmp") for name in names]

    process = subprocess.Popen(
        [*COMMAND, "grade", load, "--workers", str(workers)],
        **project("hangs"),
    )
    try:
        eventually((tmp_path / "started").exists)
        assert spilled()
        assert {folder.stat().st_mode & 0o777 for folder in (tmp_path / "tmp").iterdir()} == {0o700}
        process.send_signal(ending)
        assert process.wait(60) == (-ending if ending == signal.SIGKILL else 2)
    finally:
        process.kill()
    eventually(lambda: not spilled())
