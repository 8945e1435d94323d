import asyncio
import itertools
import json
import os
import signal
import sys
import threading
import time
from collections import Counter

import pytest

import tracegrade
from tests.support.model_server import ModelServer
from tracegrade import (
    AcceptancePolicy,
    AgentStep,
    AgentTracer,
    CheckRequirement,
    EvalCase,
    EvalReport,
    EvalSuite,
    Evaluator,
    ExactMatch,
    JudgeRetry,
    JudgeUnavailable,
    LiteLLMAdapter,
    MaxCost,
    MaxTokens,
    ModelAdapter,
    NoToolErrors,
    OTelTracer,
    RequiredTools,
    ToolCall,
)
from tracegrade.model.runs import ModelCall


@pytest.fixture(params=["run", "run_async", "run_async in threads", "run_async of a lambda"])
def run(request):
    """Runs a suite against a plain function in each way there is, and gives the report as a reader would load it."""

    def run(suite, fn, lanes=1, **options):
        async def coroutine(text):
            return await asyncio.to_thread(fn, text)

        if request.param == "run":
            report = suite.run(fn, workers=lanes, verbose=False, **options)
        else:
            target = {"run_async": coroutine, "run_async in threads": fn}.get(request.param, lambda x: coroutine(x))
            report = asyncio.run(suite.run_async(target, concurrency=lanes, verbose=False, **options))
        return EvalReport.from_dict(json.loads(report.to_json()))

    return run


def echo_suite(texts, *evaluators):
    return EvalSuite("live").add_cases(EvalCase(text, text) for text in texts).add_evaluators(ExactMatch(), *evaluators)


def statuses(report):
    return [result.status for result in report.case_results]


def decision(report, check="exact_match", **policy):
    return AcceptancePolicy([CheckRequirement(check)], **policy).evaluate(report).decision


def outcomes(result):
    return {entry.evaluator: entry.outcome for entry in result.results}


def test_cases_run_side_by_side_and_keep_their_order(run):
    together = threading.Barrier(4, timeout=10)

    def target(text):
        together.wait()
        time.sleep(0.01 * (4 - int(text)))
        return text

    report = run(echo_suite("0123"), target, lanes=4)
    assert [result.actual_output for result in report.case_results] == list("0123")
    assert report.case_results[0].latency_ms >= 40
    assert (decision(report), report.case_results[0].trials[0].origin) == ("accept", "execution")


