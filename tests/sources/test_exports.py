"""Other tools' files: other people's, those that the real programs wrote of our corpus, and the forms in between."""

import csv
import gzip
import io
import json
import random
import tracemalloc
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.otlp.reading import read, read_bytes
from tests.support.corpus import CORPUS, traces_path
from tests.support.encodings import compact, json_lines, pretty, requests_in
from tests.support.optional import need_module, need_shared
from tracegrade import OTLPImporter
from tracegrade.model.annotations import annotation_in
from tracegrade.model.errors import InputError
from tracegrade.model.spans import STATUS_ERROR, LogRecord, Record, Span
from tracegrade.otlp import NotTraces
from tracegrade.sources import find_parts, read_part
from tracegrade.sources.exports import langsmith
from tracegrade.sources.exports.cells import nested, time_ns

EXPORTS = CORPUS.parent / "exports"


def runs_of(source):
    return [case.run for case in OTLPImporter(source).load()]


def runs_in(folder, data):
    assert read_bytes(folder, data)[1] == []
    return runs_of(folder / "input")


def essence(run):
    calls = sorted(
        json.dumps([call.name, call.arguments, call.succeeded], sort_keys=True) for call in run.tool_calls or ()
    )
    return run.input, run.output, run.error is None, calls, len(run.llm_calls), run.usage, run.gaps


def notes(records):
    found = [annotation_in(record.event) for record in records if isinstance(record, LogRecord)]
    return [(note.name, note.score, note.label, note.comment, note.author) for note in found]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list({key: 0 for row in rows for key in row}))
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows)
    return text.getvalue().encode()


def fixture(path):
    return gzip.decompress((EXPORTS / path).read_bytes())


@pytest.mark.parametrize("form", sorted(EXPORTS.glob("*/*")), ids=lambda form: f"{form.name}-{form.parent.name}")
def test_a_real_backends_export_gives_the_runs_that_were_sent(form):
    if "parquet" in form.name:
        need_module("pyarrow")
    assert read(form)[1] == []
    sent, found = ({run.trace_id: essence(run) for run in runs_of(at)} for at in (traces_path(form.parent.name), form))
    assert found == sent


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("clickhouse", [(["tavily_search_results_json"], 4, 978, 89)]),
        ("cloudwatch/langchain*", [([], 1, 329, 36), ([], 1, 338, 113)]),
        ("cloudwatch/strands*", [([], 1, 2325, 10), (["code_interpreter"], 2, 5064, 408)]),
        ("console", [(["adk_book_hotel_5"], 4, 1088, 116)]),
        ("langfuse/4deb*", [(["calculator"] * 14 + ["knowledge_lookup"] * 7, 6, 5848, 798)]),
        ("langfuse/claude*", [(["mcp__weather__get_weather"] * 2, 4, 34, 232)]),
        ("langfuse/langgraph*", [(["Web-Search"], 2, 168, 66)]),
        ("langfuse/openai*", [(["get_weather"], 2, 140, 44)]),
        ("langsmith", [(["execute_sql_query"] * 2 + ["get_database_schema"], 4, 3327, 302)]),
        ("mlflow", [(["calculator"] + ["knowledge_lookup"] * 4, 7, 3310, 315)]),
    ],
)
def test_other_peoples_exports_hold_what_their_index_says(path, expected):
    source = f"{need_shared('exports')}/{path}"
    assert read(source)[1] == []
    found = [
        (
            sorted(call.name for call in run.tool_calls or ()),
            len(run.llm_calls),
            *msgspec.structs.astuple(run.usage)[:2],
        )
        for run in runs_of(source)
    ]
    assert found == expected


def test_mlflows_assessments_come_along():
    found = notes(read(EXPORTS / "mlflow-openai" / "mlflow-search")[0])
    assert found == [("polite", 1.0, None, "Reads well.", "rules"), ("topic", None, "orders", None, "rules")]


