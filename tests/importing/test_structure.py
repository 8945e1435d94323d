"""Traces as production leaves them."""

import pytest
from msgspec.structs import replace

from tests.support.spans import agent, asks, chat, only_run, order_run, result, span, span_id, text, tool, write_traces
from tracegrade import OTLPImporter
from tracegrade.importing import ImportSettings, runs_of


def test_a_parent_that_was_never_exported_is_normal():
    root, *rest = order_run()
    assert only_run([replace(root, parent_id=span_id(99)), *rest]) == only_run(order_run())


def test_a_missing_root_is_one_run_with_a_gap():
    run = only_run(order_run()[1:])
    assert (run.output, run.gaps, run.latency_ms, len(run.tool_calls)) == (
        "It ships today.",
        ["missing_spans"],
        None,
        1,
    )


def test_a_lone_call_whose_parent_is_missing_has_a_gap():
    run = only_run([chat(2, 1, "Hi", "Hello")])
    assert (run.output, run.gaps) == ("Hello", ["missing_spans"])


def test_a_missing_middle_span_is_one_run_with_a_gap():
    run = only_run(
        [*order_run(), agent(6, 5, "Count", "Three", at=(31, 34)), chat(7, 6, "Count", "Three", at=(32, 33))]
    )
    assert (run.output, run.gaps, len(run.llm_calls)) == ("It ships today.", ["missing_spans"], 3)


def test_a_missing_model_call_shows_in_the_next_prompt():
    root, _, _, last = order_run()
    run = only_run([root, last])
    assert "missing_spans" in run.gaps
    assert [(use.name, use.result) for use in run.tool_calls] == [("find_order", {"ships": "today"})]


@pytest.mark.parametrize("parent", [1, 4])
def test_a_parent_cycle(parent):
    root, *rest = order_run()
    run = only_run([replace(root, parent_id=span_id(parent)), *rest])
    assert (run.output, run.gaps, len(run.llm_calls)) == ("It ships today.", ["missing_spans"], 2)


@pytest.mark.parametrize("link", [span, agent, chat])
def test_a_chain_5000_deep(link):
    chain = [link(n, n - 1, at=(n, 20_000 - n)) for n in range(1, 5001)]
    run = only_run([*chain, chat(5001, 5000, "Hi", "Hello", at=(6000, 7000))])
    assert (run.output, len(run.llm_calls)) == ("Hello", 1)


def test_a_trace_of_100000_spans():
    records = [agent(1, 0, "Go", "Done", at=(0, 10**7))]
    for n in range(2, 100_001, 2):
        records += [chat(n, 1, "Go", asks((f"c{n}", "step", {"n": n}))), tool(n + 1, 1, "step", call_id=f"c{n}")]
    run = only_run(records)
    assert (len(run.llm_calls), len(run.tool_calls), run.tool_calls[-1].arguments) == (50_000, 50_000, {"n": 100_000})


def job(second_question):
    return [
        span(1, name="nightly", at=(0, 999)),
        agent(2, 1, "First question?", "The first answer.", at=(10, 40)),
        chat(3, 2, "First question?", "The first answer."),
        agent(5, 1, second_question, "The second answer.", at=(50, 70)),
        chat(6, 5, second_question, "The second answer."),
    ]


def test_independent_agents_under_one_span_are_a_run_each():
    runs = runs_of(job("Second question?"))
    assert [(run.span_id, run.input, run.latency_ms, run.gaps) for run in runs] == [
        (span_id(2), "First question?", 30, []),
        (span_id(5), "Second question?", 20, []),
    ]


def test_an_agent_that_is_given_anothers_answer_is_part_of_its_run():
    run = only_run(job("Polish this: The first answer."))
    assert (run.input, run.output, run.span_id) == ("First question?", "The second answer.", span_id(1))


def test_run_span_overrules_the_guess():
    assert only_run(job("Second question?"), run_span="nightly").output == "The second answer."
    items = [
        span(1),
        span(2, 1, name="item 1"),
        chat(3, 2, "A?", "a"),
        span(4, 1, name="item 2"),
        chat(5, 4, "B?", "b"),
    ]
    assert len(runs_of(items)) == 1
    assert [run.output for run in runs_of(items, ImportSettings(run_span="item *"))] == ["a", "b"]


