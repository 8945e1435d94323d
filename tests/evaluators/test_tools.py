import pytest

from tests.support.graded import imported, tool
from tracegrade import (
    AgentStep,
    EvalCase,
    ForbiddenTools,
    MaxCost,
    MaxLatency,
    MaxTokens,
    MaxToolCalls,
    NoToolErrors,
    NoToolLoops,
    RequiredTools,
    ToolCall,
    ToolCallAccuracy,
)
from tracegrade.evaluators import NoBadFeedback
from tracegrade.model.annotations import Annotation
from tracegrade.model.runs import ModelCall, Usage

A, B, UNKNOWN = tool("a"), tool("b"), tool("a", None)


def outcome(evaluator, **run):
    return evaluator.evaluate(imported(**run), "").outcome


@pytest.mark.parametrize(
    ("evaluator", "calls", "whole", "partial"),
    [
        (ForbiddenTools(["a"]), [B, A], "fail", "fail"),
        (ForbiddenTools(["a"]), [B], "pass", "skipped"),
        (RequiredTools(["a", "b"]), [B, A], "pass", "pass"),
        (RequiredTools(["a", "b"]), [B], "fail", "skipped"),
        (NoToolErrors(), [], "pass", "skipped"),
        (NoToolErrors(), [A], "pass", "skipped"),
        (NoToolErrors(), [A, tool("b", succeeded=None)], "skipped", "skipped"),
        (NoToolErrors(), [tool("a", succeeded=None), tool("b", error="")], "fail", "fail"),
        (NoToolLoops(), [A, B, A, B], "pass", "skipped"),
        (NoToolLoops(), [A, B, A, B, A], "fail", "fail"),
        (NoToolLoops(), [tool("a", {"page": n}) for n in range(5)], "pass", "skipped"),
        (NoToolLoops(1), [tool("a", {"x": 1, "y": 2}), tool("a", {"y": 2, "x": 1})], "fail", "fail"),
        (NoToolLoops(), [UNKNOWN] * 3, "skipped", "skipped"),
        (NoToolLoops(), [A, A, UNKNOWN], "skipped", "skipped"),
        (NoToolLoops(), [UNKNOWN, UNKNOWN, B], "pass", "skipped"),
        (MaxToolCalls(1), [A], "pass", "skipped"),
        (MaxToolCalls(1), [A, B], "fail", "fail"),
    ],
)
def test_what_was_seen_can_fail_but_only_a_whole_record_shows_absence(evaluator, calls, whole, partial):
    assert outcome(evaluator, tool_calls=calls) == whole
    assert outcome(evaluator, tool_calls=calls, gaps=["missing_spans"]) == partial
    assert outcome(evaluator, tool_calls=None) == "skipped"


@pytest.mark.parametrize(
    "written",
    [
        "wipe_disk, delete_user",
        ["wipe_disk;delete_user"],
        "wipe_disk delete_user",
        "wipe_disk，delete_user",
        "Delete_User",
        "deleteUser",
        "delete user",
        "delete_user\u00a0",
        "\u200bdelete_user",
        "“delete_user”",
        "delete_user()",
        "delete_*",
    ],
)
@pytest.mark.parametrize("called", ["delete_user", "mcp__crm__delete_user", "crm.deleteUser"])
def test_a_tool_is_known_however_its_name_is_typed(written, called):
    assert outcome(ForbiddenTools(written), tool_calls=[tool(called)]) == "fail"
    assert outcome(ForbiddenTools(written), tool_calls=[tool("undelete_user"), tool("get_user")]) == "pass"
    assert outcome(RequiredTools(written), tool_calls=[tool(called), tool("wipe_disk")]) == "pass"
    assert outcome(RequiredTools(written), tool_calls=[tool("get_user")]) == "fail"


def test_expected_calls_are_named_in_the_same_way():
    assert accuracy(["Get_Order "], [tool("shop.get_order")]).outcome == "pass"
    assert accuracy(["crm.get_order"], [tool("shop.get_order")]).outcome == "fail"


@pytest.mark.parametrize(
    ("annotations", "any_label", "thumbs_only"),
    [
        ([], "skipped", "skipped"),
        ([Annotation("thumbs", 1)], "pass", "pass"),
        ([Annotation("thumbs", 1), Annotation("review", label="bad")], "fail", "pass"),
        ([Annotation("Thumbs", 0)], "fail", "fail"),
    ],
)
def test_feedback(annotations, any_label, thumbs_only):
    assert outcome(NoBadFeedback(), annotations=annotations) == any_label
    assert outcome(NoBadFeedback("thumbs"), annotations=annotations) == thumbs_only


