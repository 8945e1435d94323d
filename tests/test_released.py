"""What a released version wrote opens whole, and decides as it did. The store has its own tests."""

import gzip
import json
import shutil

import pytest

from tests.support.optional import ROOT
from tracegrade import AcceptancePolicy, EvalReport, compare
from tracegrade.cli import run
from tracegrade.suite.golden import load_cases


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/support", tmp_path / "support"))
    for path in (ROOT / "tests/fixtures/released/096dac1").glob("*.json*.gz"):
        (tmp_path / "support" / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return tmp_path / "support"


@pytest.mark.parametrize("name", ["yesterday.json", "today.json"])
def test_a_report_is_saved_again_as_it_was(folder, name):
    stored, saved = json.loads((folder / name).read_bytes()), EvalReport.load(name).to_dict()
    ours = saved["summary"].pop("tracegrade")
    assert stored["summary"].pop("tracegrade").items() <= ours.items()
    assert saved == stored
    assert run(["view", name, "--html", "page.html", "--csv", "results.csv", "--junit", "junit.xml"]) == 0


def test_the_same_decision_and_comparison_are_reached(folder):
    yesterday, today = map(EvalReport.load, ("yesterday.json", "today.json"))
    decision = AcceptancePolicy.from_dict(yesterday.tracegrade["policy"]).evaluate(yesterday)
    assert decision.to_dict() == json.loads((folder / "yesterday.decision.json").read_bytes())
    stored = json.loads((folder / "comparison.json").read_bytes())
    compared = json.loads(json.dumps(compare(yesterday, today, max_drop=0.05).to_dict()))
    assert {key: compared[key] for key in stored} == stored


def test_a_regraded_baseline_still_shows_the_regression():
    assert run(["grade", "yesterday.json", "--report", "baseline.json"]) == 0
    assert run(["grade", "yesterday.jsonl", "--baseline", "baseline.json", "--max-drop", "0.1"]) == 0
    assert run(["grade", "today.jsonl", "--report", "now.json"]) == 1
    assert run(["compare", "baseline.json", "now.json", "--max-drop", "0.05"]) == 1


@pytest.mark.parametrize("name", ["cases.jsonl", "golden-from-runs.jsonl"])
def test_cases_open_whole_and_match_their_runs(folder, name):
    stored = [json.loads(line) for line in (folder / name).read_text("utf-8").splitlines()]
    assert [(case.case_id, case.input) for case in load_cases(name)] == [(it["case_id"], it["input"]) for it in stored]
    (folder / "old.yaml").write_text(f"cases: {name}\nevaluators: [not_empty]")
    assert run(["grade", "yesterday.jsonl", "--config", "old.yaml", "--report", "report.json"]) == 0
    assert EvalReport.load("report.json").tracegrade["sources"]["matched_runs"] == 72
