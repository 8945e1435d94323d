import random

import pytest

from tests.support.graded import grade, grade_golden, imported
from tracegrade import EvalCase, EvalReport, NotEmpty, compare
from tracegrade.acceptance.comparison import ComparedCases
from tracegrade.acceptance.comparison.rises import Amounts, rise_between
from tracegrade.model.errors import InputError
from tracegrade.sinks import filled


def traffic(costs, start=0, latency=800.0, source=lambda at: None):
    cases = [
        imported(start + at + 1, cost_usd=cost, latency_ms=latency, case={"source_id": source(at)})
        for at, cost in enumerate(costs)
    ]
    return grade(cases, NotEmpty())


def costs(size, mean, seed=0):
    draw = random.Random(seed)
    return [mean * draw.lognormvariate(0, 0.3) for _ in range(size)]


@pytest.mark.parametrize(
    ("mean", "decision", "codes"),
    [(1, "accept", []), (1.2, "indeterminate", ["inconclusive"]), (5.5, "reject", ["cost_rose"])],
)
def test_a_rise_in_cost_is_judged_three_ways(mean, decision, codes):
    found = compare(traffic(costs(200, 1)), traffic(costs(200, mean, 1), 1000), max_cost_rise=0.2)
    assert (found.decision, found.cost.decision, [each.code for each in found.findings]) == (decision, decision, codes)
    assert found.cost.interval[0] < mean - 1 < found.cost.interval[1]


def test_without_a_margin_a_rise_is_shown_and_not_judged():
    found = compare(traffic([1.0] * 200), traffic([5.5] * 200, 1000, latency=1600.0))
    assert (found.decision, found.cost.decision, found.latency.decision) == ("accept", None, None)
    assert (found.cost.change, found.latency.change) == (4.5, 1)
    assert found.to_dict()["cost"]["change"] == 4.5


def test_a_rise_in_latency_rejects():
    found = compare(traffic([1.0] * 200), traffic([1.0] * 200, 1000, latency=1600.0), max_latency_rise=0.5)
    assert [(each.code, each.scope) for each in found.findings] == [("latency_rose", "latency")]
    assert "from 800 ms to 1.6 s" in found.findings[0].message


def test_pairs_settle_what_two_samples_cannot():
    cases, dear = [EvalCase(f"q{at}", case_id=f"c{at}") for at in range(30)], [cost**5 for cost in costs(30, 1)]

    def golden(factor):
        runs = [imported(at + 1, input=f"q{at}", cost_usd=factor * cost).run for at, cost in enumerate(dear)]
        return EvalReport("golden", grade_golden(cases, runs, NotEmpty())[0])

    assert compare(golden(1), golden(1.3), max_cost_rise=0.2).cost.decision == "reject"
    later = traffic([1.3 * cost for cost in dear], 1000)
    assert compare(traffic(dear), later, max_cost_rise=0.2).cost.decision == "indeterminate"


def test_one_dear_conversation_is_no_rise():
    new = traffic([9.0] * 40 + [1.0] * 160, 1000, source=lambda at: "one" if at < 40 else None)
    assert compare(traffic([1.0] * 200), new, max_cost_rise=0.2).cost.decision == "indeterminate"


def test_unpriced_runs_never_accept_but_cannot_hide_a_rise():
    old = traffic([1.0] * 200)
    found = compare(old, traffic([None] * 20 + [1.0] * 180, 1000), max_cost_rise=0.2)
    assert (found.decision, found.findings[0].code) == ("indeterminate", "not_measured")
    assert compare(old, traffic([None] * 20 + [2.0] * 180, 1000), max_cost_rise=0.2).decision == "reject"
    assert compare(old, traffic([None] * 200, 1000), max_cost_rise=0.2).cost.decision == "indeterminate"


def test_a_free_baseline():
    free = traffic([0.0] * 200)
    assert compare(free, free, max_cost_rise=0).decision == "accept"
    assert compare(free, traffic([1.0] * 200, 1000), max_cost_rise=0.2).decision == "reject"


@pytest.mark.parametrize("margin", [-0.1, float("nan"), float("inf")])
def test_a_margin_must_be_a_rise(margin):
    with pytest.raises(InputError, match="max_cost_rise must be 0 or more"):
        compare(traffic([1.0]), traffic([1.0]), max_cost_rise=margin)


@pytest.mark.parametrize(("old_size", "new_size"), [(8, 8), (100, 20), (20, 100)])
def test_at_the_margin_each_error_is_rare(old_size, new_size):
    draw = random.Random(1)

    def side(size, mean):
        amounts = Amounts()
        for _ in range(size):
            amounts.add(object(), mean * draw.lognormvariate(0, 0.8))
        return amounts

    decisions = [
        rise_between(side(old_size, 1), side(new_size, 1.2), 0.2, decidable=True).decision for _ in range(1000)
    ]
    assert decisions.count("accept") <= 60
    assert decisions.count("reject") <= 60


def test_a_sink_gives_the_comparison_that_a_report_does():
    old = traffic(costs(50, 1))
    new = grade([imported(at + 1, output="" if at < 9 else "yes") for at in range(60)], NotEmpty())
    with filled([cases := ComparedCases()], new) as spool:
        assert compare(old, cases.finish(spool.rows(cases), new.header, new.summary)) == compare(old, new)