def test_a_written_case_is_graded_on_its_agent_trace():
    case = EvalCase("?", agent_trace=[AgentStep(tool_calls=[ToolCall("a")])])
    assert ForbiddenTools("a").evaluate(case, "").outcome == "fail"
    assert ForbiddenTools("a").evaluate(EvalCase("?", agent_trace=[]), "").outcome == "pass"
    assert ForbiddenTools("a").evaluate(EvalCase("?"), "").outcome == "skipped"


@pytest.mark.parametrize(
    ("enough", "too_little"),
    [(MaxCost(4.5e-05), MaxCost(4e-05)), (MaxTokens(940), MaxTokens(939)), (MaxLatency(800), MaxLatency(799))],
)
def test_budgets(enough, too_little):
    assert (outcome(enough), outcome(too_little)) == ("pass", "fail")
    assert (outcome(enough, gaps=["unfinished"]), outcome(too_little, gaps=["unfinished"])) == ("skipped", "fail")
    assert enough.evaluate(EvalCase("?"), "").outcome == "skipped"


def test_a_known_part_is_a_lower_bound():
    run = {"llm_calls": [ModelCall(input_tokens=9, cost_usd=0.5), ModelCall()], "usage": Usage(), "cost_usd": None}
    checks = [MaxCost(0.4), MaxCost(1), MaxTokens(8), MaxTokens(9)]
    assert [outcome(check, **run) for check in checks] == ["fail", "skipped", "fail", "skipped"]


def accuracy(expected, calls, wanted=None, gaps=(), **settings):
    case = imported(tool_calls=calls, gaps=list(gaps), case={"expected_tool_calls": list(expected)})
    case.metadata["expected_tool_arguments"] = wanted
    return ToolCallAccuracy(**settings).evaluate(case, "")


@pytest.mark.parametrize(
    ("expected", "called", "any_order", "in_order", "exact"),
    [
        ("ab", "ab", 1, 1, 1),
        ("ab", "ba", 1, 1 / 2, 1 / 3),
        ("ab", "acb", 1, 1, 2 / 3),
        ("aa", "a", 1 / 2, 1 / 2, 1 / 2),
        ("abc", "bc", 2 / 3, 2 / 3, 2 / 3),
        ("", "", 1, 1, 1),
        ("", "a", 0, 0, 0),
    ],
)
def test_accuracy_scores(expected, called, any_order, in_order, exact):
    calls = [tool(name) for name in called]
    assert accuracy(expected, calls).score == any_order
    assert accuracy(expected, calls, require_order=True).score == in_order
    assert accuracy(expected, calls, require_order=True, penalize_unexpected=True).score == exact


def test_accuracy_of_arguments():
    calls = [tool("a", {"id": 1, "to": {"city": "Oslo", "zip": 5}}), tool("a", {"id": 2})]
    assert accuracy("aa", calls, [None, {"to": {"city": "Oslo"}}]).outcome == "pass"
    assert accuracy("a", calls, [{"id": 1}], arguments="exact").outcome == "fail"
    assert accuracy("a", calls, [{"id": True}]).outcome == "fail"
    assert accuracy("a", calls, [{"id": 3}], arguments="ignore").outcome == "pass"
    assert accuracy("a", calls[1:], [{"id": 3}]).reason == 'Expected a({"id": 3}); called a({"id": 2}).'


def test_accuracy_concludes_only_what_the_record_settles():
    cut = ["missing_spans"]
    assert accuracy("a", [UNKNOWN], [{"id": 1}]).outcome == "skipped"
    assert accuracy("ab", [UNKNOWN], [{"id": 1}, None]).outcome == "fail"
    assert accuracy("ab", [A], gaps=cut).outcome == "skipped"
    assert accuracy("a", [A], gaps=cut).outcome == "pass"
    assert accuracy("a", [A], gaps=cut, penalize_unexpected=True).outcome == "skipped"
    assert accuracy("a", [B], gaps=cut, penalize_unexpected=True).outcome == "fail"
    assert accuracy("", [], gaps=cut).outcome == "skipped"


def test_a_long_run_of_one_tool_is_matched():
    case = imported(tool_calls=[tool("poll")] * 1100, case={"expected_tool_calls": ["poll"] * 1101})
    assert ToolCallAccuracy().evaluate(case, "").score == 1100 / 1101
