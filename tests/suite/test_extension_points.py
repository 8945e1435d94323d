"""What programs written for multivon-eval's extension points define and read."""

import asyncio
import pickle

import pytest

import tracegrade as tg
from tests.support.graded import grade, imported
from tracegrade import EvalCase, EvalReport, EvalResult, EvalSuite, NotEmpty
from tracegrade.report_schema import validate_report


class Echoes:
    name = "echoes"

    def evaluate(self, case, output):
        return EvalResult(self.name, float(output == "a"), output == "a")


def test_an_evaluator_needs_no_base_class_and_the_report_has_the_usual_attributes():
    suite = EvalSuite("Own").add_cases(map(EvalCase, ["a", "b", ""])).add_evaluators(Echoes())
    report = suite.run(lambda text: text[0], verbose=False)
    assert [case.status.value for case in report.case_results] == ["passed", "failed_quality", "model_error"]
    assert [case.case_input for case in report.passed_cases + report.failed_cases] == ["a", "b", ""]
    assert (report.error_rate, report.passed_by_evaluator(), report.costs) == (1 / 3, {"echoes": 0.5}, None)


def test_a_status_is_text_in_every_way():
    status = grade([imported()], NotEmpty()).case_results[0].status
    assert (str(status), f"{status:>7}", repr(status), {"passed": 1}[status]) == ("passed", " passed", "'passed'", 1)
    assert pickle.loads(pickle.dumps(status)) is status


@pytest.mark.parametrize("key", ["suite", "model", "summary"])
@pytest.mark.parametrize("check", [EvalReport.from_dict, validate_report])
def test_only_an_old_report_may_lack_part_of_the_envelope(key, check):
    old = {"suite": "s", "model": "", "summary": {}, "cases": []}
    del old[key]
    check(old)
    with pytest.raises(ValueError, match=key):
        check(old | {"schema": "multivon.report/v2"})


@pytest.mark.parametrize("key", ["status", "passed", "score", "latency_ms"])
def test_the_loader_refuses_the_nulls_that_the_schema_does(key):
    with pytest.raises(ValueError, match=key):
        EvalReport.from_dict({"cases": [{"input": "", "output": "", key: None}]})


@pytest.mark.parametrize("cost", [1e308, -1.0])
def test_an_impossible_cost_is_unknown(cost):
    case = imported()
    case.metadata["_run"]["llm_calls"][0]["cost_usd"] = cost
    assert grade([case], NotEmpty()).costs.total_cost_usd is None


def test_a_cancellation_inside_an_evaluator_is_its_error():
    def cancelled(output):
        raise asyncio.CancelledError

    assert grade([imported()], cancelled).errors_by_kind == {"evaluator_error": 1}


def test_a_case_has_the_identity_of_its_report_whatever_its_reference_output():
    case = tg.EvalCase("a", "b", tags=["x"], reference_output=lambda case: "b")
    [result] = tg.EvalSuite("s").add_evaluators(tg.ExactMatch()).run_on_cases([(case, "b")], False)
    digest = "fcd793d9442580e5d4435eddb243d4f7585cc14fd0ceb6a70f2a325a8b77d3d7"  # multivon-eval 0.20's
    assert case.identity() == (result.case_id, result.case_digest) == (f"sha256:{digest}", digest)
    assert result.evidence_error is None


def tagged_suite(*more):
    cases = [tg.EvalCase("a", "b", tags=["x"]), tg.EvalCase("q", "z", tags=["x", "y"]), *more]
    return tg.EvalSuite("s").add_cases(cases).add_evaluators(tg.ExactMatch())


def test_figures_by_tag_leave_out_what_was_not_measured():
    report = tagged_suite(tg.EvalCase("u", tags=["u"])).run(lambda text: "b", verbose=False)
    assert report.count_by_tag() == {"x": 2, "y": 1, "u": 1}
    assert report.passed_by_tag() == report.scores_by_tag() == {"x": 0.5, "y": 0.0}
    assert [result.case_input for result in report.filter_by_evaluator("exact_match")] == ["q"]


def test_fail_threshold_raises_below_it_and_when_a_case_is_unmeasured():
    assert tagged_suite().run(lambda text: "b", verbose=False, fail_threshold=0.5).passed == 1
    with pytest.raises(SystemExit, match="1 of 2 cases passed") as raised:
        tagged_suite().run(lambda text: "b", verbose=False, fail_threshold=0.6)
    assert isinstance(raised.value, Exception)
    assert (raised.value.pass_rate, raised.value.threshold, bool(raised.value.code)) == (0.5, 0.6, True)
    with pytest.raises(SystemExit, match="unknown: 2 of 3"):
        tagged_suite(tg.EvalCase("u")).run(lambda text: "b", verbose=False, fail_threshold=0.1)


def test_fail_threshold_is_not_met_by_a_check_that_never_ran():
    suite = tg.EvalSuite("s").add_evaluators(tg.NotEmpty(), tg.ToolCallAccuracy())
    with pytest.raises(SystemExit, match="unknown: 0 of 1"):
        suite.add_case(tg.EvalCase("q", expected_tool_calls=["x"])).run(str, verbose=False, fail_threshold=1.0)
