import json

import pytest

from tests.support.cli import refused, tracegrade
from tests.support.spans import agent, chat, tool
from tracegrade import NotEmpty
from tracegrade.batch.diagnosing import diagnose
from tracegrade.otlp.writing import encode_json

CLAIM = "Your refund has been issued <script>\x1b[2J @team"


def exchange(number, request, answer, refund=None, conversation=None, crash=None):
    """`refund` is None for no call, or else whether the call worked."""
    shared = {"trace": f"{number:032x}"}
    start = number * 100
    more = {"gen_ai.conversation.id": conversation}
    spans = [
        agent(1, 0, request, answer, more=more, at=(start, start + 90), error=crash, **shared),
        chat(3, 1, request, answer, at=(start + 50, start + 60), **shared),
    ]
    if refund is not None:
        outcome = {"returned": "ok"} if refund else {"error": "card declined"}
        spans.append(tool(2, 1, "issue_refund", {"item": "lamp"}, at=(start + 10, start + 20), **outcome, **shared))
    return spans


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spans = [
        *exchange(1, "Refund the lamp.", CLAIM, refund=False),
        *exchange(2, "Refund the lamp.", "I have refunded it.", refund=True, conversation="c"),
        # Its prompt holds no earlier turn, so only the conversation shows that this is true.
        *exchange(3, "Did that work?", "Yes, I have refunded it.", conversation="c"),
        *exchange(4, "Hello?", None, crash="KeyError: 'user'"),
    ]
    (tmp_path / "traces.jsonl").write_bytes(encode_json(spans) + b"\n")
    return tmp_path


def problems(*arguments):
    done = tracegrade("diagnose", "traces.jsonl", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return {problem["check"]: problem for problem in map(json.loads, done.stdout.splitlines())}


def test_a_line_for_each_problem(folder):
    found = problems("--examples", "all")
    assert set(found) == {"no_false_success", "no_tool_errors", "run_errors"}
    assert found["no_false_success"] == {
        "check": "no_false_success",
        "cause": "issue_refund",
        "severity": "major",
        "runs": 1,
        "share": 0.25,
        "summary": "The answer reports success after issue_refund failed.",
        "where": {},
        "first_seen": "2027-01-02T13:03:20.100Z",
        "last_seen": "2027-01-02T13:03:20.100Z",
        "examples": [{"trace_id": f"{1:032x}", "span_id": f"{2:016x}", "evidence": CLAIM}],
    }


def test_views_keep_text_as_text_and_the_printed_config_rejects(folder):
    done = tracegrade("diagnose", "traces.jsonl", "--html", "p.html", "--markdown", "p.md")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "3 major problems and 0 minor in 4 runs.")
    page, comment = (folder / "p.html").read_text(), (folder / "p.md").read_text()
    for shown in (done.stdout, page, comment):
        assert "Your refund has been issued" in shown
        assert "\x1b" not in shown
    assert "issued <script>" not in page + comment
    assert "@team" not in comment
    (folder / "tracegrade.yaml").write_text(done.stdout[done.stdout.index("evaluators:") :])
    graded = tracegrade("grade", "traces.jsonl")
    assert graded.returncode == 1, graded.stderr
    assert "no_false_success" in graded.stdout


def test_the_configs_own_checks_run_beside_the_detectors(folder):
    (folder / "checks.py").write_text("def is_short(output):\n    print('noise')\n    return len(output) < 22\n")
    (folder / "tracegrade.yaml").write_text(
        "evaluators:\n  - python: checks.py:is_short\n  - forbidden_tools: {tools: 'Issue_Refund, wipe'}\n"
    )
    found = problems("--examples", "0")
    assert (found["is_short"]["runs"], found["is_short"]["examples"]) == (2, [])
    assert found["forbidden_tools"]["cause"] == "issue_refund"
    assert "no_false_success" in found


def test_the_python_function(folder):
    diagnosis = diagnose("traces.jsonl", evaluators=[NotEmpty()])
    assert [problem.check for problem in diagnosis.problems] == ["no_false_success", "no_tool_errors", "run_errors"]
    assert diagnosis.checks["not_empty"] == {"pass": 3, "fail": 0, "skipped": 1, "error": 0}


def test_mistakes(folder):
    assert "neither a number" in refused("diagnose", "traces.jsonl", "--examples", "-1")
    assert "standard output" in refused("diagnose", "traces.jsonl", "--json", "--html", "-")
