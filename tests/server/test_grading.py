"""When runs are graded, and that each is counted once."""

import json
import time
from contextlib import closing

import pytest
from msgspec.structs import replace
from opentelemetry.sdk.resources import Resource

from tests.server.running import PRICES, Server, agent_run, agent_runs, call, eventually, tracegrade
from tests.support.model_server import ModelServer, Reply
from tests.support.otlp_sink import Sink
from tests.support.traffic import turn
from tracegrade.model.spans import STATUS_ERROR
from tracegrade.server.monitoring import Monitor
from tracegrade.store import Store
from tracegrade.store.upkeep import Levels


def outcomes(result):
    return {entry.evaluator: entry.outcome for entry in result.results}


def test_a_trace_waits_for_its_root_and_is_then_graded_once(tmp_path):
    with Server(tmp_path) as server:
        *children, root = agent_run(1)
        server.send(*children)
        server.send(*agent_run(2))
        server.wait_for("runs_total", 1)
        server.wait_for("server_open", 1)
        server.send(root)
        server.wait_for("runs_total", 2, status="passed", service="shop", source="live")
        assert server.metric("results_total", outcome="pass") == 6
        assert server.metric("cost_total", model="shop-model") == pytest.approx(0.0024)
        assert server.metric("server_regraded_total") == server.metric("gaps_total") == 0


def test_late_spans_update_the_result_and_add_only_their_own_calls(tmp_path):
    with Server(tmp_path, "--deadline", "1s") as server:
        chat, tool, root = agent_run(1)
        server.send(chat, tool)
        server.wait_for("gaps_total", 1, code="missing_spans")
        assert [outcomes(result)["no_tool_errors"] for result in server.results()] == ["skipped"]

        server.send(root)
        server.wait_for("server_regraded_total", 1)
        assert [(result.status, result.trials[0].run.gaps) for result in server.results()] == [("passed", [])]

        later = {"start_ns": chat.end_ns + 10**6, "end_ns": chat.end_ns + 10**7}
        server.send(
            replace(tool, span_id="a" * 16, status=STATUS_ERROR, **later), replace(chat, span_id="b" * 16, **later)
        )
        server.wait_for("server_regraded_total", 2)
        assert [outcomes(result)["no_tool_errors"] for result in server.results()] == ["fail"]
        assert (server.metric("runs_total"), server.metric("results_total")) == (1, 3)
        assert server.metric("runs_corrected_total", was="passed", status="failed_quality") == 1
        assert server.metric("results_corrected_total", evaluator="no_tool_errors", was="pass", outcome="fail") == 1
        assert (server.metric("run_cost_count"), server.metric("run_duration_seconds_count")) == (1, 1)
        assert server.metric("tokens_total", type="input") == 2000
        assert (server.metric("tool_calls_total"), server.metric("tool_calls_total", outcome="error")) == (2, 1)


@pytest.mark.parametrize("early", [1, 2], ids=["a model call", "a model and a tool call"])
def test_a_run_that_outlives_the_deadline_and_then_crashes_is_never_counted_as_passed(tmp_path, early):
    with Server(tmp_path, "--deadline", "0.3s") as server:
        *_, root = spans = agent_run(1)
        server.send(*spans[:early])
        server.wait_for("server_graded_total", early)
        with Store(server.data) as store:
            assert [row.standing for row in store.runs()] == ["partly_checked"]
        server.send(*spans[early:-1], replace(root, status=STATUS_ERROR, status_message="Out of memory"))
        server.wait_for("runs_total", 1, status="model_error")
        assert server.metric("runs_total", status="passed") == server.metric("results_total", outcome="pass") == 0


def test_an_agent_whose_caller_exports_elsewhere_is_counted_at_the_deadline(tmp_path):
    with Server(tmp_path, "--deadline", "0.3s") as server:
        *calls, root = agent_run(1)
        server.send(*calls, replace(root, parent_id="f" * 16))
        server.wait_for("runs_total", 1, status="passed")


def test_detectors_see_the_conversation_and_are_counted_but_decide_nothing(tmp_path):
    with Server(tmp_path) as server:
        server.send(*turn(1, "c", result="Parcel ZX-48213-K"))
        server.wait_for("runs_total", 1)
        server.send(*turn(2, "c", answer="It is parcel ZX-48213-K."), *turn(3, "d", answer="It is parcel ZX-48213-K."))
        server.wait_for("runs_total", 3, status="passed")
        counts = [server.metric("detections_total", check="no_invented_values", outcome=o) for o in ("pass", "fail")]
        assert counts == [2, 1]
        failed = "SELECT trace_id, name, decides FROM results JOIN runs USING (run_id) WHERE outcome = 'fail'"
        done = tracegrade("sql", server.data, "--json", "--query", failed)
        assert json.loads(done.stdout) == {"trace_id": f"{3:032x}", "name": "no_invented_values", "decides": 0}


def test_a_stuck_check_is_an_error_of_its_run_and_the_rest_go_on(tmp_path):
    config = "check_timeout_s: 2\nevaluators: [regex_match: {pattern: '^(\\w+\\s?)+$'}]"
    with Server(tmp_path, config=config) as server:
        server.send(*agent_run(1, answer="a" * 60 + "!"), *agent_run(2, answer="Today"))
        server.wait_for("runs_total", 2)
        assert [result.status for result in server.results()] == ["evaluator_error", "passed"]
        assert call(server.ports["http"], "/health").status == 200


