import gzip
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.otlp.reading import numbers, read, read_bytes, request, requests, span
from tests.support.encodings import ENCODINGS, compact, framed, json_lines, pretty, protobuf, zstd
from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp import TooLarge, decode_json, decode_protobuf, decompress

LINES = [compact(one) for one in requests(6)]
BATCHES = [protobuf(one) for one in requests(6)]


@pytest.mark.parametrize("part_bytes", [300, 10**6])
@pytest.mark.parametrize("index", [0, 3, 4, 5])
def test_a_line_cut_anywhere_costs_only_itself(index, part_bytes, tmp_path):
    for length in range(1, len(LINES[index])):
        lines = [*LINES[:index], LINES[index][:length], *LINES[index + 1 :]]
        records, problems = read_bytes(tmp_path, b"\n".join(lines), part_bytes=part_bytes)
        assert numbers(records) == [n for n in range(6) if n != index], length
        assert [problem.place for problem in problems] == [f"line {index + 1}"], length


@pytest.mark.parametrize("index", [0, 2])
@pytest.mark.parametrize(
    "bad",
    [
        b"oops",
        b"\0" * 99,
        b"\xff\xfe",
        b'{"a": 1}',
        b"42",
        b"[1]",
        LINES[0][40:],
        b"[" * 100_000,
        b'{"resourceSpans": 1}',
    ],
)
def test_a_bad_line_is_named(bad, index, tmp_path):
    records, problems = read_bytes(tmp_path, b"\n".join([*LINES[:index], bad, *LINES[index:]]))
    assert numbers(records) == list(range(6))
    assert [str(problem).split(": ")[0] for problem in problems] == [f"{tmp_path / 'input'}, line {index + 1}"]


def test_an_array_that_never_closes_does_not_swallow_later_lines(tmp_path):
    records, problems = read_bytes(tmp_path, b"\n".join([b"[", *LINES]))
    assert (numbers(records), len(problems)) == (list(range(6)), 1)


def test_an_append_after_a_cut_line_is_kept(tmp_path):
    records, problems = read_bytes(tmp_path, LINES[0] + b"\n" + LINES[1][:90] + b"\n".join(LINES[2:]))
    assert (numbers(records), len(problems)) == ([0, 2, 3, 4, 5], 1)


@pytest.mark.parametrize("name", ["pretty-document", "array", "array-of-lines", "zipkin", "console", "protobuf"])
def test_a_cut_document_keeps_its_start(name, tmp_path):
    data = ENCODINGS[name](requests(10))
    records, problems = read_bytes(tmp_path, data[: len(data) * 55 // 100])
    assert numbers(records) == list(range(5))
    assert len(problems) == 1
    assert "cut short" in problems[0].cause


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_cut_compressed_data_is_reported_even_between_lines(compress, tmp_path):
    records, problems = read_bytes(tmp_path, compress(json_lines(requests(3))) + compress(LINES[3])[:12])
    assert numbers(records) == [0, 1, 2]
    assert "data is cut short" in problems[-1].cause


@pytest.mark.parametrize("part_bytes", [200, 10**6])
@pytest.mark.parametrize("index", [0, 2, 5])
@pytest.mark.parametrize("batches", [BATCHES, [zstd(line) for line in LINES]], ids=["protobuf", "zstd"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame[:-30],
        lambda frame: frame[:4] + b"\xff" * (len(frame) - 4),
        lambda frame: b"\xff" + frame[1:],
    ],
    ids=["cut", "content", "length"],
)
def test_a_damaged_frame_costs_only_itself(spoil, batches, index, part_bytes, tmp_path):
    before = framed(batches[:index])
    data = before + spoil(framed([batches[index]])) + framed(batches[index + 1 :])
    records, problems = read_bytes(tmp_path, data, part_bytes=part_bytes)
    assert numbers(records) == [n for n in range(6) if n != index]
    assert [problem.place for problem in problems] == [f"byte {len(before)}"]


def nested(depth):
    value = {"intValue": "1"}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return [{"key": "deep", "value": value}]


@pytest.mark.parametrize(
    "fields",
    [
        {"traceId": "not an id"},
        {"spanId": ""},
        {"traceId": "0" * 32},
        {"endTimeUnixNano": "9" * 30},
        {"attributes": 7},
        {"attributes": nested(70)},
    ],
)
def test_a_bad_span_costs_only_that_span(fields, tmp_path):
    records, problems = read_bytes(tmp_path, compact(request(span(0), span(1, **fields), span(2))))
    assert numbers(records) == [0, 2]
    assert [problem.cause.split(":")[0] for problem in problems] == ["a span was left out"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (rb'{"stringValue":"cut \ud83d"}', "cut \ufffd"),
        (b'{"stringValue":"caf\xe9 \xe2\x82\xac"}', "caf\ufffd €"),
        (b'{"stringValue":""}', ""),
        (b'{"doubleValue":NaN}', "NaN"),
        (b'{"doubleValue":"-Infinity"}', "-Infinity"),
        (b'{"doubleValue":null}', None),
        (b'{"intValue":0}', 0),
        (b'{"intValue":"36893488147419103232"}', "36893488147419103232"),
        (b'{"boolValue":false}', False),
        (b'{"bytesValue":"AAE="}', "AAE="),
        (b'{"arrayValue":{}}', []),
        (b"null", None),
    ],
)
def test_awkward_values_lose_nothing_else(value, expected, tmp_path):
    records, problems = read_bytes(tmp_path, LINES[0].replace(b'{"stringValue":"hello"}', value))
    assert (records[0].attributes, problems) == ({"text": expected}, [])
    assert type(records[0].attributes["text"]) is type(expected)


@pytest.mark.parametrize("name", ["protobuf", "framed-protobuf", "jaeger", "zipkin", "console", "pretty-document"])
def test_invalid_utf8_costs_one_character(name, tmp_path):
    records, problems = read_bytes(tmp_path, ENCODINGS[name](requests(2)).replace(b"hello", b"hell\xff"))
    assert ([s.attributes["text"] for s in records], problems) == (["hell\ufffd"] * 2, [])


def test_a_record_past_the_limit_is_refused_and_the_next_is_read(tmp_path):
    huge = LINES[1].replace(b"hello", b"x" * (70 << 20))
    records, problems = read_bytes(tmp_path, zstd(b"\n".join([LINES[0], huge, LINES[2]])))
    assert numbers(records) == [0, 2]
    assert [(problem.place, problem.cause) for problem in problems] == [
        ("line 2", "a record is larger than the limit of 64 MiB, or holds too many values for its size")
    ]


@pytest.mark.parametrize("filler", [b" ", b"\0", b"x\n", b"{}\n", b"["])
def test_a_decompression_bomb_is_abandoned(filler, tmp_path):
    bomb = zstd(filler * (1 << 24)) * 1000
    records, problems = read_bytes(tmp_path, zstd(LINES[0] + b"\n") + bomb)
    assert numbers(records) == [0]
    assert "the rest was not read" in problems[-1].cause


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd)])
def test_decompress_is_bounded(encoding, compress):
    assert decompress(compress(b"ab") + compress(b"cd"), encoding) == b"abcd"
    with pytest.raises(TooLarge):
        decompress(compress(b"x" * 1001), encoding, limit=1000)
    with pytest.raises(InputError, match="cut short"):
        decompress(compress(b"abcd")[:-3], encoding)
    with pytest.raises(InputError, match="damaged"):
        decompress(b"plain text", encoding)


