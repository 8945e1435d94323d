"""A report stays small whatever a tool returned."""

from tests.support.cli import tracegrade
from tests.support.traffic import agent_run
from tracegrade import EvalReport
from tracegrade.otlp.writing import encode_json
from tracegrade.report.trimming import MAX_RESULT_BYTES

CHECK = "def sees_the_end(case, output):\n    return case.agent_trace[0].tool_calls[0].result.endswith('the end')\n"


def test_a_huge_tool_result_is_graded_whole_and_stored_cut_with_a_gap(tmp_path):
    spans = [*agent_run(1, result="row " * (MAX_RESULT_BYTES // 2) + "the end"), *agent_run(2, result="the end")]
    (tmp_path / "traces.jsonl").write_bytes(encode_json(spans))
    (tmp_path / "checks.py").write_text(CHECK)
    (tmp_path / "tracegrade.yaml").write_text("evaluators: [python: checks.py:sees_the_end]")
    assert tracegrade("grade", "traces.jsonl", "--report", "report.json", cwd=tmp_path).returncode == 0
    huge, small = (result.trials[0].run for result in EvalReport.load(tmp_path / "report.json"))
    assert (len(huge.tool_calls[0].result), "truncated_attribute" in huge.gaps) == (MAX_RESULT_BYTES, True)
    assert (small.tool_calls[0].result, "truncated_attribute" in small.gaps) == ("the end", False)
