from pathlib import Path

import pytest

from tests.support.graded import grade, imported
from tracegrade import AcceptancePolicy, CheckRequirement, EvalReport, NotEmpty

REPORTS = Path(__file__).parents[1] / "fixtures" / "reports"
CHECK = {"evaluator": "exact_match"}
POLICY = AcceptancePolicy([CheckRequirement("exact_match", min_pass_rate=0)])


def codes(report, policy=POLICY):
    return [finding.code for finding in policy.evaluate(report).findings]


def test_defaults_are_filled_in_before_the_digest(tmp_path):
    (tmp_path / "policy.yaml").write_text("checks:\n  - evaluator: exact_match\n")
    policy = AcceptancePolicy.load(tmp_path / "policy.yaml")
    assert policy.digest == AcceptancePolicy.load(REPORTS / "policies" / "default.json").digest
    assert AcceptancePolicy.from_dict(policy.to_dict()) == policy


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (None, "policy: Expected `object`"),
        ({}, "'checks' is required"),
        ({"checks": []}, "at least one"),
        ({"checks": [CHECK, CHECK]}, "duplicate evaluator 'exact_match'"),
        ({"checks": [CHECK], "slices": [{"tag": "eu"}] * 2}, "duplicate tag 'eu'"),
        ({"checks": [CHECK], "schema": "multivon.policy/v2"}, "schema must be"),
        ({"checks": [CHECK], "max_errors_rate": 0}, "Did you mean 'max_error_rate'"),
        ({"checks": [CHECK], "trial_scope": "final"}, "final_attempt"),
        ({"checks": [CHECK], "min_cases": 0}, "at least 1"),
        ({"checks": [CHECK], "min_cases": True}, "Expected `int`"),
        ({"checks": [CHECK | {"min_pass_rate": 95}]}, r"checks\[0\]: min_pass_rate must be between 0 and 1"),
        ({"checks": [CHECK | {"min_coverage": float("nan")}]}, "between 0 and 1"),
        ({"checks": [CHECK | {"critical": "false"}]}, "Expected `bool`"),
        ({"checks": [{"evaluator": " "}]}, "must not be empty"),
    ],
)
def test_bad_policies_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        AcceptancePolicy.from_dict(settings)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda case: setattr(case, "case_id", "other"),
        lambda case: setattr(case, "case_digest", "other"),
        lambda case: setattr(case, "case_input", "other"),
        lambda case: setattr(case, "actual_output", "other"),
        lambda case: setattr(case, "tags", []),
        lambda case: setattr(case, "retry_attempts", 1),
        lambda case: setattr(case, "runs", 4),
        lambda case: case.trials.pop(1),
        lambda case: case.trials.__setitem__(1, case.trials[0]),
    ],
)
def test_a_case_must_agree_with_its_trials(spoil):
    report = EvalReport.load(REPORTS / "flaky_majority.json")
    assert codes(report) == []
    spoil(report.case_results[0])
    assert codes(report) == ["inconsistent_trial_evidence"]


def test_an_empty_report_or_an_evidence_issue_is_never_accepted():
    assert codes(EvalReport("Empty", [])) == ["insufficient_cases", "insufficient_measurements", "check_coverage"]
    report = EvalReport.load(REPORTS / "all_pass.json")
    report.evidence_issues.append("Interrupted.")
    assert codes(report) == ["report_evidence"]


def test_two_checks_of_one_name_measure_nothing():
    with pytest.warns(UserWarning, match="Two evaluators are named not_empty"):
        report = grade([imported()], NotEmpty(), NotEmpty())
    assert codes(report, AcceptancePolicy.requiring(["not_empty"])) == ["insufficient_measurements", "check_coverage"]


def test_assert_accepted_says_what_fell_short():
    report = EvalReport.load(REPORTS / "one_failure.json")
    POLICY.evaluate(report).assert_accepted()
    with pytest.raises(AssertionError, match=r"exact_match passed 2 of 3 cases \(66.667%\); the policy needs 66.67%"):
        AcceptancePolicy([CheckRequirement("exact_match", 0.6667)]).evaluate(report).assert_accepted()


def test_a_misspelled_check_is_pointed_out_and_one_that_only_skipped_is_not():
    report = grade([imported(output=None)], NotEmpty())
    misspelled, skipped = (AcceptancePolicy.requiring([name]).evaluate(report) for name in ("not_emtpy", "not_empty"))
    assert misspelled.findings[0].message.endswith("The report has no check of that name. Did you mean 'not_empty'?")
    assert skipped.findings[0].message == "not_empty was measured on 0 cases; the policy needs 1."