def test_a_sub_agents_answer_is_not_the_runs():
    records = [
        span(1, at=(0, 99)),
        chat(2, 1, "Ask", asks(("c", "expert", {}))),
        tool(3, 1, "expert", {}, "Inner", call_id="c", at=(30, 60)),
        chat(4, 3, "Question", "Inner"),
    ]
    run = only_run(records)
    assert (run.output, run.gaps) == (None, ["unfinished"])


def test_a_span_that_never_ended_is_unfinished():
    run = only_run([replace(agent(1, 0, "Hi"), end_ns=0)])
    assert (run.latency_ms, run.gaps) == (None, ["unfinished"])


def test_a_handled_model_error_is_no_failed_run():
    refused = chat(2, 1, "Hi", tokens=None, error="overloaded")
    assert only_run([agent(1, 0, "Hi", "Please try later."), refused]).error is None
    assert only_run([agent(1, 0, "Hi"), refused]).error == "overloaded"


def test_ignored_spans_and_all_below_them_are_left_out():
    judge = [span(5, 1, {"tracegrade.ignore": True}), chat(6, 5, "Judge this", "Pass")]
    assert only_run(order_run() + judge) == only_run(order_run())


def loop(number, question, ids=("a", "b"), start=0):
    """A tool loop in which each model call is a trace."""
    first, second = asks((ids[0], "find", {"n": number}), saying="One moment."), asks((ids[1], "track", {"n": number}))
    turn = [text("user", question), first, result(ids[0], "found"), second, result(ids[1], "tracked")]
    steps = [(turn[:1], first), (turn[:3], second), (turn, f"Answer {number}")]
    return [
        [chat(1, 0, *step, trace=f"{number:030x}{n:02x}", at=(start + 100 * n, start + 100 * n + 50))]
        for n, step in enumerate(steps)
    ]


def imported(tmp_path, traces):
    return list(OTLPImporter(write_traces(tmp_path / "traces.jsonl", *traces)).runs())


def test_a_loop_with_no_parent_span_is_joined(tmp_path):
    spanned = [tool(1, 0, "find", {"n": 1}, call_id="a", error="down", trace="f" * 32, at=(60, 70))]
    [run] = imported(tmp_path, [*reversed(loop(1, "Where?")), spanned])
    assert (run.input, run.output, run.latency_ms, len(run.llm_calls)) == ("Where?", "Answer 1", 250, 3)
    assert [(use.name, use.error, use.result) for use in run.tool_calls] == [
        ("find", "down", None),
        ("track", None, "tracked"),
    ]
    assert run.cost_usd > 0


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)], ids=["reused ids", "no ids"])
def test_interleaved_loops_do_not_mix(tmp_path, ids):
    runs = imported(tmp_path, loop(1, "First?", ids) + loop(2, "Second?", ids, start=10))
    assert [(run.input, run.output, len(run.llm_calls)) for run in runs] == [
        ("First?", "Answer 1", 3),
        ("Second?", "Answer 2", 3),
    ]


def test_a_loop_whose_requests_hold_only_the_new_results_is_joined(tmp_path):
    pieces = loop(1, "Where?")
    for [call], call_id in zip(pieces[1:], "ab", strict=True):
        call.attributes["gen_ai.input.messages"] = [result(call_id, "ok")]
    [run] = imported(tmp_path, pieces)
    assert (run.input, run.output, [use.result for use in run.tool_calls]) == ("Where?", "Answer 1", ["ok", "ok"])


def test_a_piece_that_cannot_be_joined_is_unfinished(tmp_path):
    [run] = imported(tmp_path, loop(1, "Where?")[:1])
    assert (run.output, run.gaps, run.cost_usd) == (None, ["unfinished"], None)


def test_a_last_piece_alone_says_that_spans_are_missing(tmp_path):
    [run] = imported(tmp_path, loop(1, "Where?")[2:])
    assert "missing_spans" in run.gaps
    assert run.cost_usd is None
