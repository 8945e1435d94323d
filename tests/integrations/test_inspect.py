# ruff: noqa: E402
import math
import os

import pytest

from tests.support.graded import imported
from tests.support.graded import tool as tool_use
from tests.support.optional import need_module
from tracegrade import (
    AcceptancePolicy,
    CheckRequirement,
    Contains,
    EvalCase,
    EvalReport,
    EvalSuite,
    ExactMatch,
    ForbiddenTools,
    JudgeUnavailable,
    MaxCost,
    MaxLatency,
    MaxTokens,
    NotEmpty,
    NoToolErrors,
    regrade,
)
from tracegrade.model.cases import snapshot

inspect_ai = need_module("inspect_ai")

from inspect_ai import Task, task
from inspect_ai.agent import as_tool, react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import ToolError, tool

from tracegrade.integrations.inspect import as_inspect_scorer, bind_dependencies, from_inspect_log, to_inspect_dataset

pytestmark = pytest.mark.usefixtures("offline")
CASES = [EvalCase("One?", "Yes", case_id="one"), EvalCase("Two?", "No", case_id="two")]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def mock(*outputs):
    """Without a stated usage, the mock model would download a tokenizer."""
    outputs = [ModelOutput.from_content("model", each) if isinstance(each, str) else each for each in outputs]
    for output in outputs:
        output.usage = ModelUsage(input_tokens=10, input_tokens_cache_read=5, output_tokens=2, total_tokens=17)
    return get_model("mockllm/model", custom_outputs=outputs, memoize=False)


def call(name, **arguments):
    return ModelOutput.for_tool_call("model", name, arguments)


def run(cases, *evaluators, model=None, solver=None, **options):
    scorers = [as_inspect_scorer(evaluator) for evaluator in evaluators]
    replay = Task(to_inspect_dataset(cases), solver=solver or generate(), scorer=scorers)
    return inspect_ai.eval(replay, model=model or mock(*["Yes"] * 9), display="none", max_samples=1, **options)[0]


def decide(report, name, **options):
    decision = AcceptancePolicy([CheckRequirement(name)], **options).evaluate(EvalReport.from_dict(report.to_dict()))
    return decision.decision, {finding.code for finding in decision.findings}


def outcomes(trial):
    return {result.evaluator: result.outcome for result in trial.results}


@tool
def refund():
    async def execute(order: int):
        """Refund an order.

        Args:
            order: Its number.
        """
        if order != 7:
            raise ToolError("No such order.")
        return "Refunded."

    return execute


@solver
def answer(fails):
    async def solve(state, generate):
        if fails(state):
            raise RuntimeError("The shop is down.")
        state.output = ModelOutput.from_content("model", "Yes")
        return state

    return solve


def test_a_replayed_run_keeps_its_identity_and_is_graded_on_what_it_does_now():
    history = [{"role": "user", "content": "Hi " * 200}, {"role": "assistant", "content": "Hello."}]
    case = imported(tool_calls=[tool_use("delete_account")], case={"conversation": history, "tags": ["eu"]})
    checks = ForbiddenTools(["delete_account"]), NoToolErrors(), MaxTokens(51), MaxLatency(60_000), MaxCost(1)
    model = mock(call("refund", order=7), call("refund", order=8), "Done.")
    log = run([case], *checks, model=model, solver=[use_tools(refund()), generate()])
    assert [message.text for message in log.samples[0].messages[:3]] == ["Hi " * 200, "Hello.", case.input]
    for source in (log, log.location):
        [result] = from_inspect_log(source)
        [trial] = result.trials
        assert (result.case_id, result.case_digest, trial.origin) == (case.case_id, snapshot(case).digest, "inspect")
        assert list(outcomes(trial).values()) == ["pass", "fail", "pass", "pass", "skipped"]
        calls = [(use.arguments, use.result, use.error) for use in trial.run.tool_calls]
        assert calls == [({"order": 7}, "Refunded.", None), ({"order": 8}, None, "No such order.")]
        assert (trial.run.usage.input_tokens, trial.run.cost_usd) == (45, None)


def test_a_sub_agents_tool_calls_are_seen():
    clerk = as_tool(react(name="clerk", description="Refunds.", tools=[refund()], submit=False))
    model = mock(call("clerk", input="Refund 7."), call("refund", order=7), "Refunded.", "Done.")
    log = run(CASES[:1], ForbiddenTools(["refund"]), model=model, solver=[use_tools(clerk), generate()])
    assert log.samples[0].scores["forbidden_tools"].value == 0


def test_a_skip_is_unscored_and_in_no_mean():
    log = run([CASES[0], EvalCase("No reference?", case_id="two")], ExactMatch())
    assert math.isnan(log.samples[1].scores["exact_match"].value)
    assert (log.results.scores[0].metrics["mean"].value, log.results.scores[0].unscored_samples) == (1, 1)
    assert decide(from_inspect_log(log.location), "exact_match") == ("indeterminate", {"check_coverage"})