def test_a_targets_failure_is_that_cases_model_error(run, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")
    behaviours = {
        "raise": lambda: {}["hunter2hunter2"],
        "exit": sys.exit,
        "number": lambda: 42,
        "hang": lambda: time.sleep(0.5),
        "ok": lambda: "ok",
    }
    report = run(echo_suite(behaviours), lambda text: behaviours[text](), timeout_s=0.2)
    assert [result.model_error for result in report.case_results] == [
        "KeyError: '[REDACTED]'",
        "SystemExit",
        "TypeError: The target returned int, not text.",
        "TimeoutError: The target timed out after 0.2 s.",
        None,
    ]
    assert (report.passed, report.failed, decision(report)) == (1, 0, "indeterminate")


def test_a_coroutine_that_times_out_is_cancelled():
    cancelled = []

    async def target(text):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.append(text)

    async def main():
        report = await echo_suite("ab").run_async(target, timeout_s=0.01, verbose=False)
        return statuses(report), sorted(cancelled)

    assert asyncio.run(main()) == (["model_error"] * 2, ["a", "b"])


def test_every_run_is_a_trial_and_flaky_cases_are_counted(run):
    answers = {"a": itertools.repeat("a"), "b": iter("bxb")}
    report = run(echo_suite("ab"), lambda text: next(answers[text]), runs=3)
    assert [[trial.output for trial in result.trials] for result in report.case_results] == [list("aaa"), list("bxb")]
    assert (statuses(report), report.summary.flaky) == (["passed", "failed_quality"], 1)


class Judge(Evaluator):
    def __init__(self, name, outages=()):
        super().__init__()
        self.name, self.outages, self.calls = name, Counter(outages), Counter()

    def evaluate(self, case, output):
        self.calls[output] += 1
        if self.calls[output] <= self.outages[output]:
            raise JudgeUnavailable("rate limited")
        return self._result(1, judge_cost={"model": self.name, "cost_usd": 1.0})


def test_a_retry_asks_only_the_judge_that_failed(run):
    shaky, steady, calls = Judge("shaky", "b" + "c" * 9), Judge("steady"), []
    suite = echo_suite("abc", shaky, steady)
    report = run(suite, lambda text: calls.append(text) or text, runs=2, judge_retry=JudgeRetry(3, base_backoff=0))
    assert (calls, steady.calls, shaky.calls) == (list("aabbcc"), Counter(calls), {"a": 2, "b": 3, "c": 6})
    assert statuses(report) == ["passed", "passed", "judge_error"]
    assert [result.retry_attempts for result in report.case_results] == [0, 1, 2]
    assert [(trial.attempt, trial.run_index, trial.status) for trial in report.case_results[1].trials] == [
        (1, 1, "judge_error"),
        (1, 2, "passed"),
        (2, 1, "passed"),
        (2, 2, "passed"),
    ]
    assert report.summary.judge_costs.recorded_cost_usd == 6 + 4


def test_a_policy_on_final_attempts_accepts_a_recovered_judge(run):
    report = run(echo_suite("a", Judge("judge", "a")), str, judge_retry=JudgeRetry(base_backoff=0))
    assert (decision(report, "judge"), decision(report, "judge", trial_scope="final_attempt")) == (
        "indeterminate",
        "accept",
    )


def test_backoff_grows_to_its_cap():
    assert list(JudgeRetry(5, base_backoff=1, jitter=0, max_backoff=5).waits()) == [1, 2, 4, 5]


@pytest.mark.parametrize("lanes", [1, 2])
def test_ctrl_c_keeps_what_finished_and_cannot_be_accepted(run, lanes):
    handler, started = signal.getsignal(signal.SIGINT), []

    def target(text):
        started.append(text)
        if text == "c":
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)
        if text in "cdef":
            time.sleep(0.3)
        return text

    report = run(echo_suite("abcdef"), target, lanes)
    assert statuses(report) == ["passed"] * 2 + ["skipped"] * 4
    lenient = AcceptancePolicy([CheckRequirement("exact_match", min_coverage=0.1)], max_error_rate=1)
    assert [finding.code for finding in lenient.evaluate(report).findings] == ["report_evidence"]
    assert signal.getsignal(signal.SIGINT) is handler
    assert "e" not in started


def test_a_keyboard_interrupt_in_the_target_stops_the_run(run):
    def target(text):
        if text == "b":
            raise KeyboardInterrupt
        return text

    report = run(echo_suite("abc"), target, timeout_s=10)
    assert (statuses(report), decision(report)) == (["passed", "skipped", "skipped"], "indeterminate")


def test_cancelling_run_async_goes_through():
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(echo_suite("a").run_async(lambda text: asyncio.sleep(60), verbose=False), 0.05))


class SharedTracer(AgentTracer):
    def __init__(self):
        self.steps = []

    def instrument(self, fn):
        return fn

    def reset(self):
        self.steps.clear()

    def get_trace(self):
        return self.steps

    def note(self, name):
        self.steps.append(AgentStep(tool_calls=[ToolCall(name)]))
        return name


def tool_names(report):
    return [each.agent_trace and [step.tool_calls[0].name for step in each.agent_trace] for each in report.case_results]


def test_a_tracer_with_shared_state_takes_one_worker(run):
    tracer = SharedTracer()
    assert tool_names(run(echo_suite("ab"), tracer.note, tracer=tracer)) == [["a"], ["b"]]
    with pytest.raises(ValueError, match=r"(workers|concurrency)=2 would mix them"):
        run(echo_suite("ab"), tracer.note, lanes=2, tracer=tracer)


def test_a_call_that_timed_out_does_not_leak_into_a_shared_tracers_next_trace():
    tracer, next_began, written = SharedTracer(), threading.Event(), threading.Event()

    def target(text):
        if text == "a":
            next_began.wait(5)
            tracer.note("late")
            written.set()
        next_began.set()
        written.wait(5)
        return tracer.note(text)

    report = echo_suite("ab").run(target, tracer=tracer, timeout_s=0.2, verbose=False)
    assert (statuses(report), tool_names(report)) == (["model_error", "passed"], [None, None])