def test_mlflows_second_schema_and_a_trace_without_spans(tmp_path):
    span = {"name": "ask", "context": {"trace_id": "0x" + "a" * 32, "span_id": "0x" + "b" * 16}, "parent_id": None}
    span |= {"start_time": 17 * 10**17, "end_time": 18 * 10**17, "status_code": "ERROR", "status_message": "no"}
    traces = [{"info": {"request_id": "tr-1"}, "data": {"spans": spans}} for spans in ([span], [])]
    (found,), (problem,) = read_bytes(tmp_path, json_lines(traces))
    assert (found.span_id, found.end_ns, found.status) == ("b" * 16, 18 * 10**17, STATUS_ERROR)
    assert "without its spans" in problem.cause


def test_phoenixs_annotations_joined_to_their_spans_or_saved_beside_them(tmp_path):
    note = {"annotation_name": "review", "annotator_kind": "LLM", "result.label": "good", "result.score": 1.0}
    row = json.loads(fixture("pydantic-ai/phoenix-jsonl/traces.gz").splitlines()[0])
    records, problems = read_bytes(tmp_path, json_lines([row | note]))
    assert (type(records[0]), notes(records), problems) == (Span, [("review", 1.0, "good", None, "llm")], [])
    assert "no local file" in read_bytes(tmp_path, as_csv([{"span_id": row["context.span_id"]} | note]))[1][0].cause
    (annotation, *_), problems = read(tmp_path / "input", EXPORTS / "pydantic-ai" / "phoenix-csv")
    assert (annotation.trace_id, notes([annotation]), problems) == (row["context.trace_id"], notes(records), [])


@pytest.mark.parametrize(
    "cell",
    [
        '[{"a": ["it\'s, array"]}, {"b": null}]',
        "[{'a': [\"it's, array\"]}, {'b': None}]",
        "[{'a': array([\"it's, array\"], dtype=object)}\n {'b': nan}]",
        r"[{'a':['it\'s, array']},{'b':NULL}]",
    ],
)
def test_nested_cells_in_each_spelling(cell):
    assert nested(cell) == [{"a": ["it's, array"]}, {"b": None}]


@given(st.recursive(st.none() | st.booleans() | st.integers(-9, 9) | st.text(), st.lists), st.text())
def test_any_python_literal_reads_back(value, key):
    assert nested(repr({key: value})) == {key: value}


@pytest.mark.parametrize(
    "cell", ["2027-01-15T08:00:00.25Z", "2027-01-15 09:00:00.250000000+01:00", 1800000000250, "1800000000250000"]
)
def test_times_in_each_spelling(cell):
    assert time_ns(cell) == 1_800_000_000_250_000_000


TRACE = {"id": "order-17", "timestamp": "2027-01-02 10:00:00.000", "project_id": "p", "release": "1.4", "user_id": "u1"}
TRACE |= {"session_id": "s1", "input": "Where is it?", "output": '"In Leeds."'}
GENERATION = {
    "id": "g1",
    "trace_id": "order-17",
    "type": "GENERATION",
    "start_time": "2027-01-02 10:00:01.000",
    "end_time": "2027-01-02 10:00:02.000",
    "provided_model_name": "gpt-4.1",
    "input": [{"role": "user", "content": "Where is it?"}],
    "output": {"role": "assistant", "content": "In Leeds."},
    "usage_details": {"input": 70, "input_cached_tokens": 30, "output": 5, "output_reasoning_tokens": 4, "total": 109},
}
SCORE = {"id": "s", "trace_id": "order-17", "name": "tone", "data_type": "CATEGORICAL", "source": "EVAL", "value": 0}


@pytest.mark.parametrize("save", [json_lines, pretty, as_csv])
def test_langfuses_tables_in_files_of_their_own(save, tmp_path):
    tables = {"traces": TRACE, "observations": GENERATION, "scores": SCORE | {"string_value": "curt"}}
    for name, row in tables.items():
        (tmp_path / name).write_bytes(save([row]))
    (run,) = runs_of(tmp_path)
    assert (run.input, run.output, run.conversation_id, run.gaps) == ("Where is it?", "In Leeds.", "s1", [])
    assert (run.usage.input_tokens, run.usage.cache_read_tokens, run.usage.output_tokens) == (100, 30, 9)
    assert notes(read(tmp_path)[0]) == [("tone", None, "curt", None, "eval")]


