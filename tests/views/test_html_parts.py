from hypothesis import given
from hypothesis import strategies as st

from tests.support.graded import imported, tool
from tracegrade import EvalResult
from tracegrade.model.runs import ModelCall
from tracegrade.views.html import report
from tracegrade.views.html.shown_run import ShownRun, differences, timeline, with_evidence


def test_failures_displace_passes_and_a_rare_one_is_kept():
    chosen = report.Shortlist()
    for rank, kind, number in [(4, "pass", 5000), (1, "common", 5000), (1, "rare", 1), (4, "pass", 5000)]:
        for _ in range(number):
            chosen.offer(rank, kind, 1, kind)
    assert chosen.kept() == ["common", "rare", *["common"] * (report.MAX_IN_FULL - 2)]


def test_no_pass_is_kept_while_a_failure_is_left_out(monkeypatch):
    monkeypatch.setattr(report, "MAX_BYTES_IN_FULL", 25)
    chosen = report.Shortlist()
    for rank, item in [(1, "f" * 10), (1, "f" * 10), (1, "f" * 10), (4, "p")]:
        chosen.offer(rank, None, len(item), item)
    assert chosen.kept() == ["f" * 10] * 2


@given(st.text(), st.text(), st.sampled_from(["", "word " * 1_300]))
def test_a_difference_loses_no_text(expected, actual, start):
    texts = [start + expected, start + actual]
    [found] = differences(ShownRun("failed", [], "", texts[1], None, expected_output=texts[0]))
    assert ["".join(text for text, _ in side) for side in (found.expected, found.actual)] == texts


def test_evidence_is_marked_across_line_breaks():
    fault = EvalResult("check", 0, False, metadata={"evidence": "refund (5) was made..."})
    marked = [("A ", False), ("refund\n(5) was made", True), (" today", False)]
    assert with_evidence("A refund\n(5) was made today", [fault]) == marked


def test_an_untimed_tool_follows_the_turn_that_asked_for_it():
    calls = [ModelCall(start_ms=0, latency_ms=200), ModelCall(start_ms=400, latency_ms=400)]
    [stretch] = timeline(
        ShownRun("passed", [], "", "", None, run=imported(llm_calls=calls, tool_calls=[tool("a")]).run)
    )
    assert [timed.bar for timed in stretch.calls] == [(0, 0.25), None, (0.5, 0.5)]
