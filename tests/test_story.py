"""The story of docs/tutorial.md, on the bundled example."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.optional import ROOT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(ROOT / "examples" / "support", tmp_path_factory.mktemp("story") / "support")


def tracegrade(folder, line):
    command = [sys.executable, "-c", "from tracegrade.cli import main; main()", *line.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "Error" not in done.stderr
    return done.returncode, " ".join(done.stdout.split())


@pytest.fixture(scope="module")
def graded(folder):
    days = ("yesterday", "today", "no-content")
    return {day: tracegrade(folder, f"grade {day}.jsonl --report {day}.json") for day in days}


def test_yesterday_is_accepted(graded):
    code, shown = graded["yesterday"]
    assert code == 0
    assert "71 passed, 1 failed" in shown


def test_today_breaks_the_policy(graded):
    code, shown = graded["today"]
    assert code == 1
    assert "refunds_are_capped is critical and failed 2 cases" in shown


def test_compare_rejects_today_and_the_page_explains_why(folder, graded):
    line = "compare yesterday.json today.json --max-drop 0.05 --output change.json --html today.html"
    assert tracegrade(folder, line)[0] == 1
    change = json.loads((folder / "change.json").read_text())
    assert {check["name"]: check["decision"] for check in change["checks"]} == {
        "max_cost": "accept",
        "no_tool_errors": "accept",
        "not_empty": "accept",
        "refunds_are_capped": "indeterminate",
        "tool_call_accuracy": "reject",
    }
    regressed = {flip["case_id"] for flip in change["flips"] if flip["direction"] == "regressed"}
    assert len(regressed) == 12
    assert all(case_id.startswith("refund-") for case_id in regressed)
    page = (folder / "today.html").read_text(encoding="utf-8")
    assert "tool_call_accuracy went from 100.0% to 83.3%" in page
    assert "Refunded 99 euros" in page


def test_the_default_margin_rejects_today_too(folder, graded):
    assert tracegrade(folder, "compare yesterday.json today.json")[0] == 1


def test_without_content_there_is_no_decision_but_a_remedy(folder, graded):
    for code, shown in (graded["no-content"], tracegrade(folder, "compare yesterday.json no-content.json")):
        assert code == 2
        assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in shown
