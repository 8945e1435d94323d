import pytest

from tests.support.cli import refused, tracegrade
from tests.support.spans import chat, write_traces
from tracegrade import EvalReport
from tracegrade.cli.config import load_config

FULL = """
name: shop-support
evaluators:
  - not_empty
  - max_cost: {max_usd: 0.01}
  - forbidden_tools: {tools: [delete_account]}
  - python: shop_checks.py:is_polite
tags: service.name
prices:
  our-finetune: {input_cost_per_token: 3e-7, output_cost_per_token: 1.2e-6}
policy:
  max_error_rate: 0.02
  slices: [{tag: service.name=shop}]
"""


def test_every_key_takes_effect_with_paths_relative_to_the_file(tmp_path):
    folder = tmp_path / "ci"
    folder.mkdir()
    (folder / "tracegrade.yaml").write_bytes(b"\xef\xbb\xbf" + FULL.replace("\n", "\r\n").encode())
    (folder / "shop_checks.py").write_text("def is_polite(output):\n    return 'Hello' in output\n")
    write_traces(tmp_path / "t.jsonl", [chat(1, 0, "Hi", "Hello", more={"gen_ai.request.model": "our-finetune"})])
    done = tracegrade("grade", "t.jsonl", "--config", "ci/tracegrade.yaml", "--report", "r.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    report = EvalReport.load(tmp_path / "r.json")
    assert [check["evaluator"] for check in report.tracegrade["policy"]["checks"]][-1] == "is_polite"
    assert (report.suite_name, report.summary.costs.total_cost_usd) == ("shop-support", pytest.approx(42e-6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluater: []", "Did you mean 'evaluators'"),
        (
            "evaluators: [no_tool_error]",
            "evaluators[0]: Unknown evaluator 'no_tool_error'. Did you mean 'no_tool_errors'",
        ),
        ("evaluators: [max_cost: {max_ussd: 1}]", "Did you mean 'max_usd'"),
        ("evaluators:\n- max_cost:\n  max_usd: 1", "Indent its settings"),
        ("evaluators: [not_empty, not_empty]", "two evaluators are called not_empty"),
        ("evaluators: [python: checks.py]", "FILE.py:NAME"),
        ("evaluators: [python: 'absent.py:check']", "absent.py does not exist"),
        ("evaluators: [python: 'broken.py:check']", "raised ZeroDivisionError"),
        ("policy: {checks: [evaluator: notempty]}", "Did you mean 'not_empty'"),
        ("policy: {max_errors_rate: 0}", "Did you mean 'max_error_rate'"),
        ("prices: {m: {input_cost_per_tokens: 1}}", "Did you mean 'input_cost_per_token'"),
        ("name: [", "line 1"),
        ("evaluators:\n\t- not_empty", "Indent with spaces"),
        ("tags: []\nname:\u00a0shop\ncases: a.csv", "no-break space on line 2"),
        ("evaluators: not_empty", "Write a list"),
        ("evaluators: [max_cost: 0.01]", "as in {max_usd: ...}"),
        ("policy: {checks: [{evaluator: not_empty, critical: yes}]}", "Write true or false"),
        ("policy: {max_error_rate: 2%}", "Write a plain number"),
        ("trace_url: jaeger.example", "{trace_id}"),
        ("- not_empty", "key: value"),
    ],
)
def test_a_mistake_fails_before_any_trace_is_read(tmp_path, text, message):
    (tmp_path / "tracegrade.yaml").write_text(text, "utf-8")
    (tmp_path / "broken.py").write_text("1 / 0")
    error = refused("grade", "absent.jsonl", cwd=tmp_path)
    assert "tracegrade.yaml" in error
    assert message in error


def test_a_config_that_sets_nothing_is_the_defaults(tmp_path):
    (tmp_path / "empty.yaml").write_text("{}")
    checks = load_config(tmp_path / "empty.yaml").policy.checks
    assert [check.evaluator for check in checks] == ["not_empty", "no_tool_errors", "no_tool_loops"]
