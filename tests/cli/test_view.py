from xml.etree import ElementTree

import pytest

from tests.support.corpus import traces_path
from tests.support.optional import need_shared
from tests.views.samples import POLICY, answers, mixed
from tracegrade import EvalReport
from tracegrade.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = mixed()
    report.tracegrade["policy"] = POLICY.to_dict()
    report.save_json("report.json")
    return tmp_path


def test_it_shows_the_saved_policys_decision_and_exits_0(folder, capsys):
    assert run(["view", "report.json", "--html", "out/r.html", "--markdown", "r.md", "--csv", "r.csv"]) == 0
    assert capsys.readouterr().out.startswith("REJECT")
    assert "<title>Reject: Test</title>" in (folder / "out/r.html").read_text("utf-8")


def test_another_policy_overrides_it(folder, capsys):
    (folder / "lenient.yaml").write_text("max_error_rate: 1\nchecks: [{evaluator: not_empty, min_coverage: 0.5}]")
    assert run(["view", "report.json", "--policy", "lenient.yaml"]) == 0
    assert capsys.readouterr().out.startswith("ACCEPT")


def test_it_renders_what_grade_rendered(folder):
    run(["grade", str(traces_path("pydantic-ai")), "--report", "graded.json", "--html", "graded.html"])
    assert run(["view", "graded.json", "--html", "viewed.html"]) == 0
    assert (folder / "viewed.html").read_bytes() == (folder / "graded.html").read_bytes()


def test_it_compares_with_a_baseline(capsys):
    answers(*["yes"] * 20).save_json("old.json")
    answers(*["yes", "no"] * 10).save_json("new.json")
    assert run(["view", "new.json", "--baseline", "old.json", "--max-drop", "0.1"]) == 0
    assert capsys.readouterr().out.startswith("REJECT  A pass rate fell by more than 10 points")


def test_an_output_on_stdout_is_alone_there(capfd):
    assert run(["view", "report.json", "--junit", "/dev/stdout"]) == 0
    assert ElementTree.fromstring(capfd.readouterr().out).get("tests") == "4"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.json"], "Cannot read absent.json"),
        (["report.json", "--html", "report.json"], "is an input"),
        (["report.json", "--html", "a", "--csv", "a"], "two outputs"),
        (["report.json", "--html", "a", "--trace-url", "file:///{trace_id}"], "must start with http"),
    ],
)
def test_bad_arguments_exit_2_and_write_nothing(folder, capsys, arguments, message):
    assert run(["view", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["report.json"]


def test_it_renders_reports_of_other_tools_and_legacy_ones(folder):
    paths = sorted(need_shared("reports").glob("*.json"))
    assert paths
    for path in paths:
        assert run(["view", str(path), "--html", "h", "--junit", "j", "--markdown", "m", "--csv", "c"]) == 0
        report, xml = EvalReport.load(path), ElementTree.parse(folder / "j")
        unchecked = report.passed - report.summary.standings["passed"]
        counts = [len(list(xml.iter(tag))) for tag in ("testcase", "failure", "error", "skipped")]
        assert counts == [report.total, report.failed, report.errors, report.skipped + unchecked]
        assert (folder / "h").read_text("utf-8").count('<details id="case=') == report.total
