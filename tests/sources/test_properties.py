"""What holds for every reader of rows, on seeded input."""

import json
import random
import sqlite3
from contextlib import closing, suppress
from itertools import pairwise

import pytest

from tests.otlp.reading import read, read_bytes
from tests.sources import generated
from tests.sources.generated import FORMS, awkward_text, call_in, calls, expected
from tests.sources.test_exports import anthropic_turn, openai_turn, runs_in
from tests.store.filling import MONDAY_NS, fill
from tests.support.encodings import json_lines, pretty
from tests.support.traffic import agent_run
from tracegrade.model.errors import InputError
from tracegrade.sources.exports.feedback import feedback_records

every_form = pytest.mark.parametrize(("tool", "save"), FORMS, ids=lambda function: function.__name__)


def mutated(data, draw, start=0, end=None):
    at = draw.randrange(start, end or len(data))
    put = draw.choice([b"", b"", b"\n", b"\r", b'"', b"'", b",", b"\\", b"}", b"[", b"\0", b"\xff", b"9" * 30, b"-"])
    return data[:at] + put + data[at + draw.randrange(not put, 4) :]


@every_form
def test_rows_read_back_in_any_order_and_over_any_files_and_parts(tool, save, tmp_path):
    for seed in range(5):
        draw, made = random.Random(seed), calls(seed)
        rows = [tool(call) for call in draw.sample(made, len(made))]
        for number, (start, end) in enumerate(pairwise([0, *sorted(draw.sample(range(1, len(rows)), 2)), len(rows)])):
            (tmp_path / f"{number}").write_bytes(save(rows[start:end]))
        records, problems = read(tmp_path, part_bytes=draw.randrange(100, 2000))
        assert (sorted(map(call_in, records)), problems) == (sorted(expected(tool, made)), [])


@every_form
def test_no_row_is_lost_in_silence_whatever_byte_is_changed(tool, save, tmp_path):
    draw, made = random.Random(1), calls(1, 4)
    data = save([tool(call) for call in made])
    for _ in range(60):
        with suppress(InputError):
            records, problems = read_bytes(tmp_path, changed := mutated(data, draw))
            assert problems or len(records) >= len(made), changed


@pytest.mark.parametrize("tool", generated.TOOLS, ids=lambda tool: tool.__name__)
def test_a_damaged_line_costs_no_other_and_is_named(tool, tmp_path):
    draw, made = random.Random(2), calls(2, 5)
    lines = [json_lines([tool(call)]) for call in made]
    for _ in range(20):
        broken = draw.randrange(1, len(lines))
        cut = lines[broken][: draw.randrange(2, len(lines[broken]) - 2)] + b"\n"
        records, problems = read_bytes(tmp_path, b"".join([*lines[:broken], cut, *lines[broken + 1 :]]))
        assert list(map(call_in, records)) == expected(tool, made[:broken] + made[broken + 1 :])
        assert [problem.place for problem in problems] == [f"line {broken + 1}"]


@pytest.mark.parametrize("seed", range(5))
def test_langsmiths_posts_and_patches_meet_in_any_order(seed, tmp_path):
    made, rows = calls(seed), []
    for row in map(generated.langsmith, made):
        patch = {"operation": "patch", "id": row["id"], "end_time": row.pop("end_time"), "error": row.pop("error")}
        rows += [row | {"operation": "post"}, patch]
    random.Random(seed).shuffle(rows)
    records, problems = read_bytes(tmp_path, json_lines(rows), part_bytes=300)
    assert (sorted(map(call_in, records)), problems) == (sorted(made), [])


@pytest.mark.parametrize("turn", [openai_turn, anthropic_turn])
@pytest.mark.parametrize("save", [json_lines, pretty, generated.table, generated.pandas_table])
def test_every_turn_of_every_transcript_reads_back(turn, save, tmp_path):
    draw = random.Random(3)
    talks = [
        [(awkward_text(draw), draw.randrange(3), awkward_text(draw)) for _ in range(draw.randrange(1, 4))]
        for _ in range(10)
    ]
    rows = [{"id": n, "messages": [it for said in talk for it in turn(*said)]} for n, talk in enumerate(talks)]
    found = [(run.input, len(run.tool_calls), run.output) for run in runs_in(tmp_path, save(rows))]
    assert found == [said for talk in talks for said in talk]


def test_any_value_in_a_posted_body_gives_annotations_or_a_cause():
    odd = [None, "", " ", "\ud83d", "1e999", "2027-13-45", "9" * 5000, -1, 2**70, 1e308, 0.5, True, [], {"a": [1]}]
    for field in ("trace_id", "span_id", "name", "score", "label", "comment", "correction", "source", "created_at"):
        for value in odd:
            with suppress(InputError):
                records = feedback_records(generated.feedback(calls(0)[0]) | {field: value})
                assert json.dumps([call_in(record) for record in records], ensure_ascii=False).encode() != b"[]"


def stored(tmp_path, seed):
    draw = random.Random(seed)
    texts = ({"answer": awkward_text(draw), "result": awkward_text(draw)} for _ in range(20))
    spans = [span for n, said in enumerate(texts, 1) for span in agent_run(n, start_ns=MONDAY_NS + n, **said)]
    return spans, fill(tmp_path, draw.sample(spans, len(spans)))


def test_a_data_folder_gives_back_the_spans_that_it_was_sent_in_any_order(tmp_path):
    spans, data = stored(tmp_path, 4)
    records, problems = read(data)
    assert (sorted(records, key=repr), problems) == (sorted(spans, key=repr), [])


def test_a_changed_byte_in_a_stored_trace_is_a_problem(tmp_path):
    (spans, data), draw = stored(tmp_path, 5), random.Random(5)
    with closing(sqlite3.connect(data / "tracegrade.sqlite", isolation_level=None)) as db:
        trace, chunk = db.execute("SELECT trace, data FROM chunks").fetchone()
        for _ in range(40):
            db.execute("UPDATE chunks SET data = ? WHERE trace = ?", (mutated(chunk, draw), trace))
            records, problems = read(data)
            assert len(records) == len(spans) - 3 * len(problems)