@pytest.mark.parametrize("count", [1, 2])
def test_langfuses_stand_in_for_a_trace_may_be_absent(count, tmp_path):
    stand_in = GENERATION | {"id": "t-order-17", "type": "SPAN", "input": "Where is it?", "output": "In Leeds."}
    (run,) = runs_in(tmp_path, json_lines([GENERATION | {"parent_observation_id": "t-order-17"}, stand_in][:count]))
    assert (run.output, len(run.llm_calls), run.gaps) == ("In Leeds.", 1, [])


def test_a_large_parquet_file_is_read_in_flat_memory(tmp_path):
    arrow, parquet = need_module("pyarrow"), need_module("pyarrow.parquet")
    rows = [GENERATION | {"output": random.Random(number).randbytes(10_000).hex()} for number in range(2000)]
    parquet.write_table(arrow.Table.from_pylist(rows), tmp_path / "big", write_batch_size=16)
    (part,), before = find_parts([tmp_path / "big"]), arrow.total_allocated_bytes()
    held = [(len(batch), arrow.total_allocated_bytes() - before) for batch in read_part(part, [])]
    assert sum(count for count, _ in held) == 2000
    assert max(size for _, size in held) < part.size / 2


def test_langfuses_traces_alone_give_runs_whose_calls_are_unknown(tmp_path):
    (run,) = runs_in(tmp_path, as_csv([TRACE | {"tags": ["beta"], "helpful": [0.5]}]))
    assert (run.input, run.output, run.tool_calls, run.cost_usd) == ("Where is it?", "In Leeds.", None, None)
    assert notes(read(tmp_path)[0]) == [("helpful", 0.5, None, None, None)]


def test_a_large_langfuse_download_keeps_the_observations_that_have_content(tmp_path):
    stub = GENERATION | {"input": None, "output": None}
    download = {"trace": TRACE | {"observations": [stub]}, "observations": [GENERATION | {"metadata": "x" * 5_000_000}]}
    (_, generation), problems = read_bytes(tmp_path, pretty(download))
    assert ("Leeds" in generation.attributes["langfuse.observation.output"], problems) == (True, [])


def langsmith_rows(number):
    run_id = f"019c5e97-dbf1-7013-ac8c-{number:012x}"
    ids = {"id": run_id, "trace_id": run_id, "dotted_order": f"20270102T100000000000Z{run_id}"}
    post = {"operation": "post", "run_type": "tool", "name": "refund", "start_time": "2027-01-02T10:00:00"}
    patch = {"operation": "patch", "end_time": "2027-01-02T10:00:01", "error": "Declined", "inputs": None}
    return ids | post | {"inputs": {"input": "{'amount': 5}"}}, ids | patch


def test_langsmiths_posts_meet_their_patches_however_far_apart(tmp_path):
    posts, patches = zip(*map(langsmith_rows, range(1, 31)), strict=True)
    feedback = {"run_id": posts[0]["id"], "key": "thumbs", "score": 0, "feedback_source": {"type": "api"}}
    data = json_lines([*posts[:-1], feedback, *patches[1:]])
    records, (problem,) = read_bytes(tmp_path, data, part_bytes=500)
    *ended, unfinished = (record for record in records if isinstance(record, Span))
    assert {(s.status_message, s.attributes["gen_ai.prompt"]) for s in ended} == {("Declined", '{"amount":5}')}
    assert (len({s.span_id for s in ended}), unfinished.end_ns) == (28, 0)
    assert (records[0].span_id, notes(records)) == (unfinished.span_id, [("thumbs", 0.0, None, None, "api")])
    assert "no post" in problem.cause


