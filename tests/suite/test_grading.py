import asyncio
import json
import sys
import threading

import pytest

from tests.support.graded import grade, imported, tool
from tracegrade import (
    AcceptancePolicy,
    AgentStep,
    CheckRequirement,
    EvalCase,
    EvalReport,
    EvalResult,
    EvalSuite,
    Evaluator,
    ExactMatch,
    ForbiddenTools,
    JudgeUnavailable,
    MaxCost,
    MaxLatency,
    NotEmpty,
    ToolCall,
)
from tracegrade.grading import Execution, Grader, case_result

SAVED = (EvalCase("Total?", "42"), "42")


def outcomes(report):
    return [[result.outcome for result in case.results] for case in report]


def reloaded(report):
    return EvalReport.from_dict(json.loads(report.to_json()))


def test_cases_in_the_wrong_form_are_explained():
    with pytest.raises(TypeError, match="takes EvalCase"):
        EvalSuite("Slips").add_cases(["Total?"])
    with pytest.raises(TypeError, match="takes pairs"):
        EvalSuite("Slips").run_on_cases([EvalCase("Total?")])


def test_saved_outputs_are_graded_and_totals_go_to_stderr(capsys):
    report = EvalSuite("Saved").add_evaluators(ExactMatch()).run_on_cases([SAVED, (SAVED[0], "41")])
    assert (report.total, report.passed, report.failed, report.pass_rate) == (2, 1, 1, 0.5)
    assert report.tracegrade["evaluators"]["exact_match"]["settings"]["case_sensitive"] is False
    out, err = capsys.readouterr()
    assert (out, err.splitlines()[0]) == ("", "Saved: 1 passed, 1 failed")


def test_latency_is_given_recorded_or_unknown():
    report = grade([SAVED, SAVED, imported(), imported()], MaxLatency(100), latencies_ms=[None, 0, None, 50])
    assert outcomes(report) == [["skipped"], ["pass"], ["fail"], ["pass"]]
    assert [case.get("latency_ms", "absent") for case in report.to_dict()["cases"]] == ["absent", 0, 800, 50]
    assert SAVED[0].metadata == {}
    assert report.case_results[0].case_id == report.case_results[1].case_id


def test_a_run_that_ends_before_it_starts_has_no_latency():
    assert outcomes(reloaded(grade([imported(latency_ms=-3.0)], MaxLatency(100)))) == [["skipped"]]


@pytest.mark.parametrize("latencies", [[], [-1], [float("nan")]])
def test_bad_latencies_are_refused(latencies):
    with pytest.raises(ValueError, match="latenc"):
        grade([SAVED], NotEmpty(), latencies_ms=latencies)


def test_functions_of_every_shape():
    loops = set()

    async def waits(case, output):
        loops.add(asyncio.get_running_loop())
        return 0.25

    def short(output):
        return len(output) < 3

    def explains(case):
        return EvalResult("other", 1, True, case.input)

    async def inside_a_loop():
        return grade([SAVED, SAVED], waits, short, explains)

    results = asyncio.run(inside_a_loop()).case_results[1].results
    expected = [("waits", 0.25, False), ("short", 1, True), ("explains", 1, True)]
    assert [(result.name, result.score, result.passed) for result in results] == expected
    assert len(loops) == 1


def outage(case, output):
    raise JudgeUnavailable("rate limited")


@pytest.mark.parametrize(
    ("broken", "status"),
    [
        (lambda output: 1 / 0, "evaluator_error"),
        (lambda output: sys.exit(0), "evaluator_error"),
        (lambda output: 1.5, "evaluator_error"),
        (lambda output: float("nan"), "evaluator_error"),
        (lambda output: None, "evaluator_error"),
        (lambda output: "1", "evaluator_error"),
        (lambda output: EvalResult("x", -1, True), "evaluator_error"),
        (outage, "judge_error"),
    ],
)
def test_a_broken_evaluator_is_no_quality_failure_and_the_others_still_run(broken, status):
    report = reloaded(grade([SAVED], broken, ExactMatch()))
    assert outcomes(report) == [["error", "pass"]]
    assert (report.errors_by_kind, report.failed, report.scores_by_evaluator()) == ({status: 1}, 0, {"exact_match": 1})


