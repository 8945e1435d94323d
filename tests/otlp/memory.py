"""Inputs that cost the most memory for their size, and the peak that reading one takes under a cap.

`python -m tests.otlp.memory MIB [CASE...]` prints each peak as a multiple of the input's size.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import zstandard

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.otlp import decode_json, decode_protobuf, protobuf  # noqa: F401 (loaded before the peak is measured)
from tracegrade.sources import find_parts, read_part, tables  # noqa: F401

CAP_BYTES = 2 << 30
HOUR = {"since_ns": 17 * 10**17, "until_ns": 17 * 10**17 + 3600 * 10**9}
IDS = b'"traceId":"%b","spanId":"%b"' % (b"a" * 32, b"b" * 16)
AWKWARD = "🙂".encode()
"""One of these makes Python hold a text in 4 bytes a character."""


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def many(item, size):
    return item * (size // len(item))


def json_spans(spans):
    return b'{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{},"spans":[%b]}]}]}' % spans.rstrip(b",")


def json_span(key, items):
    return json_spans(b'{%b,"%b":[%b]}' % (IDS, key, items.rstrip(b",")))


def json_value(value):
    return json_span(b"attributes", b'{"key":"result","value":%b}' % value)


def json_text(size, ending):
    return json_value(b'{"stringValue":"%b%b"}' % (many(rb"{\"sku\": [1, 2]}, and more words\n", size), ending))


def proto_spans(spans):
    return field(1, field(2, spans))


def proto_span(fields=b""):
    return field(2, field(1, b"\xaa" * 16) + field(2, b"\xbb" * 8) + fields)


def proto_value(value, key=b"result"):
    return field(9, field(1, key) + field(2, value))


def ordinary(attribute):
    return [attribute(b"http.request.header%d" % number, b"a value of %d" % number) for number in range(20)]


def json_pair(key, text):
    return b'{"key":"%b","value":{"stringValue":"%b"}}' % (key, text)


ORDINARY_JSON = b'{%b,"attributes":[%b]},' % (IDS, b",".join(ordinary(json_pair)))
ORDINARY_PROTO = proto_span(b"".join(ordinary(lambda key, text: proto_value(field(1, text), key))))
ROW = b'{"id":"1","traceId":"1","type":"SPAN","startTime":1,"input":%b}'

READ = {
    "json text": lambda size: json_text(size, b""),
    "json awkward text": lambda size: json_text(size, AWKWARD),
    "json broken text": lambda size: json_text(size, rb"\ud83d" + b"\xff"),
    "json awkward broken text": lambda size: json_text(size, rb"\ud83d" + AWKWARD),
    "json ordinary spans": lambda size: json_spans(many(ORDINARY_JSON, size)),
    "protobuf awkward text": lambda size: proto_spans(proto_span(proto_value(field(1, many(b"x", size) + AWKWARD)))),
    "protobuf broken text": lambda size: proto_spans(proto_span(proto_value(field(1, many(b"x", size) + b"\xff")))),
    "protobuf ordinary spans": lambda size: proto_spans(many(ORDINARY_PROTO, size)),
    "export awkward text": lambda size: ROW % b'"%b"' % (many(b"x", size) + AWKWARD),
    "export csv text": lambda size: b"id,traceId,type,startTime,input\n1,1,SPAN,1,%b\n" % many(b"x", size),
    "export csv awkward text": lambda size: (
        b"id,traceId,type,startTime,input\n1,1,SPAN,1,%b\n" % (many(b"x", size) + AWKWARD)
    ),
    "export csv literal": lambda size: (
        b"Timestamp,TraceId,LogAttributes\n1,1,{'a':'%b'}\n" % many(rb"it\'s a line of text\n", size)
    ),
}
MAY_BE_REFUSED = {
    "json tiny spans": lambda size: json_spans(many(b'{"traceId":"1","spanId":"1"},', size)),
    "json tiny events": lambda size: json_span(b"events", many(b"{} ,", size)),
    "json tiny events in many spans": lambda size: json_spans(
        many(b'{%b,"events":[%b{}]},' % (IDS, b"{} ," * 99), size)
    ),
    "json tiny attributes": lambda size: json_span(b"attributes", many(b'{"key":"ab"},', size)),
    "json tiny lists": lambda size: b'{"resourceSpans":[],"other":[%b[]]}' % many(b"[],", size),
    "protobuf tiny spans": lambda size: proto_spans(many(proto_span(), size)),
    "protobuf tiny events": lambda size: proto_spans(proto_span(many(field(11, b""), size))),
    "protobuf tiny events in many spans": lambda size: proto_spans(many(proto_span(field(11, b"") * 99), size)),
    "protobuf tiny values": lambda size: proto_spans(proto_span(proto_value(field(5, many(field(1, b""), size))))),
    "protobuf tiny resource": lambda size: field(
        1, field(1, many(field(1, field(2, b"")), size)) + field(2, proto_span())
    ),
    "export tiny values": lambda size: ROW % b"[%b[]]" % many(b"[],", size),
    "export csv tiny literals": lambda size: (
        b"Timestamp;TraceId;LogAttributes\n1;1;{'a':'\\'','b':[%b]}\n" % many(b"(1,),", size)
    ),
    "export csv tiny cells": lambda size: b"id,traceId,type,startTime\n%b\n" % many(b"ab,", size),
}
CASES = READ | MAY_BE_REFUSED


MIB = 1 << 20
LINE = json_spans(b"{%b}" % IDS) + b"\n"
RUN = b'{"id":"r%d","dotted_order":"","operation":"%b","%b":"1"}\n'


def framed(batch):
    return len(batch).to_bytes(4, "big") + batch


def jaeger_trace(megabytes):
    span = b'{"traceID":"1","spanID":"1","tags":[{"key":"a","type":"string","value":"%b"}]}' % (b"x" * (MIB // 8))
    yield b'{"data":[{"traceID":"1","spans":['
    yield from [(span + b",") * 8] * megabytes
    yield span + b'],"processes":{}}]}'


def nested_json(depth):
    return json_value(b'{"arrayValue":{"values":[' * depth + b"]}}" * depth)


def nested_protobuf(depth):
    value = b""
    for _ in range(depth):
        value = field(5, field(1, value))
    return proto_spans(proto_span(proto_value(value)))


def protobuf_text(size):
    return proto_spans(proto_span(proto_value(field(1, b"x" * size))))


# For each stated limit: a file's chunks from an amount, an amount within the limit, and one past it.
LIMITS = {
    "a span in JSON": (lambda amount: [json_text(amount * MIB, b"")], 63, 65),
    "a protobuf batch": (lambda amount: [protobuf_text(amount * MIB)], 63, 65),
    "a length-prefixed record": (
        lambda amount: [framed(protobuf_text(1)), framed(protobuf_text(amount * MIB))],
        63,
        65,
    ),
    "a row in JSON": (lambda amount: [ROW % b'"%b"' % (b"x" * amount * MIB)], 63, 65),
    "a row in CSV": (lambda amount: [READ["export csv text"](amount * MIB)], 63, 65),
    "a Jaeger trace": (jaeger_trace, 500, 520),
    "values in a span": (lambda amount: [json_span(b"events", b"{} ," * (amount // 2))], 490_000, 600_000),
    "nesting in JSON": (lambda amount: [nested_json(amount)], 64, 65),
    "nesting in protobuf": (lambda amount: [protobuf_text(1) + nested_protobuf(amount)], 30, 60),
    "empty items": (lambda amount: [LINE, b"{}\n" * amount, LINE], 9_000, 11_000),
    "open LangSmith runs": (
        lambda amount: [RUN % (n, b"post", b"run_type") for n in range(amount)] + [RUN % (0, b"patch", b"end_time")],
        10_000,
        10_001,
    ),
    "white space": (lambda amount: [LINE, *[b" " * MIB] * amount, LINE], 63, 66),
}


def write_compressed(path, chunks):
    with zstandard.open(path, "wb") as file:
        for chunk in chunks:
            file.write(chunk)


def ways_in(case):
    return ["file"] if case.startswith("export") else ["file", "request"]


def measure(path, way):
    """In a process of its own: the bytes that the peak grew by, the records, and whether any loss was made known."""
    command = [sys.executable, "-c", f"from {__spec__.name} import read_capped; read_capped({str(path)!r}, {way!r})"]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def peak():
    return next(int(line.split()[1]) << 10 for line in Path("/proc/self/status").open() if line.startswith("VmHWM"))


def read_capped(path, way):
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    before, problems, count = peak(), [], 0
    try:
        if way != "request":
            parts = find_parts([path], Selection(**HOUR) if way == "pull" else Selection())
            count = sum(sum(map(len, read_part(part, problems))) for part in parts)
        else:
            body = Path(path).read_bytes()
            count = len(decode_json(body, problems) if body[:1] == b"{" else decode_protobuf(body, "traces", problems))
    except InputError as error:
        problems.append(error)
    print(json.dumps([peak() - before, count, [str(problem) for problem in problems[:1]]]))


def main(megabytes, *cases):
    with tempfile.TemporaryDirectory() as folder:
        for case in cases or CASES:
            size = (path := Path(folder, "input")).write_bytes(CASES[case](int(megabytes) << 20))
            for way in ways_in(case):
                grown, count, problems = measure(path, way)
                print(
                    f"{case:<36}{way:<8}{grown / size:5.1f}x{count:>10,} records  {''.join(problems)[-60:]}", flush=True
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