def test_langsmith_runs_that_stay_open_past_the_limit_are_a_loss_not_a_leak(tmp_path, monkeypatch):
    monkeypatch.setattr(langsmith, "MAX_OPEN_RUNS", 2)
    posts, patches = zip(*map(langsmith_rows, range(1, 4)), strict=True)
    records, problems = read_bytes(tmp_path, json_lines([*posts, *patches[::-1]]))
    assert ([bool(record.end_ns) for record in records], len(problems)) == ([False, True, True], 1)


AWS_SPAN = {"resource": {"attributes": {"service.name": "shop"}}, "traceId": "a" * 32, "spanId": "b" * 16}
AWS_SPAN |= {"startTimeUnixNano": 18 * 10**17, "durationNano": 5, "status": {"code": "ERROR"}}
AWS_LOG = {"resource": {}, "timeUnixNano": 18 * 10**17, "traceId": "a" * 32, "body": {"content": "Hi"}}
AWS_ROWS = [AWS_SPAN, {"timestamp": "2027-01-02T10:00:00Z", "level": "INFO", "message": "Done"}, AWS_LOG]


@pytest.mark.parametrize(
    "data",
    [
        json_lines(AWS_ROWS),
        pretty(
            {"events": [{"timestamp": 1, "message": json.dumps(row)} for row in AWS_ROWS], "searchedLogStreams": []}
        ),
        pretty({"results": [[{"field": "@message", "value": json.dumps(row)}] for row in AWS_ROWS]}),
        pretty([{"@timestamp": "2027-01-02 10:00:00.000", "@message": row} for row in AWS_ROWS]),
        as_csv([{"@timestamp": "2027-01-02 10:00:00.000", "@message": row} for row in AWS_ROWS]),
        b"".join(b"2027-01-02T10:00:00.000Z %b\n" % line for line in [*map(compact, AWS_ROWS), b"Listening"]),
    ],
    ids=["rows", "api", "insights", "console", "csv", "s3"],
)
def test_cloudwatch_in_each_wrapping(data, tmp_path):
    (span, log), problems = read_bytes(tmp_path, data)
    assert (span.status, span.resource, log.event.body) == (STATUS_ERROR, {"service.name": "shop"}, {"content": "Hi"})
    assert problems == []


def openai_turn(question, steps, answer):
    messages = [{"role": "user", "content": question}]
    for step in range(steps):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "find", "arguments": f'{{"page": {step}}}'}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{step}", "content": f"page {step}"})
    return [*messages, {"role": "assistant", "content": answer}]


def anthropic_turn(question, steps, answer):
    messages = [{"role": "user", "content": [{"type": "text", "text": question}]}]
    for step in range(steps):
        use = {"type": "tool_use", "id": f"c{step}", "name": "find", "input": {"page": step}}
        result = {"type": "tool_result", "tool_use_id": f"c{step}", "content": f"page {step}"}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return [*messages, {"role": "assistant", "content": [{"type": "text", "text": answer}]}]


@pytest.mark.parametrize("turn", [openai_turn, anthropic_turn])
@pytest.mark.parametrize("steps", [0, 2, 50])
def test_each_turn_of_a_transcript_is_a_run_with_unknown_time_and_cost(turn, steps, tmp_path):
    row = {"model": "gpt-4.1", "messages": turn("Hello", 1, "Hi.") + turn("Where is it?", steps, "In Leeds.")}
    runs = runs_in(tmp_path, json_lines([row, row]))
    assert [(run.input, run.output) for run in runs] == [("Hello", "Hi."), ("Where is it?", "In Leeds.")] * 2
    assert len({run.conversation_id for run in runs}) == 2
    last = runs[1]
    assert [(call.arguments, call.result) for call in last.tool_calls] == [
        ({"page": n}, f"page {n}") for n in range(steps)
    ]
    assert (len(last.llm_calls), last.started_at, last.latency_ms, last.cost_usd) == (steps + 1, None, None, None)
    assert [said["content"] for said in last.history] == ["Hello", "Hi."]


def test_a_transcript_that_stops_early_has_no_answer(tmp_path):
    rows = [{"messages": openai_turn("Hello", 1, "")[:length]} for length in (1, 3)]
    assert [(run.input, run.output) for run in runs_in(tmp_path, json_lines(rows))] == [("Hello", None)] * 2


