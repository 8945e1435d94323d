import json

import pytest

from tests.support.graded import grade, imported
from tracegrade import NotEmpty
from tracegrade.batch import reports
from tracegrade.report import Summary, encode_case, open_report
from tracegrade.views.outputs import ReportView


@pytest.fixture
def report(monkeypatch):
    monkeypatch.setattr(reports, "BYTES_PER_WORKER", 1)
    monkeypatch.setattr(reports, "cores", lambda: 3)
    return grade([imported(number, output="Yes." * (number % 3)) for number in range(11)], NotEmpty())


@pytest.mark.parametrize("indent", [None, 2])
def test_workers_fill_the_sinks_as_one_process_does(tmp_path, report, indent):
    (tmp_path / "report.json").write_text(json.dumps(report.to_dict(), indent=indent))
    saved, summary, lines = open_report(tmp_path / "report.json"), Summary(), ReportView()
    with reports.filled_from([summary, lines], saved) as spool:
        assert list(spool.rows(lines)) == list(map(encode_case, report))
    (tmp_path / "report.json").unlink()
    assert (saved.header, summary.to_dict()) == (report.header, report.summary.to_dict())


@pytest.mark.parametrize("index", [3, 4, 5])
def test_each_worker_checks_its_digests(tmp_path, report, index):
    stored = report.to_dict()
    stored["cases"][index]["trials"][0]["output"] = "No."
    (tmp_path / "report.json").write_text(json.dumps(stored))
    filling = reports.filled_from([Summary()], open_report(tmp_path / "report.json"))
    with pytest.raises(ValueError, match=rf"report.json: cases\[{index}\].trials\[0\]: the digest"), filling:
        pass
