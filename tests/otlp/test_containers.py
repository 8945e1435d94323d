import gzip
import json
import pickle
import re
import subprocess
import sys
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.otlp.reading import numbers, read, read_bytes, request, requests, span
from tests.support import encodings
from tests.support.corpus import PRODUCERS, traces_bytes, traces_path
from tests.support.encodings import ENCODINGS, LOSSLESS, SPANS_ONLY, compact, json_lines, requests_in
from tests.support.optional import need_shared
from tracegrade.model.spans import Span
from tracegrade.sources import find_parts, read_part

SAMPLE = [r for name in ("otel-openai-event", "strands", "vercel-ai") for r in requests_in(traces_bytes(name))]
METRIC = {"name": "sixteen.letters.", "description": "8letters", "sum": {"dataPoints": [{"asInt": "1"}]}}
METRICS = {"resourceMetrics": [{"resource": {}, "scopeMetrics": [{"metrics": [METRIC]}]}]}


def unordered(records):
    return sorted(msgspec.json.encode(record, order="sorted") for record in records)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_recorded_spans_match_an_independent_reading(producer):
    records, problems = read(traces_path(producer))
    expected = [
        (given["traceId"], given["spanId"], given.get("parentSpanId", ""), encodings.attributes_of(given), resource)
        for given, resource in encodings.spans_in(requests_in(traces_bytes(producer)))
    ]
    spans = [record for record in records if isinstance(record, Span)]
    assert [(s.trace_id, s.span_id, s.parent_id, s.attributes, s.resource) for s in spans] == expected
    assert not problems


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_container_gives_the_same_records_and_passes_over_metrics(name, tmp_path):
    expected, _ = read_bytes(tmp_path, json_lines(SAMPLE))
    records, problems = read_bytes(tmp_path, LOSSLESS[name]([METRICS, *SAMPLE, METRICS]), part_bytes=20_000)
    assert not problems
    assert unordered(records) == unordered(expected)


@pytest.mark.parametrize("name", SPANS_ONLY)
def test_other_formats_keep_ids_times_status_events_and_text(name, tmp_path):
    def essence(records):
        return sorted(
            (
                (s.trace_id, s.span_id, s.parent_id, s.name, s.start_ns // 1000, s.end_ns // 1000),
                (s.status, s.status_message, s.resource["service.name"]),
                {key: encodings.as_text(value) for key, value in s.attributes.items()},
                [
                    (e.name, e.time_ns // 1000, {k: encodings.as_text(v) for k, v in e.attributes.items()})
                    for e in s.events
                ],
            )
            for s in records
            if isinstance(s, Span)
        )

    expected, _ = read_bytes(tmp_path, json_lines(SAMPLE))
    records, problems = read_bytes(tmp_path, SPANS_ONLY[name](SAMPLE), part_bytes=20_000)
    assert not problems
    assert essence(records) == essence(expected)


def test_public_files_hold_what_their_index_says():
    folder = need_shared("public")
    rows = [line.split(" | ") for line in (folder / "README.md").read_text("utf-8").splitlines()]
    rows = [row for row in rows if len(row) > 8 and row[7].isdigit()]
    assert len(rows) == sum(path.is_file() for path in folder.rglob("*")) - 1
    for row in rows:
        records, problems = read(folder / row[0].removeprefix("| "))
        counts = len({s.trace_id for s in records}), len({(s.trace_id, s.span_id) for s in records}), len(records)
        assert (counts, problems) == ((int(row[7]), int(row[8]), int(row[8])), []), row[0]
    twin = folder / "plumbline" / "dotnet-agent.request"
    assert read(f"{twin}.pb") == read(f"{twin}.otlp.json")


@pytest.mark.parametrize("name", ["json-lines", "framed-protobuf", "zstd-frames-json", "console"])
def test_large_files_are_shared_between_picklable_parts(name, tmp_path):
    (tmp_path / "big").write_bytes(data := ENCODINGS[name](requests(200)))
    parts = pickle.loads(pickle.dumps(find_parts([tmp_path / "big"], part_bytes=len(data) // 10)))
    assert len(parts) >= 9
    assert sum(part.size for part in parts) == len(data)
    assert [n for part in parts for batch in read_part(part, []) for n in numbers(batch)] == list(range(200))


@pytest.mark.parametrize("name", ["document", "pretty-document", "array", "jaeger", "zipkin", "tempo-v2", "protobuf"])
@pytest.mark.parametrize("compressed", [False, True])
def test_one_huge_document_is_read_in_flat_memory(name, compressed, tmp_path):
    count, text = 800, 'é{["\\' + "x" * 50_000
    data = ENCODINGS[name](
        [request(*(span(number, text) for number in range(count)))] if name != "protobuf" else requests(count, text)
    )
    (tmp_path / "huge").write_bytes(gzip.compress(data, 1) if compressed else data)
    (part,), problems, seen = find_parts([tmp_path / "huge"]), [], []
    tracemalloc.start()
    for batch in read_part(part, problems):
        assert all(s.attributes == {"text": text} and s.resource == {"service.name": "shop"} for s in batch)
        seen += numbers(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (seen, problems) == (list(range(count)), [])
    assert peak < len(data) * 0.75


@pytest.mark.parametrize("name", ["keys-reversed", "jaeger"])
def test_a_huge_trace_waits_for_a_resource_that_comes_last(name, tmp_path):
    spans = (span(number, "x" * 50_000, traceId="a" * 32) for number in range(150))
    records, problems = read_bytes(tmp_path, ENCODINGS[name]([request(*spans)]))
    assert (numbers(records), problems) == (list(range(150)), [])
    assert all(s.resource == {"service.name": "shop"} for s in records)


@settings(max_examples=150)
@given(st.sampled_from(sorted(ENCODINGS)), st.lists(st.text(), min_size=1, max_size=8), st.integers(1, 2000))
def test_any_text_survives_any_container_and_split(tmp_path_factory, name, texts, part_bytes):
    data = ENCODINGS[name]([request(span(number, text + "\u2028}\n{")) for number, text in enumerate(texts)])
    records, problems = read_bytes(tmp_path_factory.getbasetemp(), data, part_bytes=part_bytes)
    assert ([s.attributes["text"] for s in records], problems) == ([text + "\u2028}\n{" for text in texts], [])


def test_a_protobuf_batch_whose_length_looks_like_json(tmp_path):
    batches = (encodings.protobuf(request(span(0, "x" * size))) for size in range(60))
    (data,) = [batch for batch in batches if batch.startswith(b"\n{")]
    assert numbers(read_bytes(tmp_path, data)[0]) == [0]


def test_a_plain_file_loads_no_heavy_library(tmp_path):
    (tmp_path / "t.jsonl").write_bytes(compact(request(span(0))))
    program = (
        "import json, sys; from tracegrade.sources import *; import tracegrade.otlp.sdk;"
        "assert list(read_part(find_parts(sys.argv[1:])[0], [])); print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", program, tmp_path / "t.jsonl"]))
    heavy = re.compile(r"google\.protobuf|fsspec|zstandard|urllib\.request|opentelemetry|ssl")
    assert list(filter(heavy.match, loaded)) == []
