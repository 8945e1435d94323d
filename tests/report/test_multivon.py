"""The released multivon-eval, in its own environment, reads our reports and reaches our decisions."""

import json
import subprocess
import sys

from tests.support.graded import grade, imported, tool
from tests.support.optional import need_tool
from tracegrade import (
    AcceptancePolicy,
    CheckRequirement,
    EvalCase,
    EvalSuite,
    ExactMatch,
    NotEmpty,
    SliceRequirement,
    regrade,
)
from tracegrade.model.runs import ModelCall

DECIDE = """
import json, sys
from multivon_eval import AcceptancePolicy, EvalReport, EvalSuite, ExactMatch, regrade
from multivon_eval.report_schema import validate_report

answers = []
for payload, settings in json.load(sys.stdin):
    validate_report(payload)
    report, policy = EvalReport.from_dict(payload), AcceptancePolicy.from_dict(settings)
    again = regrade(report, EvalSuite("Again").add_evaluators(ExactMatch()))
    saved = json.loads(report.to_json())
    answers.append([policy.evaluate(report).to_dict(), policy.evaluate(again).decision, saved["summary"]["costs"]])
print(json.dumps(answers))
"""

EXTENSION = """
class Short(Evaluator):
    name = "short"

    def __init__(self, limit):
        super().__init__(threshold=0.8)
        self.limit = limit

    def evaluate(self, case, output):
        if not case.tags:
            return self._skipped("untagged")
        if output == "down":
            raise JudgeUnavailable("outage", provider="acme", model="judge")
        return self._result(min(1, self.limit / len(output)), "by length", length=len(output))

trace = [AgentStep("look", [ToolCall("find", {"id": 7}, 4.5e-05)], "found")]
cases = [EvalCase("?", "42", agent_trace=trace, expected_tool_calls=["find"], tags=tags) for tags in ([], ["a"], ["b"])]
suite = EvalSuite("Own", model_id="m").add_cases(cases).add_evaluator(Short(2))
suite.add_evaluators(ExactMatch(), Contains(["4"]), RegexMatch("^4"))
suite.add_evaluators(ToolCallAccuracy(require_order=True), MaxLatency(5))
report = suite.run_on_cases(list(zip(cases, ["42", "41.5", "down"])), verbose=False, latencies_ms=[1, None, 2])
print(report.suite_name, report.model_id, report.total, report.passed, report.failed, report.errors, report.pass_rate)
for case in report.case_results:
    print(case.case_id, case.case_input, case.actual_output, case.passed, case.trials[0].data["status"])
    print([(result.evaluator, result.score, result.passed) for result in case.results])
"""
NAMES = """(AgentStep, Contains, EvalCase, EvalSuite, ExactMatch, JudgeUnavailable, MaxLatency, RegexMatch, ToolCall,
ToolCallAccuracy)"""


def run(python, program, folder, stdin=""):
    done = subprocess.run([python, "-c", program], input=stdin, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_loads_and_regrades_our_reports_and_decides_as_we_do(tmp_path):
    good = imported(
        1, tool_calls=[tool("find", {"é": 1e16})], case={"expected_output": "it ships today.", "tags": ["eu"]}
    )
    unpriced = imported(2, llm_calls=[ModelCall(model="own")], cost_usd=None, case={"expected_output": "No."})
    crashed = imported(3, output=None, error="Timeout")
    saved = (EvalCase("Total?", "42", source_id="invoice"), "42")
    reports = [
        grade(cases, ExactMatch(), NotEmpty()) for cases in ([good], [good, unpriced], [good, crashed], [good, saved])
    ]
    reports.append(regrade(reports[1], EvalSuite("Again").add_evaluators(ExactMatch())))
    policies = [
        AcceptancePolicy.requiring(["exact_match"]),
        AcceptancePolicy(
            [CheckRequirement("exact_match", 0, critical=True)], [SliceRequirement("eu")], min_source_groups=1
        ),
    ]
    pairs = [(report, policy) for report in reports for policy in policies]
    question = json.dumps([[report.to_dict(), policy.to_dict()] for report, policy in pairs])
    answers = json.loads(run(need_tool("multivon/bin/python"), DECIDE, tmp_path, question))
    for (report, policy), (theirs, regraded, costs) in zip(pairs, answers, strict=True):
        ours = policy.evaluate(report).to_dict()
        for finding in ours["findings"] + theirs["findings"]:
            del finding["message"]
        assert theirs == ours
        assert regraded == ours["decision"]
        assert costs["total_cost_usd"] in (None, report.summary.costs.total_cost_usd)
    assert {regraded for _, regraded, _ in answers} == {"accept", "reject", "indeterminate"}


def test_a_program_written_for_it_needs_only_another_import_line(tmp_path):
    imports = f"from multivon_eval import {NAMES}\nfrom multivon_eval.evaluators.base import Evaluator"
    theirs = run(need_tool("multivon/bin/python"), imports + EXTENSION, tmp_path)
    assert (
        run(sys.executable, f"from tracegrade import {NAMES}\nfrom tracegrade import Evaluator{EXTENSION}", tmp_path)
        == theirs
    )
