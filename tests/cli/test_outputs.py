"""No command loses a file, widens who can read one, or leaves an accept behind that it did not reach."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.cli import COMMAND, refused, tracegrade
from tests.support.spans import order_run, write_traces
from tracegrade.cli import run

OUTPUTS = {f"--{name}": f"out.{name}" for name in ("report", "decision", "html", "junit", "markdown", "csv")}
ALL_OUTPUTS = [word for pair in OUTPUTS.items() for word in pair]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_traces(tmp_path / "a.jsonl", order_run())
    write_traces(tmp_path / "b.jsonl", order_run("b" * 32))
    return tmp_path


@pytest.mark.parametrize("command", [*(f"grade {option}" for option in OUTPUTS), "import -o", "import --as-golden -o"])
@pytest.mark.parametrize("sources", ["b.jsonl", "file://{}/a.jsonl", "."])
def test_a_trace_file_is_never_replaced(folder, capsys, command, sources):
    before = (folder / "a.jsonl").read_bytes()
    assert run([*command.split(), "a.jsonl", sources.format(folder)]) == 2
    assert "a.jsonl is an input or some other file" in capsys.readouterr().err
    assert (folder / "a.jsonl").read_bytes() == before


def test_each_output_replaces_its_own_kind_and_no_other(folder):
    assert run(["grade", "a.jsonl", *ALL_OUTPUTS]) == run(["grade", "a.jsonl", *ALL_OUTPUTS]) == 0
    (folder / "cases.csv").write_text("input,expected output\nHi,Hello\n")
    (folder / "package.json").write_text('{"name": "shop"}')
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    for option, own in OUTPUTS.items():
        for other in files.keys() - {own}:
            assert run(["grade", "a.jsonl", option, other]) == 2
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files


def test_an_input_of_the_outputs_own_kind_is_kept_too(folder):
    assert run(["grade", "a.jsonl", "--report", "old.json"]) == run(["import", "a.jsonl", "-o", "cases.jsonl"]) == 0
    (folder / "golden.yaml").write_text("cases: cases.jsonl")
    assert "is an input, so" in refused("grade", "old.json", "--report", "old.json")
    assert "is an input, so" in refused("grade", "a.jsonl", "--baseline", "old.json", "--report", "old.json")
    assert "is an input, so" in refused("import", "a.jsonl", "--config", "golden.yaml", "-o", "cases.jsonl")
    with (folder / "old.json").open() as file:
        assert "is an input, so" in refused("grade", "-", "--report", "old.json", stdin=file)


@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o644, 0o644), (0o400, 0o600)])
def test_outputs_are_as_private_as_the_most_private_input(folder, mode, expected):
    (folder / "out.html").write_text("<!doctype html>")
    (folder / "out.html").chmod(0o644)
    (folder / "a.jsonl").chmod(mode)
    assert tracegrade("grade", "*.jsonl", *ALL_OUTPUTS, umask=0o022).returncode == 0
    assert tracegrade("view", "out.report", "--html", "out.again", umask=0o022).returncode == 0
    with (folder / "a.jsonl").open() as file:
        assert tracegrade("import", "-", "-o", "out.cases", stdin=file, umask=0o022).returncode == 0
    assert {path.stat().st_mode & 0o777 for path in folder.glob("out.*")} == {expected}


def test_a_private_folder_makes_outputs_outside_it_private(folder):
    (private := folder / "private").mkdir(0o700)
    (folder / "a.jsonl").rename(private / "a.jsonl")
    tracegrade("grade", "private/a.jsonl", "--report", "out.json", "--html", "private/out.html", umask=0o022)
    assert [(folder / name).stat().st_mode & 0o777 for name in ("out.json", "private/out.html")] == [0o600, 0o644]


def test_queries_and_python_keep_inputs_private_too(folder):
    (folder / "a.jsonl").chmod(0o600)
    tracegrade("sql", "*.jsonl", "-q", "SELECT input FROM runs", "-o", "out.csv", umask=0o022)
    program = (
        "from tracegrade import *; cases = OTLPImporter('a.jsonl').load();"
        "EvalSuite('s').add_evaluators(NotEmpty()).run_on_cases([(cases[0], 'Hi')]).save_json('out.json')"
    )
    subprocess.run([sys.executable, "-c", program], check=True, umask=0o022)
    assert [(folder / name).stat().st_mode & 0o777 for name in ("out.csv", "out.json")] == [0o600, 0o600]


def test_a_table_replaces_neither_an_export_nor_labels_that_it_reads(folder):
    files = {
        "chats.csv": 'id,messages\n1,"[{""role"": ""user"", ""content"": ""Hi""}]"\n',
        "labels.csv": f"trace_id,label\n{'b' * 32},good\n",
    }
    for (name, text), source in zip(files.items(), ["a.jsonl", "."], strict=True):
        (folder / name).write_text(text)
        assert run(["sql", "-q", "SELECT 1", "-o", name, source]) == 2
        assert (folder / name).read_text() == text
    assert [run(["sql", "-q", "SELECT * FROM runs", "-o", "runs.csv", "."]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("failing", ["absent.jsonl", "a.jsonl --config absent.yaml", "a.jsonl --since soon"])
def test_an_earlier_accept_does_not_outlive_a_failed_run(folder, failing):
    assert run(["grade", "a.jsonl", "--decision", "decision.json"]) == 0
    assert run(["grade", *failing.split(), "--decision", "decision.json"]) == 2
    assert not (folder / "decision.json").exists()


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", ">&- 2>&-"])
def test_an_error_that_cannot_be_printed_is_still_no_rejection(redirection):
    for arguments in ("grade absent.jsonl", "grade --no-such-option"):
        assert subprocess.run(f"{shlex.join(COMMAND)} {arguments} {redirection}", shell=True).returncode == 2


def test_a_sample_is_recorded_and_golden_cases_are_counted_as_written(folder, capsys):
    assert run(["grade", "a.jsonl", "b.jsonl", "--sample", "0.999", "--report", "report.json"]) == 0
    assert json.loads((folder / "report.json").read_text())["tracegrade"]["sources"]["sample"] == 0.999
    assert run(["import", "a.jsonl", "b.jsonl", "--as-golden", "-o", "golden.jsonl"]) == 0
    assert "Cases written: 1." in capsys.readouterr().err
    assert len((folder / "golden.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize("name", ["tracegrade.yml", "Tracegrade.YAML", ".tracegrade.yaml", "tracegrade.yaml.txt"])
def test_the_config_is_found_under_the_names_that_people_give_it(folder, capsys, name):
    (folder / name).write_text("evaluators: [forbidden_tools: {tools: [find_order]}]")
    assert run(["grade", "a.jsonl"]) == 1
    (folder / "tracegrade.yaml").write_text("{}")
    assert run(["grade", "a.jsonl"]) == 2
    assert "Both" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["", "# to do\n", "evaluators: []"])
def test_an_empty_config_is_not_the_defaults(folder, capsys, text):
    (folder / "ci.yaml").write_text(text)
    assert run(["grade", "a.jsonl", "--config", "ci.yaml"]) == run(["grade", "a.jsonl", "--config", os.devnull]) == 2
    assert capsys.readouterr().err.count("is empty") == 2
    assert run(["grade", "a.jsonl", "--config", ""]) == 2


def test_settings_that_match_nothing_are_named(folder, capsys):
    rates = "{input_cost_per_token: 1e-7, output_cost_per_token: 1e-7}"
    prices = f"prices: {{gpt-4o-mini: {rates}, our-finetun: {rates}}}"
    (folder / "tracegrade.yaml").write_text(f"tags: service.name, tennant\n{prices}")
    assert run(["grade", "a.jsonl"]) == 0
    [tag, price] = capsys.readouterr().err.splitlines()
    assert ("'tennant'" in tag, "'our-finetun'" in price) == (True, True)
    (folder / "tracegrade.yaml").write_text(f"{prices}\nevaluators: [relevance: {{model: our-finetun}}]")
    assert (run(["runs", "a.jsonl"]), capsys.readouterr().err) == (0, "")
