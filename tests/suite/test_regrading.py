from pathlib import Path

import pytest

from tests.support.graded import grade, imported
from tracegrade import AcceptancePolicy, EvalCase, EvalReport, EvalSuite, ExactMatch, MaxLatency, NotEmpty, regrade
from tracegrade.grading import Execution, Grader, case_result
from tracegrade.report import open_report

REPORTS = Path(__file__).parents[1] / "fixtures" / "reports"


def suite(*evaluators):
    return EvalSuite("Again").add_evaluators(*evaluators)


def test_regrading_equals_grading_afresh():
    cases = [imported(1), imported(2, output=None), imported(3, error="Timeout"), (EvalCase("?"), "")]
    latencies = [None, None, None, 5]
    old = EvalReport.from_dict(grade(cases, ExactMatch(), latencies_ms=latencies).to_dict())
    old.evidence_issues.append("Interrupted.")
    new = regrade(old, suite(NotEmpty(), MaxLatency(900)))
    assert new.summary == grade(cases, NotEmpty(), MaxLatency(900), latencies_ms=latencies).summary
    assert (new.evidence_issues, list(new.tracegrade["evaluators"])) == (["Interrupted."], ["not_empty", "max_latency"])
    for before, after in zip(old, new, strict=True):
        stored = after.trials[0].data
        assert (stored["origin"], stored["parent_trial"]) == ("regrade", before.trials[0].digest)
        assert (after.case_id, after.case_digest) == (before.case_id, before.case_digest)


@pytest.mark.parametrize(
    ("name", "trials", "codes"),
    [
        ("flaky_majority", [3], ["quality_threshold"]),
        ("judge_retried", [2, 1], []),
        ("target_error", [1, 1, 1], ["error_budget", "check_coverage"]),
    ],
)
def test_the_other_tools_runs_and_attempts_are_kept(name, trials, codes):
    report = regrade(open_report(REPORTS / f"{name}.json"), suite(ExactMatch()))
    assert [len(result.trials) for result in report] == trials
    assert [f.code for f in AcceptancePolicy.requiring(["exact_match"]).evaluate(report).findings] == codes


def test_a_case_that_never_ran_stays_unmeasured():
    trial = Grader([NotEmpty()]).grade(Execution.not_run(EvalCase("?"), "No run matches."))
    [result] = regrade(EvalReport("Golden", [case_result([trial])]), suite(NotEmpty()))
    assert (result.status, result.results[0].reason) == ("skipped", "No run matches.")


def test_a_report_without_trials_is_refused():
    with pytest.raises(ValueError, match=r"cases\[0\] has no saved trials"):
        regrade(EvalReport.load(REPORTS / "legacy_v1.json"), suite(NotEmpty()))
