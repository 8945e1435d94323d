"""Exports and labels that a spreadsheet or an editor has saved again."""

import json
import zipfile

import pytest

from tests.otlp.reading import read, read_bytes
from tests.sources import generated
from tests.sources.generated import TABULAR, call_in, calls, expected, pandas_table, table
from tests.sources.test_exports import SCORE, notes
from tracegrade.otlp import NotTraces

MADE = [call._replace(text="Zürich") for call in calls(0, 3)]


def renamed(rows, rename):
    return [{rename(key): cell for key, cell in row.items()} for row in rows]


SAVES = {
    "semicolons and a sep line": lambda rows: b"sep=;\r\n" + table(rows, repr, delimiter=";"),
    "PowerShell": lambda rows: ("#TYPE Object\r\n" + table(rows, repr, quoting=1).decode()).encode("utf-16"),
    "headings in capitals": lambda rows: pandas_table(renamed(rows, str.upper)),
    "headings as words": lambda rows: pandas_table(renamed(rows, lambda key: key.replace("_", " ").capitalize() + " ")),
    "row numbers": lambda rows: pandas_table([{"Unnamed: 0": number} | row for number, row in enumerate(rows)]),
    "blank rows and columns": lambda rows: pandas_table([row | {"": ""} for row in rows]) + b"  \r\n,,,\r\n",
    "two files joined": lambda rows: b"".join(b"\xef\xbb\xbf" + pandas_table(some) for some in (rows[:1], rows[1:])),
}


@pytest.mark.parametrize("tool", [tool for tool in TABULAR if tool is not generated.cloudwatch_event])
@pytest.mark.parametrize("save", SAVES)
def test_a_table_reads_the_same_however_it_was_saved(tool, save, tmp_path):
    records, problems = read_bytes(tmp_path, SAVES[save]([tool(call) for call in MADE]))
    assert (list(map(call_in, records)), problems) == (expected(tool, MADE), [])


@pytest.mark.parametrize(
    ("tool", "change", "cause"),
    [
        (generated.langfuse, {"startTime": "2027-01-15 08:00"}, "lost its seconds"),
        (generated.langfuse, {"startTime": "46402.3333"}, "count of days"),
        (generated.langfuse, {"startTime": "01/02/2027 08:00:05"}, "does not start with a year"),
        (generated.langfuse, {"traceId": "1.23457E+31"}, "a spreadsheet has rounded"),
        (generated.langfuse, {"input": "x" * 32_767}, "where a spreadsheet cuts it"),
        (generated.langfuse, {"name ": "other"}, "two columns are called 'name'"),
        (generated.langsmith, {"prompt_tokens": "1.201"}, "not a whole number"),
        (generated.langsmith, {"prompt_tokens": "1,201"}, "fraction or thousands"),
        (generated.feedback, {"comment": "#NAME?"}, "spreadsheet's error"),
        (generated.feedback, {"Score": "0.5"}, "two columns give its score"),
    ],
)
def test_what_a_spreadsheet_spoiled_is_named(tool, change, cause, tmp_path):
    _, [problem] = read_bytes(tmp_path, table([tool(MADE[0]) | change]))
    assert (problem.place, cause in problem.cause) == ("line 2", True)


@pytest.mark.parametrize(
    "text",
    [
        pandas_table([generated.phoenix(MADE[0])]).decode(),
        json.dumps(generated.feedback(MADE[0]), ensure_ascii=False),
    ],
)
def test_a_file_in_a_windows_code_page_is_read_and_is_a_loss(text, tmp_path):
    [record], [problem] = read_bytes(tmp_path, text.encode("cp1252"))
    assert (call_in(record).text, "not UTF-8" in problem.cause) == ("Z\ufffdrich", True)


@pytest.mark.parametrize(("cell", "score"), [("0,25", 0.25), ("25%", 0.25), ("WAHR", 1), ("\uff10.\uff15", 0.5)])
def test_a_score_in_a_spreadsheets_own_spelling(cell, score, tmp_path):
    row = SCORE | {"data_type": "NUMERIC", "value": cell, "timestamp": "2027/01/02 13:05"}
    assert notes(read_bytes(tmp_path, table([row]))[0])[0][1] == score


def test_two_columns_of_comments_are_both_kept(tmp_path):
    records, _ = read_bytes(tmp_path, table([generated.feedback(MADE[0]) | {"Remarks": "Checked"}]))
    assert call_in(records[0]).text == "Zürich\nChecked"


def test_a_workbook_is_to_be_saved_as_csv(tmp_path):
    with zipfile.ZipFile(tmp_path / "labels.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(NotTraces, match="save its sheet as CSV"):
        read(tmp_path / "labels.xlsx")
    assert "save its sheet as CSV" in read(tmp_path)[1][0].cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [('```json\n{"trace_id": 1}\n```', "Remove the text before"), ("[\n{\u201cscore\u201d: 1}]", "At line 2")],
)
def test_json_that_is_wrong_from_its_start_has_its_place_named(text, cause, tmp_path):
    with pytest.raises(NotTraces, match=cause):
        read_bytes(tmp_path, text.encode())
