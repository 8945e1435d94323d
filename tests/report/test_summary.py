import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.graded import grade, imported, tool
from tracegrade import AcceptancePolicy, CheckRequirement, EvalResult, NoToolErrors, SliceRequirement
from tracegrade.acceptance import Gate
from tracegrade.model.runs import ModelCall
from tracegrade.report import Summary, wilson_interval


def judged(case):
    spend = {"provider": "openai", "model": "judge", "input_tokens": 5, "output_tokens": 1, "cost_usd": 0.1}
    return EvalResult("", int(case.case_id, 16) / 11, True, "", {"judge_cost": spend})


CASES = [
    *(imported(number, tool_calls=[tool("refund", error="declined")], case={"tags": ["eu"]}) for number in range(5)),
    imported(5, case={"source_id": "chat"}),
    imported(5, case={"source_id": "chat"}),
    imported(7, tool_calls=None, gaps=["content_not_recorded"], capture_hint="Set X."),
    imported(8, error="Timeout", llm_calls=[ModelCall("openai", "gpt-4o-mini", error="429")], cost_usd=0.0),
    imported(9, llm_calls=[ModelCall("acme", "own", 7, 3)], cost_usd=None, gaps=["unpriced_model"]),
]
REPORT = grade(CASES, NoToolErrors(), judged)


def test_checks_are_counted_over_what_was_measured():
    check = REPORT.summary.checks[1]
    assert (check.name, check.passed, check.failed, check.skipped, check.errors) == ("no_tool_errors", 3, 5, 1, 1)
    assert (check.pass_rate, check.coverage, check.avg_score) == (3 / 8, 0.8, 3 / 8)
    assert check.interval == pytest.approx((0.13684, 0.69426), abs=1e-5)
    assert wilson_interval(3, 8, 0.99) == pytest.approx((0.10082, 0.76252), abs=1e-4)


def test_unknown_cost_is_not_zero_and_judges_are_apart():
    summary = REPORT.summary
    assert (summary.costs.total_cost_usd, summary.costs.recorded_cost_usd) == (None, pytest.approx(8 * 4.5e-05))
    spends = [(spend.model, spend.calls, spend.unpriced_calls, spend.cost_usd) for spend in summary.costs.by_model]
    assert spends == [("gpt-4o-mini", 9, 0, pytest.approx(8 * 4.5e-05)), ("own", 1, 1, None)]
    assert summary.judge_costs.total_cost_usd == pytest.approx(0.9)
    assert grade([imported()], judged).summary.costs.total_cost_usd == 4.5e-05
    assert grade([imported(gaps=["missing_spans"])], judged).summary.costs.total_cost_usd is None


def test_failures_and_gaps_point_to_their_causes():
    summary = REPORT.summary
    commonest, crash = summary.failures
    assert (commonest.problem, commonest.cases) == (("fail", "no_tool_errors", "refund"), 5)
    assert commonest.examples == [(f"{number:032x}", "refund failed: declined") for number in range(3)]
    assert (crash.problem.kind, crash.examples[0].reason) == ("model_error", "Timeout")
    assert (summary.gaps, summary.capture_hints) == ({"content_not_recorded": 1, "unpriced_model": 1}, {"Set X."})


@settings(max_examples=30)
@given(st.permutations(REPORT.case_results), st.integers(1, 5))
def test_any_split_among_workers_gives_the_same_summary_and_decision(results, workers):
    policy = AcceptancePolicy(
        [CheckRequirement("no_tool_errors", critical=True)], [SliceRequirement("eu")], min_source_groups=2
    )
    summary, gate = Summary(), Gate(policy)
    for worker in range(workers):
        share, part = results[worker::workers], Gate(policy)
        for result in share:
            part.add(result)
        summary.merge(pickle.loads(pickle.dumps(Summary.of(share))))
        gate.merge(pickle.loads(pickle.dumps(part)))
    assert summary == REPORT.summary
    assert gate.finish() == policy.evaluate(REPORT)
