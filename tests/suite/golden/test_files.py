import io

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.graded import grade_golden, imported, tool
from tracegrade import EvalCase, ExactMatch, ToolCallAccuracy
from tracegrade.suite.golden import load_cases, write_golden

CASE = EvalCase("Café, order 7?", "42", expected_tool_calls=["find", "pay"], tags=["vip"], case_id="1", source_id="s")
ONE = '{"id": 1, "input": "Café, order 7?", "expected_output": 42, "expected_tools": ["find ", "pay"], "tags": "vip", "source": "s"}'  # noqa: E501


def load(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_cases(folder / name)


def run(number=1, **fields):
    return imported(number, **fields).run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", f"\ufeff{ONE}\r\n\r\n"),
        ("a.json", f"[{ONE}]"),
        ("a.JSON", f'{{"cases": [\n{ONE}\n]}}'),
        ("a.yml", "- id: 1\n  input: Café, order 7?\n  expected_output: 42\n  expected_tools: [find, pay]\n  tags: [vip]\n  source: s"),  # noqa: E501
        ("a.csv", 'id,input,expected_output,expected_tools,tags,source\n1,"Café, order 7?",42,"find, pay",vip,s'),
        ("a.csv", "\ufeffsep=;\r\nOur cases;;\r\nCase ID;Input ;Expected Output;expectedTools;Tags;Source;\r\n;;\r\n1;Café, order 7?;42;find|pay;vip;s;\r\n"),  # noqa: E501
        ("a.tsv", '\tid\tinput\texpected_output\texpected_tools\ttags\tsource\n0\t1\tCafé, order 7?\t42\t["find","pay"]\tvip\ts'),  # noqa: E501
    ],
)  # fmt: skip
def test_every_format_gives_the_same_case(tmp_path, name, text):
    assert load(tmp_path, name, text) == [CASE]


def test_an_empty_cell_expects_nothing_and_an_empty_list_expects_no_tools(tmp_path):
    first, second = load(tmp_path, "a.csv", "input,expected_output,expected_tool_calls,owner\na,,,\nb,007,[],Sales")
    assert first == EvalCase("a")
    assert second == EvalCase("b", "007", expected_tool_calls=[], metadata={"owner": "Sales"})


def test_arguments_go_to_the_metadata(tmp_path):
    [case] = load(tmp_path, "a.yaml", "- {input: a, expected_tool_calls: [find, {name: pay, arguments: {euros: 5}}]}")
    assert case.expected_tool_calls == ["find", "pay"]
    assert case.metadata == {"expected_tool_arguments": [None, {"euros": 5}]}


def test_an_imported_dataset_loads(tmp_path):
    case = imported(tool_calls=[tool("find")])
    assert load(tmp_path, "a.jsonl", msgspec.json.encode(case.stored_fields())) == [case]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.jsonl", '{"input": "a"}\n\n{"input": }', "line 3: not valid JSON"),
        (
            "a.jsonl",
            '{"input": "a"}\n{"input": "b", "expected_ouput": "c"}',
            "line 2: .*Did you mean 'expected_output'",
        ),
        ("a.jsonl", '{"id": "x", "input": "a"}\n{"id": "x", "input": "b"}', "line 1 and line 2 have the same id"),
        ("a.jsonl", '{"input": "a", "expected_tools": ["f"], "expected_tool_arguments": []}', "one entry"),
        ("a.json", '{"input": "a", "expected_tools": [" "]}', "a tool has no name"),
        ("a.json", "[]", "holds no cases"),
        ("a.json", '["a"]', "case 1: Expected `object`"),
        ("a.yaml", "- {input: a, expected_output: 4.50}", "case 1: expected_output: .*in quotes"),
        ("a.csv", "question,answer\na,b", "column called input"),
        ("a.csv", "input,tags\na,b,c", "row 2: column 3 has no heading"),
        ("a.csv", 'input,tags\n"a,b\nc,d', "row 2: not valid CSV"),
        ("a.csv", "input,tags,tags\na,b,c", "two columns"),
        ("a.csv", "input,tags\n,b", "row 2: the case has no input"),
        ("a.csv", "input\nCafé".encode("cp1252"), "CSV UTF-8"),
        ("a.xlsx", "", r"must end in one of \.jsonl"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_place_and_cause(tmp_path, name, text, words):
    with pytest.raises(ValueError, match=f"{name}: .*{words}"):
        load(tmp_path, name, text)


def written(folder, runs, suffix=".jsonl"):
    file = io.BytesIO()
    counts = write_golden(runs, file, suffix)
    return load(folder, f"golden{suffix}", file.getvalue()), counts


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".yaml", ".csv", ".tsv"])
@settings(max_examples=25)
@given(text=st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\n\t\"',;="), min_size=1))
@example(text="1e3")
@example(text="=SUM(A1)")
@example(text="'=1")
@example(text="input")
def test_runs_pass_the_cases_written_from_them(tmp_path, suffix, text):
    runs = [run(input=f"{text}?", output=f"{text}0", tool_calls=[tool("find", {"note": text, "at": 1e-7})]), run(2)]
    cases, _ = written(tmp_path, runs, suffix)
    results, _ = grade_golden(cases, runs, ExactMatch(), ToolCallAccuracy(arguments="exact"))
    assert [[entry.outcome for entry in result.results] for result in results] == [["pass", "pass"]] * 2


def test_a_spreadsheet_gets_no_formula():
    file = io.BytesIO()
    write_golden([run(input="=1+1", output="@SUM(A1)")], file, ".csv")
    assert b",'=1+1,'@SUM(A1)," in file.getvalue()


def test_repeats_make_one_case_and_failed_or_unrecorded_runs_none(tmp_path):
    runs = [run(1), run(2, input="WHERE is order 7?", case_id="order"), run(3, error="Timeout"), run(4, output=None)]
    cases, counts = written(tmp_path, [*runs, run(5, input="Hi"), run(6, input="hi")])
    assert ([case.input for case in cases], cases[0].case_id, counts) == (["WHERE is order 7?", "Hi"], "order", (2, 2))


def test_a_partial_run_expects_no_particular_tools(tmp_path):
    [case], _ = written(tmp_path, [run(gaps=["missing_spans"], tags=["v=1", "vip"])])
    assert (case.expected_tool_calls, case.tags) == (None, ["vip"])


def test_no_usable_run_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="No run can serve"):
        written(tmp_path, [run(input=None)])


@pytest.mark.parametrize(
    "headings",
    [
        "Expected Answer,Expected Tools,Expected Args",
        "Ground truth,Tool Calls,Tool Arguments",
        "target,Tool Calls,Tool Arguments",
        "Ideal response,Expected tool(s),Args (JSON):",
        "expectedOutput,function,expected-tool-params",
    ],
)
def test_expectations_are_checked_however_their_column_is_headed(tmp_path, headings):
    [case] = load(tmp_path, "a.csv", f'input,{headings}\nHi,Hello,find,"{{""id"": 7}}"\n'.encode())
    assert case == EvalCase(
        "Hi", "Hello", expected_tool_calls=["find"], metadata={"expected_tool_arguments": [{"id": 7}]}
    )


def test_a_look_alike_beside_the_real_field_stays_metadata(tmp_path):
    [case] = load(tmp_path, "a.yaml", b"- {input: Hi, tools: [a, b], expected_tools: [a], expected_mood: calm}")
    assert (case.expected_tool_calls, case.metadata) == (["a"], {"tools": ["a", "b"], "expected_mood": "calm"})
