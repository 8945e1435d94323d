from datetime import datetime
from math import ceil

from hypothesis import given
from hypothesis import strategies as st

from tests.support.graded import imported, tool
from tracegrade import EvalCase
from tracegrade.model.runs import ModelCall
from tracegrade.views.html import selection
from tracegrade.views.html.breakdown import Latencies, Periods
from tracegrade.views.html.runs import differences, timeline


def test_failures_displace_passes_and_a_rare_one_is_kept():
    chosen = selection.Selection(len)
    for rank, kind, number in [(4, "pass", 5000), (1, "common", 5000), (1, "rare", 1), (4, "pass", 5000)]:
        for _ in range(number):
            chosen.offer(rank, kind, lambda kind=kind: kind)
    assert chosen.kept() == ["common", "rare", *["common"] * (selection.MAX_CASES - 2)]


def test_no_pass_is_kept_while_a_failure_is_left_out(monkeypatch):
    monkeypatch.setattr(selection, "MAX_CHARACTERS", 25)
    chosen = selection.Selection(len)
    for rank, item in [(1, "f" * 10), (1, "f" * 10), (1, "f" * 10), (4, "p")]:
        chosen.offer(rank, None, lambda item=item: item)
    assert chosen.kept() == ["f" * 10] * 2


@given(st.lists(st.datetimes(datetime(1970, 1, 2)), min_size=1))
def test_periods_stay_few_and_count_every_run(starts):
    periods = Periods()
    for start in starts:
        periods.add(imported(started_at=start.isoformat(timespec="milliseconds") + "Z").run, "passed")
    assert len(periods.series()) <= 40
    assert sum(tally.passed for _, tally in periods.series()) == len(starts)


@given(st.lists(st.integers(0, 999), min_size=1), st.sampled_from([0.5, 0.95, 1]))
def test_latency_quantiles_are_by_nearest_rank(values, share):
    latencies = Latencies()
    for value in values:
        latencies.add(value)
    assert latencies.quantile(share) == sorted(values)[ceil(share * len(values)) - 1]
    assert sum(runs for _, runs in latencies.histogram()) == len(values)


@given(st.text(), st.text())
def test_a_difference_loses_no_text(expected, actual):
    [found] = differences(EvalCase("", expected), actual, None)
    assert ["".join(text for text, _ in side) for side in (found.expected, found.actual)] == [expected, actual]


def test_an_untimed_tool_follows_the_turn_that_asked_for_it():
    calls = [
        ModelCall(model="first", start_ms=0, latency_ms=200),
        ModelCall(model="last", start_ms=400, latency_ms=400),
    ]
    events = timeline(imported(llm_calls=calls).run, [tool("lookup")])
    assert [event.bar for event in events] == [(0, 0.25), None, (0.5, 0.5)]
