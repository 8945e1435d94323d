import io
import subprocess
import sys

import pytest
from rich.cells import cell_len

from tests.support.graded import grade, imported
from tests.views.samples import MARKUP, POLICY, answers, everywhere, mixed
from tracegrade import AcceptancePolicy, CheckRequirement, NotEmpty, compare
from tracegrade.model.gaps import REMEDIES
from tracegrade.model.runs import ModelCall
from tracegrade.report.costs import Costs
from tracegrade.views.run_list import Footer, print_runs
from tracegrade.views.tables import models
from tracegrade.views.terminal import print_comparison, print_decision, print_summary


@pytest.fixture(autouse=True)
def wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


def list_runs(runs):
    footer = Footer()
    for run in runs:
        footer.add(run)
    print_runs(runs, footer)


def runs_of(report):
    return [result.trials[0].run for result in report]


def rows(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_summary_leads_with_the_decision_and_fits_a_screen(capsys):
    report = mixed()
    print_summary(report.header, report.summary, POLICY.evaluate(report))
    lines = rows(capsys)
    assert lines[0] == "REJECT The policy is not met."
    expected = [
        "Suite Test, 4 cases: 1 passed, 1 failed, 1 crashed, 1 partly checked",
        "no_tool_errors 1/2 50% 9.5% to 90.5% 50%",
        "acme/private 1 unknown unknown unknown",
        "Total cost: unknown (at least $0.000135)",
        f"- {2:032x} refund failed: card declined",
        f"- content_not_recorded (1 run): {REMEDIES['content_not_recorded']} Set CAPTURE=1.",
    ]
    assert [line for line in lines if line in expected] == expected
    assert len(lines) < 30


@pytest.mark.parametrize(("height", "times"), [(10, 2), (60, 1)])
def test_a_decision_that_scrolls_away_is_repeated(capsys, monkeypatch, height, times):
    monkeypatch.setenv("LINES", str(height))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    report = mixed()
    print_summary(report.header, report.summary, POLICY.evaluate(report))
    assert rows(capsys).count("REJECT The policy is not met.") == times


def test_decision_lists_every_finding(capsys):
    decision = AcceptancePolicy.requiring(f"absent_{n}" for n in range(9)).evaluate(mixed())
    print_decision(decision)
    first, *findings = rows(capsys)
    assert first.startswith("INDETERMINATE")
    assert findings == [f"- {finding.message}" for finding in decision.findings]


def test_comparison_shows_the_change_and_the_flips(capsys):
    print_comparison(compare(answers(*["yes"] * 20), answers(*["yes", "no"] * 10)))
    lines = rows(capsys)
    assert lines[0] == "REJECT A pass rate fell by more than 2 points from the baseline."
    assert any(line.startswith("exact_match 100% 50% -50.0 ") and line.endswith("reject") for line in lines)
    assert f"- regressed {2:032x} exact_match: Expected 'yes', got 'no'." in lines
    assert "... and 5 more flips" in lines


def test_a_regression_outweighs_a_policy_that_is_met(capsys):
    report = answers(*["yes", "no"] * 10)
    decision = AcceptancePolicy([CheckRequirement("exact_match", min_pass_rate=0.5)]).evaluate(report)
    print_summary(report.header, report.summary, decision, compare(answers(*["yes"] * 20), report))
    assert rows(capsys)[0].startswith("REJECT The policy is met. A pass rate fell")


def test_runs_show_unknown_and_end_with_remedies(capsys):
    list_runs(runs_of(mixed()))
    lines = rows(capsys)
    assert lines[1].endswith("800 ms 0 940 $0.0000450 Where is order 7? It ships today.")
    assert lines[3].endswith("Cancel it error: rate limited")
    assert lines[4].endswith("unknown unknown unknown unknown 1 (not recorded) (not recorded)")
    assert "4 runs, 1 ended in an error. Total cost: unknown (at least $0.000135)" in lines
    assert lines[-1].endswith("Set CAPTURE=1.")


def test_sums_over_a_partial_trace_are_lower_bounds(capsys):
    list_runs([imported(gaps=["missing_spans"]).run])
    assert " 0+ 940+ $0.0000450+ " in rows(capsys)[1]


@pytest.mark.parametrize("width", [80, 100, 120, 160])
def test_rows_fit_the_width(capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    list_runs([imported(input="日本語" * 99, output="long\nanswer " * 99, agent="a" * 99).run])
    assert max(map(cell_len, capsys.readouterr().out.splitlines())) < width


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_trace_text_stays_text_on_any_terminal(monkeypatch, encoding):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(terminal, "isatty", lambda: True, raising=False)
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setenv("NO_COLOR", "1")
    report = everywhere("::error::" + MARKUP[-20:])
    print_summary(report.header, report.summary, POLICY.evaluate(report), compare(report, report))
    list_runs(runs_of(report))
    shown = terminal.buffer.getvalue().decode(encoding)
    assert "\\x1b[31m\\x00\\u202e[red]" in shown
    assert not set(shown) & set("\x1b\x00\u202e")


def test_plain_runs_load_no_heavy_library():
    program = (
        "import sys; from tracegrade.model.runs import AgentRun; from tracegrade.views.run_list import *;"
        "print_runs([AgentRun('a', 'b')], Footer()); assert not {'rich', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize(("second", "shown"), [((100, 20), ("400", "80")), ((None, None), (">=300", ">=60"))])
def test_tokens_are_a_lower_bound_when_a_call_lacks_them_not_when_it_lacks_a_price(second, shown):
    costs = Costs()
    for read, written in ((300, 60), second):
        costs.add_call(ModelCall("ours", "mine", read, written))
    assert models(costs).rows[0][2:4] == shown


def test_an_unknown_cost_casts_no_doubt_on_the_pass_rates(capsys):
    unknown = {"cost_usd": None, "gaps": ["usage_not_recorded"]}
    before = grade([imported(n) for n in range(1, 41)], NotEmpty())
    after = grade([imported(n, **unknown) for n in range(41, 81)], NotEmpty())
    print_comparison(compare(before, after, max_drop=0.1, max_cost_rise=0.2))
    assert capsys.readouterr().out.startswith("INDETERMINATE  No pass rate fell by more than 10 points")