def test_health_fails_when_due_traces_have_not_been_graded_for_long():
    with closing(Monitor("suite", Resource({}), None)) as monitor:
        monitor.levels = Levels(due=5, lag_s=600, measured_at=time.time())
        assert monitor.trouble is None  # behind, but at work
        monitor.graded_at -= 600
        assert monitor.trouble == "grading is stuck"
        monitor.levels = Levels(measured_at=time.time())
        assert monitor.trouble is None
        monitor.levels = Levels(measured_at=time.time() - 600)
        assert monitor.trouble == "the store is stuck"


def test_a_trace_that_never_goes_quiet_is_graded_at_the_deadline(tmp_path):
    with Server(tmp_path, "--quiet-time", "2s", "--deadline", "2s") as server:
        _, tool, _ = spans = agent_run(1)
        server.send(*spans)

        def graded_while_growing():
            server.send(replace(tool, span_id=f"{time.time_ns():016x}", attributes={}))
            return server.results()

        assert len(eventually(graded_while_growing)) == 1


@pytest.mark.parametrize(("unmatched", "others"), [("grade", ["skipped"]), ("skip", [])])
def test_runs_are_checked_against_their_golden_cases(tmp_path, unmatched, others):
    cases = [{"input": f"Where is order {number}?", "expected_output": "It ships today."} for number in (1, 2, 9)]
    (tmp_path / "golden.json").write_text(json.dumps(cases))
    config = f"cases: golden.json\nunmatched_runs: {unmatched}\nevaluators: [exact_match]"
    with Server(tmp_path, config=config) as server:
        server.send(*agent_run(1), *agent_run(2, answer="No idea."), *agent_run(3))
        server.wait_for("server_graded_total", 9)
        assert [result.status for result in server.results()] == ["passed", "failed_quality", *others]


CHECKS = """
import os

def fragile(case, output):
    if "order 3?" in case.input:
        os._exit(1)
    return True
"""


def test_a_check_that_kills_its_worker_costs_only_that_trace(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    with Server(tmp_path, config="evaluators: [python: checks.py:fragile]") as server:
        server.send(*agent_runs(range(1, 5)))
        server.wait_for("server_failed_total", 1)
        server.wait_for("runs_total", 3, status="passed")


JUDGED = PRICES + "evaluators: [relevance: {model: openai/gpt-4o-mini, max_attempts: 1, cache: false}, not_empty]"


def test_a_hanging_judge_holds_up_neither_ingestion_nor_the_checks_and_outlives_a_crash(tmp_path):
    with ModelServer(lambda _: Reply(delay=600)) as model:
        with Server(tmp_path, "--max-backlog", "50", config=JUDGED, env=model.env) as server:
            for start in range(1, 101, 20):
                server.send(*agent_runs(range(start, start + 20)))
                server.wait_for("results_total", start + 19, evaluator="not_empty")
            server.wait_for("server_judge_backlog", 100)
            eventually(lambda: model.ledger)
        model.script = lambda request: Reply("Down.", status=500) if "order 7?" in request.text else None
        with server:
            server.wait_for("runs_total", 100)
            assert server.metric("runs_total", status="judge_error") == 1
            assert server.metric("score_count", evaluator="relevance") == 99
            assert server.metric("judge_cost_total") > 0
            assert [list(outcomes(result)) for result in server.results()] == [["relevance", "not_empty"]] * 100


def test_judges_see_only_their_sample(tmp_path):
    with ModelServer() as model, Server(tmp_path, "--judge-sample", "0.25", config=JUDGED, env=model.env) as server:
        server.send(*agent_runs(range(1, 81)))
        server.wait_for("runs_total", 80, status="passed")
        assert 10 <= len(model.ledger) <= 30
        assert server.metric("results_total", evaluator="relevance") == len(model.ledger)


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_results_are_forwarded_and_do_not_come_back_as_runs(tmp_path, protocol):
    with Sink() as sink, Server(tmp_path, "--emit-otlp", env=sink.env(protocol)) as server:
        server.send(*agent_runs(range(1, 4)))
        eventually(lambda: len(sink.events) == 9 and sum(span.name == "trial" for span in sink.spans) == 3)
        assert {event.trace_id.hex() for event in sink.events} == {f"{number:032x}" for number in range(1, 4)}

        for signal in ("traces", "logs"):
            for body in sink.bodies[signal]:
                assert server.post(body, f"/v1/{signal}", content_type="application/x-protobuf").status == 200
        server.wait_for("server_graded_total", 9 + len(sink.spans))
        assert (len(server.results()), server.metric("server_accepted_total", signal="logs")) == (3, 0)

        server.process.terminate()
        assert server.process.wait(60) == 0
        assert sink.total("tracegrade.runs") == len(server.results()) == 3


def test_a_failing_endpoint_is_counted_and_holds_up_nothing(tmp_path):
    with Sink(status=400) as sink, Server(tmp_path, "--emit-otlp", env=sink.env()) as server:
        server.send(*agent_runs(range(1, 4)))
        server.wait_for("runs_total", 3)
        server.wait_for("server_unforwarded_total", 9, signal="events")
