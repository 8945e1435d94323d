# ruff: noqa: E402
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.graded import grade, imported, tool
from tests.support.optional import need_module
from tracegrade import AgentStep, EvalCase, MaxCost, NotEmpty, ToolCall
from tracegrade.model.cases import snapshot

datasets, duckdb = need_module("datasets"), need_module("duckdb")

from tracegrade.integrations.datasets import (
    from_dataset,
    read_cases,
    to_dataset,
    write_cases,
    write_results,
    write_runs,
)

pytestmark = pytest.mark.usefixtures("offline")

text = st.text(max_size=4)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
objects = st.dictionaries(text, scalars | st.lists(scalars, max_size=2), max_size=2)
cases = st.builds(
    EvalCase,
    text,
    st.none() | text,
    st.none() | text | st.lists(text, max_size=2),
    agent_trace=st.none()
    | st.lists(st.builds(AgentStep, text, st.lists(st.builds(ToolCall, text, objects))), max_size=2),
    expected_tool_calls=st.none() | st.lists(text, max_size=2),
    metadata=objects,
    tags=st.lists(text, max_size=2),
    case_id=st.none() | text,
)


def identities(cases):
    return [(frozen.case_id, frozen.digest) for frozen in map(snapshot, cases)]


@settings(max_examples=30)
@given(st.lists(cases, max_size=3))
def test_identity_survives_both_formats(tmp_path, cases):
    write_cases(cases, tmp_path / "cases.parquet")
    assert identities(read_cases(tmp_path / "cases.parquet")) == identities(cases)
    assert identities(from_dataset(to_dataset(cases))) == identities(cases)


def test_identity_survives_the_librarys_own_operations(tmp_path):
    cases = [imported(number, tool_calls=[tool("find", {"id": number})]) for number in range(4)]
    chosen = to_dataset(cases).select([3, 1]).add_column("note", ["a", "b"])
    chosen.to_parquet(tmp_path / "chosen.parquet")
    chosen.to_pandas().to_parquet(tmp_path / "pandas.parquet")
    for found in (from_dataset(chosen.with_format("numpy")), *map(read_cases, tmp_path.glob("*.parquet"))):
        assert identities(found) == identities([cases[3], cases[1]])


def test_other_peoples_columns(tmp_path):
    rows = {"question": ["Good?", "Bad?"], "label": [1, -1], "id": [7, 8], "topic": ["food", None], "stars": [5, 1]}
    dataset = datasets.Dataset.from_dict(rows).cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    columns = {"input": "question", "expected_output": "label", "case_id": "id", "tags": "topic", "metadata": ["stars"]}
    expected = [
        EvalCase("Good?", "yes", tags=["food"], metadata={"stars": 5}, case_id="7"),
        EvalCase("Bad?", metadata={"stars": 1}, case_id="8"),
    ]
    dataset.to_parquet(tmp_path / "theirs.parquet")
    assert from_dataset(dataset, columns=columns) == expected
    assert from_dataset(dataset.to_iterable_dataset(), columns=columns) == expected
    assert read_cases(tmp_path / "theirs.parquet", columns=columns) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "no input column"),
        ({"input": "questoin"}, "Did you mean 'question'"),
        ({"inptu": "question"}, "Did you mean 'input'"),
        ({"input": "question"}, "row 2: .*input"),
    ],
)
def test_a_wrong_mapping_or_row_is_named(columns, message):
    with pytest.raises(ValueError, match=message):
        from_dataset(datasets.Dataset.from_dict({"question": ["Why?", None]}), columns=columns)


def test_a_failed_write_leaves_the_old_file_and_a_bad_file_is_named(tmp_path):
    path = tmp_path / "cases.parquet"
    path.write_text("Not Parquet.")
    with pytest.raises(ValueError, match="would lose its identity"):
        write_cases([EvalCase("Hi", metadata={"when": object()})], path)
    assert path.read_text() == "Not Parquet."
    with pytest.raises(ValueError, match=r"cases\.parquet as Parquet"):
        read_cases(path)


def test_duckdb_joins_runs_to_results_and_unknown_is_null(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = imported(1, tool_calls=[tool("find", error="Down.")], started_at="2027-01-02T13:05:09.123Z")
    cases = [known, imported(2, tool_calls=None, cost_usd=None)]
    write_runs(cases, "runs.parquet")
    write_results(grade(cases, MaxCost(1), NotEmpty()), "results.parquet")
    query = """
        SELECT epoch_ms(started_at), tools, tool_errors, cost_usd, outcome, score, passed
        FROM 'runs.parquet' JOIN 'results.parquet' USING (case_id) WHERE evaluator = 'max_cost' ORDER BY case_id
    """
    assert duckdb.sql(query).fetchall() == [
        (1798895109123, ["find"], 1, 4.5e-05, "pass", 1.0, True),
        (None, None, None, None, "skipped", None, None),
    ]
