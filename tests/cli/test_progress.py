import sys

import pytest

from tests.support.spans import order_run, write_traces
from tracegrade.cli import progress, run


@pytest.mark.parametrize("on_terminal", [True, False])
@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("runs traces.jsonl", "Reading: 100%"),
        ("grade traces.jsonl --config golden.yaml", "Cases graded: 1"),
        ("grade report.json", "Cases graded: 1"),
        ("gate report.json --policy policy.yaml", "Cases read: 1"),
        ("compare report.json report.json", "Cases read: 1"),
        ("view report.json", "Cases read: 1"),
    ],
)
def test_progress_shows_only_on_a_terminal_and_is_cleared(tmp_path, monkeypatch, capsys, arguments, shown, on_terminal):
    monkeypatch.chdir(tmp_path)
    write_traces(tmp_path / "traces.jsonl", order_run(), order_run("b" * 32))
    (tmp_path / "policy.yaml").write_text("checks: [evaluator: not_empty]")
    (tmp_path / "golden.yaml").write_text("cases: cases.yaml")
    (tmp_path / "cases.yaml").write_text("- input: Hello")
    assert run(["grade", "traces.jsonl", "--report", "report.json"]) == 0
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    run(arguments.split())
    written = capsys.readouterr().err
    assert (shown in written and written.endswith("\r\x1b[K\r")) if on_terminal else not written