@pytest.mark.parametrize(("error", "status"), [(KeyError, "evaluator_error"), (JudgeUnavailable, "judge_error")])
def test_an_exception_is_a_scoring_error_and_not_the_agents(error, status):
    async def broken(output):
        raise error("Broken.")

    log = run(CASES[:1], NotEmpty(), broken, fail_on_error=False, retry_on_error=1)
    assert "Broken." in log.samples[0].error.message
    report = from_inspect_log(log)
    trials = report.case_results[0].trials
    assert [(trial.status, outcomes(trial)) for trial in trials] == [
        (status, {"not_empty": "pass", "broken": "error"})
    ] * 2
    again = regrade(report, EvalSuite("Again").add_evaluator(NotEmpty()))
    assert [trial.status for trial in again.case_results[0].trials] == ["skipped", "passed"]


def test_epochs_and_retried_attempts_are_trials():
    failures = [2, 2, 3]

    def fails(state):
        return state.epoch in failures and not failures.remove(state.epoch)

    report = from_inspect_log(run(CASES[:1], ExactMatch(), solver=answer(fails), epochs=3, retry_on_error=2))
    trials = [(t.attempt, t.data["inspect"]["epoch"], t.status) for t in report.case_results[0].trials]
    failed = [(1, 2, "model_error"), (1, 3, "model_error"), (2, 2, "model_error")]
    assert trials == [*failed, (3, 1, "passed"), (3, 2, "passed"), (3, 3, "passed")]
    assert decide(report, "exact_match")[0] == "indeterminate"
    assert decide(report, "exact_match", trial_scope="final_attempt") == ("accept", set())


@task
def shop(prompt_file):
    solve = answer(lambda state: state.sample_id == "two" and "SHOP_DOWN" in os.environ)
    check = as_inspect_scorer(Contains([os.environ["WORD"]]), name="agrees")
    replay = Task(to_inspect_dataset(CASES), solver=solve, scorer=check)
    return bind_dependencies(replay, version="1", files=[prompt_file])


@pytest.mark.parametrize(
    ("prompt", "word", "issue"),
    [("Be kind.", "Yes", None), ("Be brief.", "Yes", "other dependencies"), ("Be kind.", "Y", "evaluator changed")],
)
def test_a_retry_counts_only_under_the_same_dependencies(tmp_path, monkeypatch, prompt, word, issue):
    (tmp_path / "prompt.txt").write_text("Be kind.")
    monkeypatch.setenv("SHOP_DOWN", "1")
    monkeypatch.setenv("WORD", "Yes")
    [failed] = inspect_ai.eval(shop(str(tmp_path / "prompt.txt")), model="mockllm/model", display="none", max_samples=1)
    assert "status is error" in from_inspect_log(failed).evidence_issues[0]
    monkeypatch.delenv("SHOP_DOWN")
    monkeypatch.setenv("WORD", word)
    (tmp_path / "prompt.txt").write_text(prompt)
    report = from_inspect_log(inspect_ai.eval_retry(failed, display="none")[0])
    assert [[trial.status for trial in result.trials] for result in report] == [["passed"], ["model_error", "passed"]]
    assert [issue in found for found in report.evidence_issues] == [True] * bool(issue)
    assert decide(report, "agrees", trial_scope="final_attempt")[0] == ("indeterminate" if issue else "accept")


def test_a_task_with_its_own_samples_and_scorers():
    @scorer([mean()])
    def length():
        async def score(state, target):
            if state.sample_id == 2:
                raise ValueError("Cannot count.")
            return Score(value=len(state.output.completion))

        return score

    samples = [Sample("One?", target="Yes"), Sample("Two?", target=["No", "Never"])]
    own = Task(samples, scorer=[includes(), as_inspect_scorer(ExactMatch()), length()])
    [log] = inspect_ai.eval(own, model=mock("Yes", "Yes"), display="none", fail_on_error=False)
    assert list(map(outcomes, from_inspect_log(log))) == [
        {"includes": "pass", "exact_match": "pass", "length": "skipped"},
        {"includes": "fail", "exact_match": "skipped", "length": "error"},
    ]


def test_a_log_without_all_its_samples_is_not_accepted():
    report = from_inspect_log(run(CASES, NotEmpty(), log_samples=False))
    assert report.evidence_issues == ["The Inspect log holds 0 of its 2 planned samples."]
    assert decide(from_inspect_log(run(CASES, NotEmpty(), limit=1)), "not_empty")[0] == "accept"


def test_unusable_input_is_named(tmp_path):
    (tmp_path / "notes.eval").write_text("Not a log.")
    with pytest.raises(ValueError, match=r"notes\.eval as an Inspect log"):
        from_inspect_log(tmp_path / "notes.eval")
    with pytest.raises(ValueError, match="request was not recorded"):
        to_inspect_dataset([imported(input=None)])
