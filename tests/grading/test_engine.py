"""What the engine promises in every worker: the same results, shared limits, and no check that holds up the rest."""

import json
import signal
import threading
import time

import pytest

from tests.support.cli import tracegrade, without_times
from tests.support.graded import imported, tool
from tests.support.load import write_load
from tests.support.model_server import ModelServer
from tests.support.optional import ROOT
from tests.support.spans import agent, order_run, write_traces
from tracegrade import EvalCase, EvalReport, NotEmpty, NoToolErrors, RegexMatch
from tracegrade.acceptance import AcceptancePolicy, Gate
from tracegrade.batch.grading import Grading
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.evaluators import default_evaluators
from tracegrade.grading import Execution, Grader
from tracegrade.grading.timing import TimeLimits
from tracegrade.model import cases
from tracegrade.report import Summary
from tracegrade.sources import find_parts

CHECKS = """
import asyncio, os, time
from tracegrade import Evaluator

def sleeps(output):
    while "!" in output:
        try:
            time.sleep(600)
        except Exception:
            pass
    return True

async def waits(output):
    await asyncio.sleep(600 * ("!" in output))
    return True

class Worker(Evaluator):
    name, needs_output = "worker", False
    def evaluate(self, case, output):
        time.sleep(0.002)
        return self._result(1, str(os.getpid()))

class Whole(Evaluator):
    name, whole_conversation = "whole", True
    def evaluate(self, case, output):
        with open("asked", "a") as file:
            print(case.input, file=file)
        return self._result(1, " ".join(turn["content"] for turn in case.conversation or ()))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checks.py").write_text(CHECKS)
    return lambda **config: (tmp_path / "tracegrade.yaml").write_text(json.dumps(config))


def graded(*arguments, **options):
    done = tracegrade("grade", *arguments, "--report", "report.json", **options)
    assert "Error" not in done.stderr
    return EvalReport.load("report.json")


def test_golden_cases_are_graded_by_every_worker_with_the_same_result(project, tmp_path):
    runs = write_load(tmp_path / "load.jsonl", 300, scatter=True)["runs"]
    assert tracegrade("import", "load.jsonl", "--sample", 0.5, "--as-golden", "-o", "cases.jsonl").returncode == 0
    with (tmp_path / "cases.jsonl").open("a") as file:
        print('{"input": "Nobody asked this."}', file=file)
    project(cases="cases.jsonl", evaluators=["exact_match", "tool_call_accuracy"])
    reports = [graded("load.jsonl", "--workers", n) and without_times(tmp_path / "report.json") for n in (1, 3)]
    assert reports[0] == reports[1]
    counts = reports[0]["tracegrade"]["sources"]
    assert (counts["matched_runs"] + counts["unmatched_runs"], counts["cases_without_runs"]) == (runs, 1)
    assert reports[0]["cases"][-1]["input"] == "Nobody asked this."
    project(cases="cases.jsonl", unmatched_runs="skip", evaluators=[{"python": "checks.py:Worker"}])
    results = [result.trials[0].results[0] for result in graded("load.jsonl", "--workers", 2)]
    assert len({result.reason for result in results if result.measured}) == 2


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_share_one_limit_on_a_judges_requests_and_cost(project, tmp_path, start):
    padding = "x" * 20_000  # enough input for several buckets
    write_traces(
        tmp_path / "runs.jsonl",
        *([agent(1, 0, f"Q{n}", "A", more={"p": padding}, trace=f"{n + 1:032x}")] for n in range(120)),
    )
    if start == "spawn":  # as in a program that has threads
        (tmp_path / "checks.py").write_text(
            f"{CHECKS}\nimport threading; threading.Thread(target=time.sleep, args=[600], daemon=True).start()"
        )
    prices = {"gpt-4o-mini": {"input_cost_per_token": 0, "output_cost_per_token": 0.001}}
    judge = {
        "model": "openai/gpt-4o-mini",
        "max_concurrency": 3,
        "max_cost_usd": 2.001,
        "max_tokens": 20,
        "cache": False,
    }
    project(prices=prices, evaluators=[{"relevance": judge}, {"python": "checks.py:Worker"}])
    lock, at_once = threading.Lock(), [0]

    def slowly(request):
        with lock:
            at_once.append(at_once[-1] + 1)
        time.sleep(0.03)
        with lock:
            at_once.append(at_once[-1] - 1)

    with ModelServer(slowly) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.env.items():
            patch.setenv(name, value)
        report = graded("runs.jsonl", "--workers", 2)
    assert len({result.results[1].reason for result in report}) == 2
    assert max(at_once) <= 3
    assert len(server.ledger) == 100
    assert report.summary.judge_costs.total_cost_usd == pytest.approx(2)


@pytest.mark.parametrize(
    "check",
    [{"regex_match": {"pattern": r"^(\w+\s?)+$"}}, {"python": "checks.py:sleeps"}, {"python": "checks.py:waits"}],
)
def test_a_stuck_check_is_an_error_and_the_rest_go_on(project, tmp_path, check):
    write_traces(tmp_path / "runs.jsonl", order_run(answer="a" * 60 + "!"), order_run("b" * 32, answer="It ships"))
    project(check_timeout_s=1, evaluators=[check, "not_empty"])
    stuck, other = graded("runs.jsonl", timeout=120)
    assert (stuck.status, other.status) == ("evaluator_error", "passed")
    assert "stopped after 1 s" in stuck.evaluator_error
    assert stuck.results[1].outcome == "pass"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="There is no alarm signal.")
def test_checks_that_share_the_alarm_each_have_their_time_and_leave_none_set():
    grader = Grader([NotEmpty(), RegexMatch(r"^(\w+\s?)+$")], TimeLimits(0.5))
    stuck = "a" * 60 + "!"
    trials = grader.grade_all(Execution.of(EvalCase("?"), output) for output in ("Yes", stuck, "No", stuck))
    assert [trial.status for trial in trials] == ["passed", "evaluator_error"] * 2
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_conversation_is_graded_once_and_covers_each_of_its_runs(project, tmp_path):
    turns = [("c1", "One", "1"), ("c2", "Alone", "ok"), ("c1", "Two", "2"), ("c1", "Three", "3")]
    traces = (
        [agent(1, 0, asked, said, more={"gen_ai.conversation.id": name}, trace=f"{9 - n:032x}", at=(n, n + 1))]
        for n, (name, asked, said) in enumerate(turns)
    )
    write_traces(tmp_path / "runs.jsonl", *traces)
    project(evaluators=[{"python": "checks.py:Whole"}])
    assert [result.results[0].reason for result in graded("runs.jsonl")] == ["One 1 Two 2", "", *["One 1 Two 2"] * 2]
    assert sorted((tmp_path / "asked").read_text().split()) == ["Alone", "Three"]

    project(evaluators=["not_empty"])
    assert tracegrade("grade", "runs.jsonl", "--report", "plain.json").returncode == 0
    project(evaluators=[{"python": "checks.py:Whole"}])
    assert [result.results[0].reason for result in graded("plain.json")] == ["One 1 Two 2", "", *["One 1 Two 2"] * 2]

    (tmp_path / "cases.jsonl").write_text('{"input": "Two"}\n{"input": "Alone"}')
    project(cases="cases.jsonl", evaluators=[{"python": "checks.py:Whole"}])
    reasons = {result.case_input: result.results[0].reason for result in graded("runs.jsonl")}
    assert reasons == {"One": "One 1 Two 2", "Three": "One 1 Two 2", "Two": "One 1", "Alone": ""}


def test_a_users_check_cannot_change_what_is_reported_or_what_our_checks_see():
    def clears(case):
        case.run.tool_calls.clear()
        case.metadata["_run"]["tool_calls"].clear()
        return True

    run = imported(tool_calls=[tool("pay", error="declined")]).run
    trial = Grader([clears, NoToolErrors()]).grade(Execution.of_run(run))
    assert [result.outcome for result in trial.results] == ["pass", "fail"]
    assert len(trial.evaluation_case.metadata["_run"]["tool_calls"]) == 1


def test_nothing_is_encoded_or_hashed_unless_a_report_is_written(monkeypatch):
    monkeypatch.setattr(cases, "_storable", None)
    sinks = summary, gate = Summary(), Gate(AcceptancePolicy.requiring(["not_empty"]))
    parts = find_parts([ROOT / "examples/support/yesterday.jsonl"])
    with run_batch(parts, Grading(grader=Grader(default_evaluators())), sinks, Machines(1)):
        assert (summary.total, summary.errors, gate.finish().decision) == (72, 0, "accept")
