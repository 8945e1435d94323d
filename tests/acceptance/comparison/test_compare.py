import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.graded import grade, grade_golden, imported
from tracegrade import Contains, EvalCase, EvalReport, EvalSuite, NotEmpty, compare, declare_dependencies
from tracegrade.cli import run
from tracegrade.model.results import CaseResult, EvalResult
from tracegrade.report import open_report


def report(size, failing=(), *, start=0, source=lambda number: None, evaluators=None):
    numbers = range(start, start + size)
    cases = [EvalCase(f"q{number}", case_id=f"c{number}", source_id=source(number)) for number in numbers]
    outputs = ["" if number - start in failing else "yes" for number in numbers]
    return grade(zip(cases, outputs, strict=True), *evaluators or [NotEmpty()])


def traffic(size, start, odd=0, **fields):
    """The first `odd` runs have `fields`."""
    return grade([imported(start + at, **fields if at < odd else {}) for at in range(size)], NotEmpty())


def codes(comparison):
    return [finding.code for finding in comparison.findings]


def test_enough_unchanged_cases_accept():
    comparison = compare(report(200), report(200))
    assert (comparison.decision, comparison.exit_code, comparison.findings) == ("accept", 0, ())
    comparison.assert_accepted()


def test_a_regression_over_forty_cases_rejects_and_lists_the_flips():
    comparison = compare(report(40, [39]), report(40, range(8)))
    [check] = comparison.checks
    assert (comparison.exit_code, check.design, check.regressed, check.fixed) == (1, "paired", 8, 1)
    assert check.change == pytest.approx(-7 / 40)
    assert [(flip.case_id, flip.direction) for flip in comparison.flips[-2:]] == [("c7", "regressed"), ("c39", "fixed")]
    assert comparison.flips[0].reason == "The answer is empty."
    with pytest.raises(AssertionError, match=r"not_empty went from 97\.5% to 80\.0%"):
        comparison.assert_accepted()


def test_traffic_is_compared_as_two_samples():
    comparison = compare(traffic(60, 0, 1, output=""), traffic(45, 100, 10, output=""))
    assert (comparison.decision, comparison.checks[0].design, comparison.flips) == ("reject", "unpaired", ())


def test_the_advised_number_of_cases_settles_it():
    [check] = compare(report(40), report(40)).checks
    assert (check.decision, check.more_cases) == ("indeterminate", 130)
    assert compare(report(170), report(170)).decision == "accept"


def test_no_number_of_cases_settles_a_fall_of_exactly_the_margin():
    comparison = compare(report(100), report(100, [0, 1]))
    assert (codes(comparison), comparison.checks[0].more_cases) == (["inconclusive"], None)


@pytest.mark.parametrize("start", [0, 1000], ids=["paired", "unpaired"])
def test_one_bad_conversation_is_not_a_regression(start):
    assert compare(report(200), report(200, range(20), start=start)).decision == "reject"
    by_source = {"source": lambda number: f"s{number // 20}"}
    comparison = compare(report(200, **by_source), report(200, range(20), start=start, **by_source))
    assert comparison.decision == "indeterminate"


def test_a_few_clean_conversations_do_not_accept():
    few = report(300, source=lambda number: f"s{number % 3}")
    assert compare(few, few).decision == "indeterminate"


def test_shared_cases_do_not_hide_a_regression_in_the_others():
    for baseline in (report(200), report(300, start=-100)):
        comparison = compare(baseline, report(300, range(200, 250)))
        assert (comparison.decision, comparison.checks[0].design) == ("reject", "mixed")


def test_one_new_case_keeps_the_power_of_pairs():
    assert compare(report(300, range(100)), report(301, range(100))).decision == "accept"


def test_dropping_cases_does_not_accept():
    assert codes(compare(report(250), report(200))) == ["missing_cases"]


def test_a_changed_case_is_indeterminate_even_with_a_fall():
    cases = [(EvalCase(f"q{number}", "new" if number == 3 else None, case_id=f"c{number}"), "") for number in range(50)]
    comparison = compare(report(50), grade(cases, NotEmpty()))
    assert (comparison.decision, codes(comparison)) == ("indeterminate", ["changed_cases"])
    assert "'c3'" in comparison.findings[0].message


def declared(version):
    return declare_dependencies(NotEmpty(), version=version, dependencies=[])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ([Contains("y")], [Contains("s")], "settings of contains"),
        ([declared("1")], [declared("2")], "declared dependencies of not_empty"),
        ([NotEmpty(), Contains("y")], [NotEmpty()], "Only the baseline"),
        ([NotEmpty()], [NotEmpty(), Contains("y")], "Only the candidate"),
    ],
)
def test_other_evaluators_are_indeterminate(old, new, words):
    comparison = compare(report(200, evaluators=old), report(200, evaluators=new))
    assert comparison.decision == "indeterminate"
    assert words in comparison.findings[0].message