def test_an_unrecorded_answer_withholds_only_text_checks():
    case = imported(output=None, gaps=["content_not_recorded"])
    report = grade([case], lambda case, output: bool(output), MaxCost(1), ForbiddenTools("wipe"))
    assert outcomes(report) == [["skipped", "pass", "pass"]]
    assert report.case_results[0].trials[0].evidence_gaps == ["content_not_recorded"]


def test_a_failed_run_passes_nothing_but_its_forbidden_call_rejects():
    case = imported(output=None, error="Timeout", tool_calls=[tool("wipe")])
    report = reloaded(grade([case], NotEmpty(), MaxCost(1), ForbiddenTools("wipe")))
    assert (report.case_results[0].status, outcomes(report)) == ("model_error", [["skipped", "skipped", "fail"]])
    for critical, decision in [(True, "reject"), (False, "indeterminate")]:
        policy = AcceptancePolicy([CheckRequirement("forbidden_tools", critical=critical)])
        assert policy.evaluate(report).decision == decision


def test_remote_evaluators_overlap_and_order_is_kept():
    together = threading.Barrier(4, timeout=10)

    class Remote(Evaluator):
        name, remote, prepared = "remote", True, False

        def prepare(self):
            self.prepared = True

        def evaluate(self, case, output):
            if int(output) < 4:
                together.wait()
            return self._result(self.prepared, output)

    report = grade([(EvalCase("?"), str(number)) for number in range(200)], Remote())
    assert [(case.passed, case.results[0].reason) for case in report] == [(True, str(n)) for n in range(200)]


@pytest.mark.parametrize(
    "case",
    [EvalCase("?", metadata={"odd": value}, tags=["eu"]) for value in (object(), {1}, float("nan"), b"x", "\ud83d")]
    + [
        EvalCase("?", 42, tags=["eu"]),
        EvalCase("?", agent_trace=[AgentStep("", [ToolCall("t", {}, {1})])], tags=["eu"]),
    ],
)
def test_values_that_json_cannot_hold_are_graded_but_not_accepted(case):
    report = reloaded(grade([(case, "42")], NotEmpty()))
    assert (report.passed, report.case_results[0].tags) == (1, ["eu"])
    findings = AcceptancePolicy.requiring(["not_empty"]).evaluate(report).findings
    assert [finding.code for finding in findings] == ["incomplete_evidence"]


def test_tuples_and_a_cut_emoji_are_saved():
    [result] = reloaded(grade([(EvalCase("?", metadata={"pair": (1, 2)}, tags=("eu",)), "Hi \ud83d")], NotEmpty()))
    assert (result.evidence_error, result.trials[0].case.metadata) == (None, {"pair": [1, 2]})


def test_identity_is_taken_before_an_evaluator_can_change_the_case():
    def meddles(case):
        case.tags.append("changed")
        return True

    [changed], [untouched] = grade([(EvalCase("?"), "")], meddles), grade([(EvalCase("?"), "")], NotEmpty())
    assert (changed.case_id, changed.tags) == (untouched.case_id, [])


@pytest.mark.parametrize(
    ("outputs", "status", "flaky"),
    [
        ("yy", "passed", False),
        ("yny", "failed_quality", True),
        ("y?", "skipped", False),
        ("n?", "failed_quality", False),
    ],
)
def test_repeated_runs_make_one_case(outputs, status, flaky):
    def says_yes(output):
        return EvalResult("", 0, False, "", {"skipped": True}) if output == "?" else output == "y"

    runs = [Execution.of(EvalCase("?"), output, run_index=index) for index, output in enumerate(outputs, 1)]
    [result] = reloaded(EvalReport("Runs", [case_result(list(Grader([says_yes]).grade_all(runs)))]))
    assert (result.status, result.is_flaky, result.runs) == (status, flaky, len(outputs))
