"""What programs written for multivon-eval's extension points define and read."""

import asyncio
import pickle

import pytest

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