def test_a_changed_evaluator_does_not_hide_another_checks_regression():
    old, new = [NotEmpty(), Contains("y")], [NotEmpty(), Contains("s")]
    comparison = compare(report(50, evaluators=old), report(50, range(20), evaluators=new))
    assert (comparison.decision, codes(comparison)) == ("reject", ["regression", "evaluator_changed"])


def test_a_fall_in_coverage_is_indeterminate_with_the_remedy():
    comparison = compare(traffic(200, 0), traffic(200, 500, 5, output=None, gaps=["content_not_recorded"]))
    assert codes(comparison) == ["coverage_fell", "trace_gap"]
    assert "Turn on content capture" in comparison.findings[1].message
    assert compare(traffic(200, 0), traffic(200, 500, 4, output=None)).decision == "accept"


def test_a_rise_in_errors_is_indeterminate():
    comparison = compare(traffic(200, 0), traffic(200, 500, 5, error="Timeout"))
    assert (comparison.decision, codes(comparison)[0]) == ("indeterminate", "errors_rose")


def test_flawed_or_absent_evidence_never_accepts():
    good = report(200)
    flawed = {
        "report_evidence": replace(good, evidence_issues=["A file was cut."]),
        "nothing_to_compare": replace(good, case_results=[]),
        "duplicate_identity": replace(good, case_results=good.case_results * 2),
        "not_measured": traffic(5, 0, 5, output=None),
        "incomplete_evidence": grade([(EvalCase("q", metadata={"odd": object()}), "yes")], NotEmpty()),
    }
    for code, bad in flawed.items():
        assert code in codes(compare(bad, bad, max_drop=0.9))
        assert compare(good, bad, max_drop=0.9).exit_code == compare(bad, good, max_drop=0.9).exit_code == 2


def test_more_runs_of_a_flaky_case_are_no_regression():
    def flaky(count):
        runs = [imported(at, output="" if at == 2 else "yes").run for at in range(count)]
        return EvalReport("Test", grade_golden([EvalCase(runs[0].input)], runs, NotEmpty())[0])

    assert compare(flaky(1), flaky(3)).checks[0].regressed == 0
    assert compare(flaky(3), flaky(3)).checks[0].candidate.passed == 0


def test_cost_and_latency_are_shown_and_unknown_is_not_zero():
    comparison = compare(traffic(20, 0, 2, latency_ms=5000.0), traffic(20, 50, 1, cost_usd=None))
    assert (comparison.baseline.latency_p50_ms, comparison.baseline.latency_p95_ms) == (800, 5000)
    assert comparison.baseline.cost_per_run_usd == pytest.approx(4.5e-05)
    assert comparison.candidate.cost_per_run_usd is None


@pytest.mark.parametrize("max_drop", [-0.01, 1, 2, float("nan")])
def test_a_margin_that_is_no_share_is_refused(max_drop):
    with pytest.raises(ValueError, match="max_drop"):
        compare(report(1), report(1), max_drop=max_drop)


@pytest.mark.parametrize("prefix", ["a", "b"], ids=["paired", "unpaired"])
def test_whole_comparisons_at_the_margin_are_seldom_decided(prefix):
    rng = random.Random(3)

    def drawn(prefix, rate):
        results = ([EvalResult("check", float(ok), ok)] for ok in (rng.random() < rate for _ in range(40)))
        cases = [
            CaseResult(case_input="", actual_output="", results=entries, case_id=f"{prefix}{number}")
            for number, entries in enumerate(results)
        ]
        return EvalReport("Test", cases)

    decisions = Counter(compare(drawn("a", 0.98), drawn(prefix, 0.88), max_drop=0.1).decision for _ in range(300))
    assert max(decisions["accept"], decisions["reject"]) <= 15


def test_the_command_writes_what_python_gives(tmp_path, capsys):
    old, new, output = (tmp_path / name for name in ("old.json", "new.json", "comparison.json"))
    report(40).save_json(old)
    report(40, range(8)).save_json(new)
    assert run(["compare", str(old), str(new), "--output", str(output), "--markdown", str(tmp_path / "pr.md")]) == 1
    saved = json.loads(output.read_text())
    assert saved == compare(open_report(old), EvalReport.load(new)).to_dict()
    assert (saved["schema"], saved["decision"]) == ("tracegrade.comparison/v1", "reject")
    assert "80" in (tmp_path / "pr.md").read_text()
    assert run(["compare", str(old), str(new), "--max-drop", "0.4"]) == 0
    assert run(["compare", str(old), str(new), "--output", str(old)]) == 2
    assert "is an input" in capsys.readouterr().err


def test_a_check_is_not_judged_when_each_case_of_one_side_crashed_in_a_trial():
    trials = Counter()

    def flaky(text):
        trials[text] += 1
        if trials[text] == 2:
            raise RuntimeError("Down")
        return "yes"

    suite = EvalSuite("shop")
    suite.add_cases([EvalCase(f"q{number}", case_id=f"c{number}") for number in range(4)])
    suite.add_evaluators(NotEmpty())
    comparison = compare(suite.run(flaky, runs=2), suite.run(str))
    assert (comparison.decision, codes(comparison)) == ("indeterminate", ["not_measured"])