@pytest.mark.parametrize(
    "row",
    [
        {"messages": {"greeting": "Hello"}},
        {"messages": [{"user": "U1", "text": "Lunch?"}]},
        {"messages": openai_turn("Hello", 0, "Hi."), "expected_output": "Hi."},
        {"info": {"title": "Shop"}, "data": []},
        {"observations": [{"temperature": 3}]},
    ],
)
def test_a_look_alike_is_refused_by_name_and_harmless_in_a_folder(row, tmp_path):
    with pytest.raises(NotTraces, match="input does not hold traces"):
        read_bytes(tmp_path, json_lines([row] * 3))
    assert read(tmp_path) == ([], [])


@pytest.mark.parametrize("path", ["strands/clickhouse-csv/otel_traces.gz", "pydantic-ai/phoenix-csv/traces.gz"])
def test_a_cut_table_keeps_its_start_and_is_a_problem(path, tmp_path):
    data = fixture(path)
    whole, _ = read_bytes(tmp_path, data)
    records, problems = read_bytes(tmp_path, data[: len(data) // 2])
    assert (records, len(problems)) == (whole[: len(records)], 1)


@pytest.mark.parametrize("save", [json_lines, compact, as_csv])
def test_a_large_export_is_read_in_flat_memory(save, tmp_path):
    size = (tmp_path / "big").write_bytes(save([GENERATION | {"output": "x" * 50_000}] * 1200))
    (part,), problems = find_parts([tmp_path / "big"], part_bytes=size), []
    tracemalloc.start()
    count = sum(map(len, read_part(part, problems)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, problems, peak < size / 2) == (1200, [], True)


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def test_any_value_in_any_place_gives_sound_records_or_a_problem(tmp_path):
    files = ["strands/clickhouse-jsonl/otel_traces.gz", "mlflow-openai/mlflow-to-json/traces.gz"]
    rows = [requests_in(fixture(path))[0] for path in (*files, "pydantic-ai/phoenix-jsonl/traces.gz")]
    rows += [json.loads(fixture(f"pydantic-ai/phoenix-{api}/traces.gz"))["data"][0] for api in ("rest", "rest-otlp")]
    post, patch = langsmith_rows(1)
    rows += [TRACE, GENERATION, SCORE, post | patch, AWS_SPAN, AWS_LOG, {"messages": anthropic_turn("Hi", 1, "Hello")}]
    odd, draw = [None, "", "[", "{'a': {1: 2}}", -1, 2**70, 1e308, True, [], [[]], [{}], {"a": [1]}], random.Random(7)
    for row in json.loads(json.dumps(rows * 60)):
        holder, key = draw.choice([(row, key) for key in row] if draw.random() < 0.5 else list(places_in(row)))
        holder[key] = draw.choice(odd)
        with suppress(InputError):
            records, _ = read_bytes(tmp_path, compact(row))
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(records), type=list[Record]) == records


@pytest.mark.parametrize(("user", "assistant"), [("human", "ai"), ("user", "model"), ("User", "Assistant")])
def test_transcripts_with_other_roles_a_shared_trace_id_and_a_reply_beside_them(user, assistant, tmp_path):
    rows = [
        {"messages": [{"role": user, "content": "Hello"}, {"role": assistant, "content": "Hi."}]},
        {
            "messages": [{"role": user, "content": "Where is it?"}],
            "response": {"choices": [{"message": {"role": "assistant", "content": "In Leeds."}}]},
        },
    ]
    runs = runs_in(tmp_path, json_lines([row | {"trace_id": "batch-1"} for row in rows]))
    assert {(run.input, run.output) for run in runs} == {("Hello", "Hi."), ("Where is it?", "In Leeds.")}


def test_langsmiths_answer_to_a_query(tmp_path):
    rows = langsmith_rows(1)
    answer = json.dumps({"runs": rows, "cursors": {"next": None}}).encode()
    assert runs_in(tmp_path, answer) == runs_in(tmp_path, json_lines(rows)) != []
