import pytest

from tests.support.graded import grade_golden, imported, tool
from tracegrade import (
    AcceptancePolicy,
    CheckRequirement,
    EvalCase,
    EvalReport,
    ExactMatch,
    SliceRequirement,
    ToolCallAccuracy,
    compare,
)

ORDER = EvalCase("Where is order 7?", "It ships today.", case_id="order")


def run(number=1, **fields):
    return imported(number, **fields).run


def graded(cases, runs, *evaluators, **options):
    results, counts = grade_golden(cases, runs, *evaluators or [ExactMatch()], **options)
    return EvalReport.from_dict(EvalReport("Test", results).to_dict()), counts


def statuses(report):
    return {result.case_id: result.status for result in report}


def test_input_matches_without_regard_to_case_spacing_quotes_or_accent_form():
    report, _ = graded(
        [EvalCase("Café\u2019s  open?", "It ships today.", case_id="a")], [run(input=" CAFE\u0301's\u00a0open?\n")]
    )
    assert statuses(report) == {"a": "passed"}


def test_an_id_on_the_spans_wins_over_the_input():
    report, _ = graded([ORDER, EvalCase("Other", "No.", case_id="other")], [run(case_id="other")])
    assert statuses(report) == {"order": "skipped", "other": "failed_quality"}


def test_an_ambiguous_input_names_both_cases():
    twins = [ORDER, EvalCase("where is ORDER 7?", case_id="twin")]
    with pytest.raises(ValueError, match="both case 'order' and case 'twin'"):
        graded(twins, [run()])
    assert statuses(graded(twins, [run(case_id="order")])[0])["order"] == "passed"


def test_earlier_turns_tell_equal_inputs_apart():
    def after(text):
        return [{"role": "user", "content": text}, {"role": "assistant", "content": "Sure?"}]

    cases = [EvalCase("Yes", "It ships today.", conversation=after(text), case_id=text) for text in ("Ship", "Cancel")]
    report, counts = graded(
        cases, [run(1, input="yes", history=after("ship")), run(2, input="yes", history=after("?"))]
    )
    assert (statuses(report)["Ship"], statuses(report)["Cancel"], counts["unmatched_runs"]) == ("passed", "skipped", 1)


def test_runs_of_one_case_are_its_trials():
    report, _ = graded([ORDER], [run(1), run(2, output="Lost."), run(3)])
    [result] = report
    assert (result.runs, result.pass_count, result.is_flaky, report.summary.costs.runs) == (3, 2, True, 3)
    decision = AcceptancePolicy.requiring(["exact_match"]).evaluate(report)
    assert [finding.code for finding in decision.findings] == ["quality_threshold"]


@pytest.mark.parametrize(("keep", "total"), [(True, 4), (False, 2)])
def test_unmatched_runs_and_cases_are_counted(keep, total):
    runs = [run(1), run(2, input="Hi"), run(3, input=None)]
    report, counts = graded([ORDER, EvalCase("Never asked", "No.")], runs, keep_unmatched=keep)
    assert counts == {"golden_cases": 2, "cases_without_runs": 1, "matched_runs": 1, "unmatched_runs": 2}
    assert (report.total, report.passed, report.failed) == (total, 1, 0)
    assert AcceptancePolicy.requiring(["exact_match"]).evaluate(report).decision == "indeterminate"


def test_a_failed_run_is_an_error_of_its_case():
    assert statuses(graded([ORDER], [run(output=None, error="Timeout")])[0]) == {"order": "model_error"}


def test_an_imported_case_is_graded_on_the_new_run_and_never_on_its_own():
    old = imported(9, tool_calls=[tool("find")], case={"expected_tool_calls": ["find"], "tags": ["v=1", "vip"]})
    [result] = graded([old], [run(tags=["v=2"])], ToolCallAccuracy())[0]
    assert (result.status, result.tags) == ("failed_quality", ["vip", "v=2"])
    assert graded([old], [], ToolCallAccuracy())[0].skipped == 1


def test_what_all_runs_share_labels_the_case_without_changing_it():
    case = EvalCase(ORDER.input, ORDER.expected_output, tags=["orders"])
    runs = [run(1, tags=["v=1", "a"], conversation_id="chat"), run(2, tags=["v=1", "b"], conversation_id="chat")]
    before, after = graded([case], runs)[0], graded([case], [run(3, tags=["v=2"])])[0]
    assert [(result.tags, result.source_id) for result in before] == [(["orders", "v=1"], "chat")]
    AcceptancePolicy([CheckRequirement("exact_match")], [SliceRequirement("v=1")]).evaluate(before).assert_accepted()
    comparison = compare(before, after)
    assert (comparison.paired_cases, [finding.code for finding in comparison.findings]) == (1, ["inconclusive"])


def test_an_edited_case_is_still_seen_to_have_changed():
    edited = EvalCase(ORDER.input, "Tomorrow.", case_id="order")
    before, after = (graded([case], [run(tags=["v=1"])])[0] for case in (ORDER, edited))
    assert compare(before, after).findings[0].code == "changed_cases"
