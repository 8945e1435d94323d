"""What holds for a file of cases in every format, on seeded input."""

import random

import msgspec
import pytest

from tests.sources.generated import awkward_text
from tests.sources.test_properties import mutated
from tracegrade.model.errors import InputError
from tracegrade.model.runs import ToolUse
from tracegrade.suite.golden import load_cases
from tracegrade.suite.golden.failures import RECORDED_CALLS_KEY, recorded_calls
from tracegrade.suite.golden.writing import add_cases

every_format = pytest.mark.parametrize("suffix", [".jsonl", ".json", ".yaml", ".csv", ".tsv"])


def written(path, seed, count):
    draw = random.Random(seed)

    def text():
        return awkward_text(draw).replace("\r", "")

    made = [
        (f"run-{n}", text(), f"\u201c{n}\u201d", [ToolUse("find", {text(): [text(), n]}, text(), succeeded=True)])
        for n in range(count)
    ]
    entries = [
        {"case_id": name, "input": asked, "expected_output": due, "metadata": {RECORDED_CALLS_KEY: calls}}
        for name, asked, due, calls in made
    ]
    add_cases(msgspec.to_builtins(entries), path)
    return made


@every_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cases_and_their_recordings_read_back_as_windows_saves_them(suffix, encoding, tmp_path):
    made = written(path := tmp_path / f"cases{suffix}", 0, 30)
    path.write_text(path.read_text("utf-8-sig"), encoding, newline="\r\n")
    assert [(it.case_id, it.input, it.expected_output, recorded_calls(it)) for it in load_cases(path)] == made


@every_format
def test_a_changed_byte_gives_every_case_or_an_error_that_names_the_file(suffix, tmp_path):
    written(path := tmp_path / f"cases{suffix}", 1, 3)
    data, draw = path.read_bytes(), random.Random(1)
    for _ in range(80):
        path.write_bytes(changed := mutated(data, draw))
        try:
            assert len(load_cases(path)) >= 3, changed
        except InputError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "id,input\n1.23457E+15,Hi", "row 2: id: .* rounded"),
        ("a.csv", "input,expected output\nHi,#NAME?", "row 2: expected output: .* spreadsheet's error"),
        ("a.csv", "input,args\nHi,{\u201cid\u201d: 1}", "row 2: args: .* straight double quotes"),
        ("a.jsonl", '{"input": "a"}\n{"input": "b", "input": "c"}', "line 2: the key 'input' appears twice"),
        ("a.xlsx", "PK", "must end in"),
    ],
)
def test_what_was_spoiled_in_typing_or_saving_is_named(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(InputError, match=cause):
        load_cases(tmp_path / name)


@every_format
@pytest.mark.parametrize("answer", ["#N/A", "'#REF!"])
def test_an_answer_that_looks_like_a_spreadsheets_error_reads_back(suffix, answer, tmp_path):
    add_cases([{"case_id": "a", "input": "What is in B2?", "expected_output": answer}], path := tmp_path / f"a{suffix}")
    assert load_cases(path)[0].expected_output == answer
