"""The decisions that multivon-eval reached, for each of its reports under each policy."""

import json
from pathlib import Path

import pytest

from tracegrade import AcceptancePolicy, EvalReport
from tracegrade.report import open_report

REPORTS = Path(__file__).parents[1] / "fixtures" / "reports"
ROWS = [json.loads(line) for line in (REPORTS / "decisions.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['report']}-{row['policy']}")
def test_decision_matches(row):
    path = REPORTS / f"{row['report']}.json"
    policy = AcceptancePolicy.load(REPORTS / "policies" / f"{row['policy']}.json")
    loaded = EvalReport.from_dict(json.loads(path.read_bytes()))
    for report in (loaded, open_report(path), EvalReport.from_dict(loaded.to_dict())):
        decision = policy.evaluate(report).to_dict()
        assert all(finding.pop("message").endswith(".") for finding in decision["findings"])
        assert {"report": row["report"], "policy": row["policy"], **decision} == row


def test_every_row_is_there():
    assert len(ROWS) == 99
