"""Seeded tool calls, and the row that each tool's export has for one."""

import csv
import io
import json
import random
from base64 import b64encode
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.support.encodings import json_lines, pretty
from tests.support.optional import need_module
from tracegrade.model.annotations import annotation_in
from tracegrade.model.spans import STATUS_ERROR, Span

_PIECES = [
    *"ab '\"\\,;|\t\n\r{}[]():=#%é漢🙂\x01\x85\u2028\ufeff",
    *("\r\n", "\\n", "\\x41", "\\'", "None", "nan", "array(", '"string_value":'),
]


class Call(NamedTuple):
    trace_id: str
    name: str
    start_ns: int
    end_ns: int
    failed: bool
    text: str

    @property
    def span_id(self):
        return self.trace_id[:16]

    @property
    def status(self):
        return "ERROR" if self.failed else "OK"


def awkward_text(draw):
    return f"<{''.join(draw.choices(_PIECES, k=draw.randrange(12)))}>"


def calls(seed, count=12):
    draw = random.Random(seed)

    def call(number):
        start = 18 * 10**17 + draw.randrange(10**12) * 1000
        ends = start + draw.randrange(10**7) * 1000
        return Call(draw.randbytes(16).hex(), f"tool {number}", start, ends, draw.random() < 0.3, awkward_text(draw))

    return [call(number) for number in range(count)]


def call_in(record):
    """The inverse of every row below."""
    if not isinstance(record, Span):
        note = annotation_in(record.event)
        return Call(record.trace_id, note.name, record.event.time_ns, None, not note.score, note.comment)
    text = next((value for key, value in record.attributes.items() if key.endswith(".text")), None)
    return Call(record.trace_id, record.name, record.start_ns, record.end_ns, record.status == STATUS_ERROR, text)


def iso(ns, between="T"):
    return (datetime(1970, 1, 1) + timedelta(microseconds=ns // 1000)).isoformat(between)


def clickhouse(call):
    return {
        "Timestamp": iso(call.start_ns, " "),
        "TraceId": call.trace_id,
        "SpanId": call.span_id,
        "SpanName": call.name,
        "SpanAttributes": {"app.text": call.text},
        "Duration": call.end_ns - call.start_ns,
        "StatusCode": call.status.title(),
    }


def cloudwatch(call):
    return {
        "resource": {"attributes": {"service.name": "shop"}},
        "traceId": call.trace_id,
        "spanId": call.span_id,
        "name": call.name,
        "startTimeUnixNano": call.start_ns,
        "endTimeUnixNano": call.end_ns,
        "attributes": {"app.text": call.text},
        "status": {"code": call.status},
    }


def cloudwatch_event(call):
    return {"@timestamp": iso(call.start_ns, " "), "@message": json.dumps(cloudwatch(call))}


def phoenix(call):
    return {
        "name": call.name,
        "start_time": iso(call.start_ns, " ") + "+00:00",
        "end_time": iso(call.end_ns, " ") + "+00:00",
        "status_code": call.status,
        "context.span_id": call.span_id,
        "context.trace_id": call.trace_id,
        "attributes.app": {"text": call.text},
    }


def phoenix_otlp(call):
    return {
        "attributes": [{"key": "app.text", "value": {"int_value": None, "string_value": call.text}}],
        "end_time_unix_nano": call.end_ns,
        "events": None,
        "name": call.name,
        "span_id": call.span_id,
        "start_time_unix_nano": call.start_ns,
        "status": {"code": 2 if call.failed else 1, "message": None},
        "trace_id": call.trace_id,
    }


def mlflow(call):
    span = {
        "trace_id": b64encode(bytes.fromhex(call.trace_id)).decode(),
        "span_id": b64encode(bytes.fromhex(call.span_id)).decode(),
        "name": call.name,
        "start_time_unix_nano": call.start_ns,
        "end_time_unix_nano": call.end_ns,
        "status": {"code": f"STATUS_CODE_{call.status}"},
        "attributes": {"app.text": json.dumps(call.text)},
    }
    return {"info": {"trace_id": f"tr-{call.trace_id}"}, "data": {"spans": [span]}}


def langfuse(call):
    return {
        "id": call.span_id,
        "traceId": call.trace_id,
        "type": "TOOL",
        "name": call.name,
        "startTime": iso(call.start_ns) + "Z",
        "endTime": iso(call.end_ns) + "Z",
        "level": "ERROR" if call.failed else "DEFAULT",
        "metadata": {"text": call.text},
    }


def langsmith(call):
    return {
        "id": call.trace_id,
        "name": call.name,
        "run_type": "tool",
        "start_time": iso(call.start_ns),
        "end_time": iso(call.end_ns),
        "error": "Declined" if call.failed else "",
        "extra": {"metadata": {"text": call.text}},
    }


def feedback(call):
    given = {"trace_id": call.trace_id, "name": call.name, "score": int(not call.failed), "comment": call.text}
    return given | {"created_at": iso(call.start_ns)}


def expected(tool, made):
    return [call._replace(end_ns=None) if tool is feedback else call for call in made]


def table(rows, spell=json.dumps, **dialect):
    writer = csv.writer(text := io.StringIO(), **dialect)
    writer.writerow(rows[0])
    writer.writerows([spell(cell) if isinstance(cell, dict | list) else cell for cell in row.values()] for row in rows)
    return text.getvalue().encode()


def pandas_table(rows):
    return table(rows, repr)


def parquet(rows):
    arrow, file = need_module("pyarrow"), io.BytesIO()
    need_module("pyarrow.parquet").write_table(arrow.Table.from_pylist(rows), file)
    return file.getvalue()


TOOLS = [clickhouse, cloudwatch, cloudwatch_event, phoenix, phoenix_otlp, mlflow, langfuse, langsmith, feedback]
TABULAR = [clickhouse, cloudwatch_event, phoenix, langfuse, langsmith, feedback]
FORMS = [
    *((tool, save) for tool in TOOLS for save in (json_lines, pretty)),
    *((tool, save) for tool in TABULAR for save in (pandas_table, parquet)),
    *((tool, table) for tool in TABULAR if tool is not phoenix),
]