@pytest.mark.parametrize(("traced", "outcome"), [(False, "skipped"), (True, "fail")])
def test_what_a_case_holds_of_an_earlier_run_is_not_graded(run, traced, outcome):
    record = {"trace_id": "t", "span_id": "s", "tool_calls": [{"name": "old"}], "cost_usd": 0.1, "error": "old"}
    steps = [AgentStep(tool_calls=[ToolCall("old")])]
    case = EvalCase("a", "a", "old page", agent_trace=steps, metadata={"_run": record, "_output": "old", "mine": 1})
    suite = EvalSuite("live").add_cases([case]).add_evaluators(RequiredTools(["old"]), MaxCost(1))
    [result] = run(suite, str, tracer=OTelTracer() if traced else None).case_results
    assert (outcomes(result), result.model_error) == ({"required_tools": outcome, "max_cost": "skipped"}, None)
    seen = result.trials[0].evaluation_case
    assert "old" not in repr(seen)
    assert (seen.metadata["mine"], result.trials[0].case) == (1, case)


class Fixed(ModelAdapter):
    def __call__(self, input):
        self.record_call(ModelCall("openai", "ours", input_tokens=100, output_tokens=10))
        return input


def test_cost_token_and_tool_checks_see_the_live_run_and_count_each_call_once(run):
    tracer = OTelTracer()

    def target(text):
        with tracer.model_call("ours", provider="openai") as call:
            call.set_usage(input_tokens=100, output_tokens=10)
            Fixed()(text)
        tracer.retrieval(lambda query: ["A page."])(text)
        with pytest.raises(ZeroDivisionError), tracer.tool("divide"):
            raise ZeroDivisionError
        return Fixed()(text)

    prices = {"ours": {"input_cost_per_token": 0.001, "output_cost_per_token": 0.01}}
    suite = echo_suite("a", MaxCost(0.5), MaxTokens(219), NoToolErrors())
    report = run(suite, target, tracer=tracer, prices=prices)
    [result] = report.case_results
    assert outcomes(result) == {
        "exact_match": "pass",
        "max_cost": "pass",
        "max_tokens": "fail",
        "no_tool_errors": "fail",
    }
    assert report.summary.costs.total_cost_usd == pytest.approx(0.4)
    assert result.trials[0].evaluation_case.context == ["A page."]
    assert list(report.tracegrade["pricing"]["rates"]) == ["ours"]


def test_an_empty_answer_is_graded_as_one(run):
    assert statuses(run(echo_suite("a"), lambda text: "", tracer=OTelTracer())) == ["failed_quality"]


def test_a_litellm_adapter_is_priced_without_a_tracer_and_its_key_stays_out():
    with ModelServer(["a"]) as server:
        adapter = LiteLLMAdapter("openai/gpt-4o-mini", api_base=server.openai_url, api_key="hunter2hunter2")
        report = echo_suite("a", RequiredTools(["x"])).run(adapter, verbose=False)
    assert outcomes(report.case_results[0]) == {"exact_match": "pass", "required_tools": "skipped"}
    assert report.summary.costs.total_cost_usd == pytest.approx((100 * 0.15 + 20 * 0.6) / 1e6)
    assert "gpt-4o-mini" in json.dumps(report.tracegrade["target"])
    assert "hunter2" not in report.to_json()


def test_a_replayed_output_follows_its_case_not_its_prompt():
    class Saved(tracegrade.CaseImporter):
        def load(self):
            return [EvalCase("same", text, metadata={"_output": text}, case_id=f"id{text}") for text in ("", "b", "c")]

    cases = Saved().load()
    with pytest.warns(DeprecationWarning):
        target = Saved().as_model_fn(cases)
    suite = EvalSuite("replay").add_cases([*reversed(cases), EvalCase("other")]).add_evaluators(ExactMatch())
    report = suite.run(target, workers=3, runs=2, verbose=False)
    assert [result.actual_output for result in report.case_results[:3]] == ["c", "b", ""]
    assert report.case_results[3].status == "model_error"


async def coroutine_target(text):
    return text


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (str, {"workers": 0}, "workers"),
        (str, {"runs": 1.5}, "runs"),
        (str, {"timeout_s": 0}, "timeout_s"),
        ("text", {}, "must be a function"),
        (coroutine_target, {}, "run_async"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(fn, options, message):
    with pytest.raises(ValueError, match=message):
        echo_suite("a").run(fn, **options)
