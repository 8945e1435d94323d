"""Crashes, a full disk, back-pressure and retention."""

import http.client
import json
import random
import resource
import secrets
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count

import grpc
import pytest

from tests.server.running import Server, agent_run, agent_runs, eventually, tracegrade
from tests.store.released import RESULTS, released_store, results_in
from tests.support.encodings import protobuf
from tests.support.optional import need_module
from tracegrade.otlp.writing import encode_json
from tracegrade.sources import find_parts, read_part

psutil = need_module("psutil")


def stored_spans(server):
    batches = (batch for part in find_parts([server.data]) for batch in read_part(part, []))
    return Counter((span.trace_id, span.span_id) for batch in batches for span in batch)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_sigkill_under_load_loses_no_acknowledged_span_and_stores_no_run_twice(tmp_path):
    server, finishing, acknowledged, starts = Server(tmp_path), threading.Event(), [], count(1, 20)

    def send_until_acknowledged(spans):
        while True:
            with suppress(OSError, http.client.HTTPException):
                if server.post(encode_json(spans)).status == 200:
                    return acknowledged.extend((span.trace_id, span.span_id) for span in spans)
            time.sleep(0.02)

    def client():
        while not finishing.is_set():
            spans = agent_runs(range(start := next(starts), start + 20))
            random.Random(start).shuffle(spans)  # each trace is spread over both requests
            send_until_acknowledged(spans[:30])
            send_until_acknowledged(spans[30:])
            time.sleep(0.02)

    clients, pauses = [threading.Thread(target=client, daemon=True) for _ in range(3)], random.Random(0)
    for crash in range(8):
        with server:
            for thread in clients if crash == 0 else ():
                thread.start()
            eventually(lambda: server.metric("server_accepted_total"))
            time.sleep(pauses.uniform(0.1, 0.7))
            workers = psutil.Process(server.process.pid).children()
        assert set(acknowledged) <= stored_spans(server).keys()
        eventually(lambda: all(map(has_ended, workers)))  # noqa: B023
    with server:
        finishing.set()
        for thread in clients:
            thread.join()
        assert stored_spans(server) == Counter(acknowledged) == Counter(set(acknowledged))
        with closing(sqlite3.connect(server.data / "tracegrade.sqlite")) as db:
            eventually(lambda: not db.execute("SELECT 1 FROM traces WHERE due").fetchall())
        results = server.results()
    assert sorted(result.case_id[:32] for result in results) == sorted({trace_id for trace_id, _ in acknowledged})
    assert {(result.status, result.trials[0].run.cost_usd is None) for result in results} == {("passed", False)}


def bulky_run(number):
    return agent_run(number, answer=secrets.token_hex(10_000))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_takes_no_more_gives_a_retryable_refusal_until_it_does(tmp_path):
    with Server(tmp_path) as server:
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (500_000, usual[1]))
        number, answer = next(
            (n, a) for n in range(1, 200) if (a := server.post(encode_json(bulky_run(n)))).status != 200
        )
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")

        with (
            grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}") as channel,
            pytest.raises(grpc.RpcError) as info,
        ):
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            export(protobuf(json.loads(encode_json(bulky_run(number) + bulky_run(number + 1)))), timeout=60)
        assert info.value.code() == grpc.StatusCode.UNAVAILABLE
        assert "google.rpc.retryinfo-bin" in dict(info.value.trailing_metadata())

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        server.send(*bulky_run(number))
        server.wait_for("runs_total", number)
        assert server.metric("server_refused_total", reason="storage") == 2


GATED_CHECK = """
import pathlib, time

def gated(case, output):
    while not pathlib.Path(__file__).with_name("open").exists():
        time.sleep(0.05)
    return True
"""


