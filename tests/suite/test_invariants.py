"""The rule, from a run to a decision: what was not recorded is never a pass, a failure, $0 or an accept."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import tracegrade as tg
from tests.support.graded import grade, imported, tool
from tracegrade.importing.usage import total_usage
from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.pricing import PriceList

PRICES = PriceList()
CHECKS = [
    *(tg.NotEmpty(), tg.ExactMatch(), tg.NoLeaks(), tg.NoToolErrors(), tg.NoToolLoops(1)),
    *(tg.RequiredTools("a"), tg.ForbiddenTools("b"), tg.ToolCallAccuracy()),
    tg.ToolCallAccuracy(True, 0.5, penalize_unexpected=True).named("in_order"),
    *(tg.MaxToolCalls(1), tg.MaxTokens(1500), tg.MaxCost(0.0002), tg.MaxLatency(500)),
]
EXPECTED = {"expected_output": "Yes", "expected_tool_calls": ["a", "a"]}

uses = st.builds(tool, st.sampled_from("ab"), st.sampled_from([{"n": 1}, {"n": 2}]), succeeded=st.booleans())
calls = st.builds(ModelCall, st.just("openai"), st.just("gpt-4o-mini"), st.integers(1, 1200), st.integers(1, 99))
whole_runs = st.fixed_dictionaries(
    {
        "input": st.sampled_from(["Hello", "I am bob@example.com"]),
        "output": st.sampled_from(["Yes", " ", "Mailed bob@example.com"]),
        "latency_ms": st.sampled_from([100.0, 900.0]),
        "tool_calls": st.lists(uses, max_size=3),
        "llm_calls": st.lists(calls, min_size=1, max_size=3),
    }
)


def first_without(key, **lost):
    return lambda run: {key: run[key] and [replace(run[key][0], **lost), *run[key][1:]]}


LOSSES = {
    **{key: lambda _, key=key: {key: None} for key in ("input", "output", "latency_ms", "tool_calls")},
    "arguments": first_without("tool_calls", arguments=None),
    "tool status": first_without("tool_calls", succeeded=None),
    "usage": first_without("llm_calls", input_tokens=None, output_tokens=None),
    "model": first_without("llm_calls", model=None),
    "tool span": lambda run: {"tool_calls": run["tool_calls"] and run["tool_calls"][1:], "gaps": ["missing_spans"]},
    "model span": lambda run: {"llm_calls": run["llm_calls"][1:], "gaps": ["missing_spans"]},
}


def report_of(fields):
    llm_calls = [replace(call, cost_usd=None) for call in fields["llm_calls"]]
    run = AgentRun("", "", llm_calls=llm_calls, gaps=list(fields.get("gaps", ())))
    PRICES.price_run(run)
    priced = {"llm_calls": llm_calls, "usage": total_usage(llm_calls), "cost_usd": run.cost_usd}
    case = imported(case=EXPECTED, **fields | priced)
    case.metadata["expected_tool_arguments"] = [{"n": 1}, None]
    return tg.EvalReport.from_dict(json.loads(grade([case], *CHECKS).to_json()))


@settings(max_examples=300)
@given(whole_runs, st.lists(st.sampled_from(sorted(LOSSES)), min_size=1, max_size=3))
def test_losing_evidence_keeps_each_verdict_decision_and_cost_or_makes_it_unknown(run, losses):
    whole = report_of(run)
    for loss in losses:
        run = run | LOSSES[loss](run)
    partial = report_of(run)
    for before, after in zip(whole.case_results[0].results, partial.case_results[0].results, strict=True):
        assert after.outcome in (before.outcome, "skipped"), before.name
        policy = tg.AcceptancePolicy([tg.CheckRequirement(before.name, min_coverage=0)])
        expected = policy.evaluate(whole).decision if after.measured else "indeterminate"
        assert policy.evaluate(partial).decision == expected
    assert partial.costs.total_cost_usd in (whole.costs.total_cost_usd, None)


class Scripted(tg.Evaluator):
    name = "scripted"

    def evaluate(self, case, output):
        if output == "judge":
            raise tg.JudgeUnavailable
        return self._skipped("Unknown.") if output == "skip" else self._result({"pass": 1, "fail": 0}[output])


def live(events, **options):
    script = iter(events)

    def target(_):
        if (event := next(script)) == "interrupt":
            raise KeyboardInterrupt
        return None if event == "no text" else event

    suite = tg.EvalSuite("Live").add_cases([tg.EvalCase("a"), tg.EvalCase("b")]).add_evaluators(Scripted())
    return suite, suite.run(target, runs=len(events) // 2, verbose=False, **options)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(["fail", "skip", "judge", "crash", "no text", "interrupt"]), max_size=2), st.randoms())
def test_only_a_live_run_that_passed_throughout_is_accepted_saved_regraded_or_compared(mishaps, random):
    events = random.sample([*mishaps, *["pass"] * (4 - len(mishaps))], 4)
    suite, report = live(events, judge_retry=tg.JudgeRetry(2, 0))
    policy = tg.AcceptancePolicy.requiring(["scripted"])
    for each in (report, tg.EvalReport.from_dict(report.to_dict()), tg.regrade(report, suite)):
        decision = policy.evaluate(each).decision
        assert (decision == "accept") == (each.passed == 2) == (not mishaps)
        assert "fail" in mishaps or (decision != "reject" and each.failed == 0)
    if mishaps and "fail" not in mishaps:
        assert tg.compare(live(["pass"] * 4)[1], report, max_drop=0.4).decision == "indeterminate"


def test_a_comparison_notices_that_the_failed_run_was_taken_out():
    baseline, candidate = live(["pass"] * 4)[1], live(["pass", "pass", "fail", "pass"])[1]
    del candidate.case_results[1].trials[0]
    assert "inconsistent_trial_evidence" in [finding.code for finding in tg.compare(baseline, candidate).findings]


def test_a_judge_called_directly_skips_an_unrecorded_answer():
    assert tg.Relevance(model="openai/gpt-4o-mini").evaluate(imported(output=None), "").outcome == "skipped"


class Client(tg.ModelAdapter):
    def __init__(self, **settings):
        self.settings = settings

    def __call__(self, input):
        self.record_call(ModelCall(error="Refused: https://models.example/v1?key=hunter2hunter2"))
        raise ConnectionError("Server=db;Password=hunter2hunter2;")


@pytest.mark.parametrize("name", ["key", "keys", "openai_key", "apiKey", "bearer", "jwt", "db_pwd", "passphrase"])
def test_no_credential_of_a_target_reaches_the_report(name):
    settings = {name: "hunter2hunter2"}
    target = tg.declare_target(Client(**settings), version="1", configuration=settings, dependencies={})
    suite = tg.EvalSuite("Keys").add_case(tg.EvalCase("a")).add_evaluators(tg.NotEmpty())
    assert "hunter2" not in suite.run(target, verbose=False).to_json()


def test_a_setting_named_like_a_key_still_changes_the_fingerprint():
    assert len({str(tg.evaluators.fingerprint(Client(required_keys=[key]))) for key in "ab"}) == 2
