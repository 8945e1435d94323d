"""`tracegrade sql`, and the views."""

import csv
import json
import stat

import pytest

from tests.store.filling import fill
from tests.support.cli import refused, runs_in, tracegrade
from tests.support.corpus import traces_path
from tests.support.optional import ROOT, need_module
from tests.support.traffic import agent_run
from tracegrade.model.annotations import Annotation
from tracegrade.model.errors import InputError
from tracegrade.model.runs import ModelCall, ToolUse
from tracegrade.store.sql import describe_views, query


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    spans = [*agent_run(1, answer="=1+1"), *agent_run(2, answer="\x1b[2J緑茶\nnext", tool_error=True, model="other")]
    return fill(tmp_path_factory.mktemp("sql"), spans)


def rows(*arguments):
    done = tracegrade("sql", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_views_of_a_file_hold_its_run_records(tmp_path):
    folder = tmp_path / "data"
    tracegrade("store", file := traces_path("otel-langchain"), "--data", folder)

    def view(name, order):
        with query(folder, f"SELECT {name}.* FROM {name} JOIN runs r USING (run_id) ORDER BY {order}") as result:
            return [dict(zip(result.columns, row, strict=True)) for row in result.rows]

    runs, found = runs_in(file), rows(file, "--query", "SELECT * FROM runs ORDER BY started_at")
    pairs = [*zip(found, (run | run["usage"] for run in runs), strict=True)]
    for name in ("llm_calls", "tool_calls"):
        pairs += zip(view(name, "r.started_at, position"), (call for run in runs for call in run[name]), strict=True)
    assert len(pairs) > 20
    for row, record in pairs:
        for column in row.keys() & record.keys():
            is_json = isinstance(row[column], str) and not isinstance(record[column], str)
            assert (json.loads(row[column]) if is_json else row[column]) == record[column], column


def test_every_field_of_a_call_is_a_column_and_every_column_is_in_the_manual():
    views, manual = describe_views(), (ROOT / "docs" / "reference.md").read_text("utf-8")
    for view, record in (("llm_calls", ModelCall), ("tool_calls", ToolUse), ("annotations", Annotation)):
        assert set(record.__struct_fields__) <= set(views[view])
    assert [column for columns in views.values() for column in columns if f"`{column}`" not in manual] == []


def test_daily_totals_are_those_of_the_runs(data):
    def answer(text):
        with query(data, text) as result:
            return sorted(result.rows)

    assert answer(
        "SELECT day, value, runs, round(cost_usd, 9), unpriced_runs FROM daily_totals WHERE key = 'model'"
    ) == answer("SELECT date(started_at), model, 1, round(cost_usd, 9), cost_usd ISNULL FROM runs")


def test_with_no_query_it_lists_the_views(data):
    assert {row["view"]: row["columns"] for row in rows(data)} == describe_views()
    assert "tool_calls   run_id, position, name" in tracegrade("sql", data).stdout


def test_a_table_keeps_text_plain_and_the_unknown_unknown(data):
    printed = tracegrade("sql", data, "--query", "SELECT run_id, cost_usd, output FROM runs ORDER BY 1").stdout
    assert [line.split()[:2] for line in printed.splitlines()] == [
        ["run_id", "cost_usd"],
        ["1", "0.0012"],
        ["2", "NULL"],
    ]
    assert "\x1b" not in printed


def test_a_repeated_name_loses_no_column(data):
    assert rows(data, "--query", "SELECT 1 AS a, 2 AS a") == [{"a": 1, "a:1": 2}]


@pytest.mark.parametrize(("model", "row"), [("shop-model", [1, 0.0012]), ("other", [2, None])])
def test_selected_runs_keep_the_ids_and_prices_of_their_folder(data, model, row):
    found = rows(
        data, "--where", f"gen_ai.request.model={model}", "--query", "SELECT run_id, round(cost_usd, 4) FROM runs"
    )
    assert [list(each.values()) for each in found] == [row]


def test_csv_keeps_formulas_as_text_and_is_as_private_as_the_store(data, tmp_path):
    tracegrade(
        "sql",
        data,
        "--query",
        "SELECT output, -cost_usd AS '=x' FROM runs ORDER BY run_id",
        "-o",
        file := tmp_path / "a.csv",
    )
    with file.open(encoding="utf-8-sig", newline="") as text:
        found = list(csv.reader(text))
    assert (found[0], found[1][0], float(found[1][1]), found[2][1]) == (
        ["output", "'=x"],
        "'=1+1",
        pytest.approx(-0.0012),
        "",
    )
    assert not file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
    assert ".parquet" in refused("sql", data, "--query", "SELECT 1", "-o", tmp_path / "a.xlsx")
    assert "not replaced" in refused("sql", data, "--query", "SELECT 1", "-o", data / "tracegrade.sqlite")


def test_parquet_has_one_type_for_each_column(data, tmp_path):
    parquet = need_module("pyarrow.parquet")
    text = "SELECT run_id, cost_usd, reasoning_tokens, iif(run_id = 1, 1, 0.5) AS n, iif(run_id = 1, 1, 'x') AS t"
    tracegrade("sql", data, "--query", f"{text} FROM runs ORDER BY 1", "-o", tmp_path / "a.parquet")
    table = parquet.read_table(tmp_path / "a.parquet")
    assert list(map(str, table.schema.types)) == ["int64", "double", "int64", "double", "string"]
    assert table.to_pylist()[1] == {"run_id": 2, "cost_usd": None, "reasoning_tokens": None, "n": 0.5, "t": "x"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DELETE FROM traces", "only read"),
        ("WITH a AS (SELECT 1) DELETE FROM chunks", "only read"),
        ("DROP VIEW runs", "only read"),
        ("CREATE TEMP TABLE a (b)", "only read"),
        ("PRAGMA query_only = OFF", "only read"),
        ("ATTACH '{folder}/new.db' AS other", "only read"),
        ("VACUUM INTO '{folder}/new.db'", "only read"),
        ("SELECT load_extension('{folder}/none')", "only read"),
        ("SELECT 1; DELETE FROM traces", "one statement"),
        ("-- nothing", "empty"),
        ("SELECT * FROM run", "Did you mean 'runs'"),
        ('SELECT count(*) FROM runs WHERE "servce" IS NULL', "Did you mean 'service'"),
        ("SELECT * FROM runs WHERE service = ‘shop’", "straight quotes"),
        ("SELECT r.costs_usd FROM runs r", "Did you mean 'cost_usd'"),
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n", "stopped after 0.2 s"),
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n", "stopped after 0.2 s"),
    ],
)
def test_a_query_only_reads_and_only_for_so_long(data, tmp_path, text, message):
    before = (data / "tracegrade.sqlite").read_bytes()
    with (
        pytest.raises(InputError, match=message),
        query(data, text.format(folder=tmp_path), 0.2 if "0.2" in message else 60) as result,
    ):
        list(result.rows)
    assert (data / "tracegrade.sqlite").read_bytes() == before
    assert list(tmp_path.iterdir()) == []


def test_double_quotes_still_name_columns_and_stay_in_text(data):
    with query(data, """SELECT "run_id" AS "a ""b`", '"c"' FROM "runs" -- it's "d\"""") as result:
        assert (result.columns[0], next(result.rows)[1]) == ('a "b`', '"c"')


def test_json_columns_can_be_taken_apart(data):
    text = "SELECT value, json_extract(arguments, '$.id') FROM tool_calls JOIN runs USING (run_id), json_each(gaps)"
    with query(data, text) as result:
        assert list(result.rows) == [("unpriced_model", 7)]