def test_a_backlog_pushes_back_until_grading_catches_up(tmp_path):
    (tmp_path / "checks.py").write_text(GATED_CHECK)
    with Server(tmp_path, "--max-backlog", "5", config="evaluators: [python: checks.py:gated]") as server:
        server.send(*agent_runs(range(1, 11)))
        server.wait_for("server_backlog", 10)
        assert server.metric("server_grading_lag_seconds") > 0
        answer = server.post(encode_json(agent_run(11)))
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        (tmp_path / "open").touch()
        eventually(lambda: server.post(encode_json(agent_run(11))).status == 200)
        server.wait_for("runs_total", 11)


def test_old_traces_go_but_not_before_they_are_graded(tmp_path):
    with Server(tmp_path, "--retention", "0.1s") as server:
        server.send(*agent_run(1)[:2], *agent_run(2))
        server.wait_for("server_expired_total", 1)
        assert server.metric("runs_total") == 1
        assert {trace_id for trace_id, _ in stored_spans(server)} == {f"{1:032x}"}
        assert server.results() == []


def test_the_oldest_traces_make_room_within_the_size_limit(tmp_path):
    with Server(tmp_path, "--max-size", "10MB") as server:
        for number in range(1, 401):
            body = encode_json(bulky_run(number))
            eventually(lambda: server.post(body).status == 200)  # noqa: B023
        server.wait_for("runs_total", 400)
        eventually(lambda: server.metric("server_store_bytes") <= 10_000_000)
        kept = sorted({int(trace_id, 16) for trace_id, _ in stored_spans(server)})
        assert len(kept) > 50
        assert kept == list(range(401 - len(kept), 401))


def test_a_store_that_is_far_over_its_limit_keeps_what_fits_and_takes_data_again(tmp_path):
    (tmp_path / "runs.jsonl").write_bytes(b"\n".join(encode_json(bulky_run(number)) for number in range(1, 301)))
    assert tracegrade("store", tmp_path / "runs.jsonl", "--data", tmp_path / "data").returncode == 0
    with Server(tmp_path, "--max-size", "10MB") as server:
        eventually(lambda: 0 < server.metric("server_store_bytes") <= 9_000_000)
        assert server.post(encode_json(bulky_run(301))).status == 200
        assert len({trace_id for trace_id, _ in stored_spans(server)}) > 100


def test_the_folder_is_a_source_while_the_server_runs(tmp_path):
    with Server(tmp_path) as server:
        assert "holds no traces yet" in tracegrade("runs", server.data).stderr
        for number, age_h in enumerate([0, 1.5, 30], 1):
            server.send(*agent_run(number, tool_error=age_h > 0, start_ns=time.time_ns() - int(age_h * 3600e9)))
        assert tracegrade("grade", server.data, "--since", "1h").returncode == 0
        assert tracegrade("grade", server.data).returncode == 1
        (server.data / "more.jsonl").write_bytes(encode_json(agent_run(4)))
        assert len(tracegrade("runs", server.data, "--json").stdout.splitlines()) == 4


def test_a_version_1_store_is_served_with_its_results_and_what_was_due(tmp_path):
    released_store(tmp_path / "data")
    with Server(tmp_path, "--retention", "36500d") as server:
        server.wait_for("runs_total", 10)
        # A conversation that gains a run is graded again with its history, so the time of grading may change.
        found, before = ([[*each[:3], *each[4:]] for each in results] for results in (results_in(server.data), RESULTS))
        assert (len(found), [each for each in before if each not in found]) == (38, [])


def test_a_store_of_another_format_is_left_alone(tmp_path):
    with closing(sqlite3.connect(store := tmp_path / "tracegrade.sqlite")) as db:
        db.executescript("CREATE TABLE later (x); PRAGMA user_version = 99")
    before = store.read_bytes()
    for command in (["runs", tmp_path], ["serve", "--http", "127.0.0.1:0", "--data", tmp_path]):
        run = tracegrade(*command)
        assert run.returncode == 2
        assert "store format 99" in run.stderr
    assert store.read_bytes() == before