@pytest.mark.parametrize(
    "data", [LINES[0][:8], LINES[0][:99], BATCHES[0][:60], framed(BATCHES)[:60], gzip.compress(LINES[0], mtime=0)[:20]]
)
def test_a_trace_file_of_which_nothing_is_left_is_damage_even_in_a_folder(data, tmp_path):
    for records, problems in (read_bytes(tmp_path, data), read(tmp_path)):
        assert (records, len(problems)) == ([], 1)


def test_an_answer_that_the_backend_marked_partial_is_a_problem(tmp_path):
    records, problems = read_bytes(tmp_path, pretty({"trace": json.loads(LINES[0]), "status": "PARTIAL"}))
    assert (numbers(records), [problem.cause for problem in problems]) == (
        [0],
        ["the backend marked this answer as incomplete"],
    )


SMALL = {name: encode(requests(3)) for name, encode in ENCODINGS.items()}
SPLICES = st.binary(max_size=4) | st.sampled_from(
    [b"null", b"[", b"{", b'"', b"\n", b"1e999", b"9" * 5000, b"\\ud800", b"-"]
)


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(SMALL)), st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 20), SPLICES), max_size=3)
)
def test_any_corruption_gives_sound_records_or_an_input_error(tmp_path_factory, name, edits):
    data = SMALL[name]
    for place, length, splice in edits:
        place %= len(data)
        data = data[:place] + splice + data[place + length :]
    try:
        records, _ = read_bytes(tmp_path_factory.getbasetemp(), data, part_bytes=400)
    except InputError as error:
        assert "input" in str(error)
    else:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(records), type=list[Record]) == records
        assert all(len(record.trace_id) == 32 for record in records)


@pytest.mark.parametrize("name", ["document", "pretty-document", "array", "jaeger", "zipkin", "gzip-json"])
def test_no_cut_passes_unnoticed(name, tmp_path):
    data = SMALL[name].rstrip()
    for length in range(60, len(data), 7):
        assert read_bytes(tmp_path, data[:length])[1], length


def field(tag, content):
    size, length = len(content), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return tag + length + bytes([size]) + content


SPANS = b'{"resourceSpans":[{"scopeSpans":[{"spans":[%b{}]}]}]}'
JUNK = {
    "empty spans": lambda: SPANS % (b"{}," * 3_000_000),
    "spans without ids": lambda: SPANS % (b'{"name":"a"},' * 700_000),
    "numbers": lambda: b"[%b0]" % (b"0," * 5_000_000),
    "one key again and again": lambda: b'{%b"a":1}' % (b'"spans":[],' * 800_000),
}


@pytest.mark.parametrize("kind", JUNK)
def test_millions_of_useless_items_are_not_counted_one_by_one(kind, tmp_path):
    records, problems = read_bytes(tmp_path, LINES[0] + b"\n" + JUNK[kind]())
    assert numbers(records) == [0]
    assert 0 < len(problems) < 20_010
    assert "10,000" in problems[-1].cause


def test_a_request_of_useless_items_is_refused_whole():
    with pytest.raises(InputError, match="10,000"):
        decode_json(SPANS % (b'{"name":"a"},' * 20_000), [])
    with pytest.raises(InputError, match="unreadable or empty"):
        decode_protobuf(field(b"\n", field(b"\x12", b"\x12\0" * 3_000_000)), "traces", [])


def test_a_long_stretch_of_large_unreadable_records_ends_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tracegrade.sources.stream.MAX_DAMAGED_BYTES", 10_000)
    other = compact({"note": "a" * 1000})
    records, problems = read_bytes(tmp_path, b"\n".join([LINES[0], *[other] * 5, LINES[1], *[other] * 3000, LINES[2]]))
    assert numbers(records) == [0, 1]
    assert "the rest was not read" in problems[-1].cause
