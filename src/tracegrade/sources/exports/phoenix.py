"""Phoenix: rows of the span dataframe, the answers of both REST span endpoints, and annotations."""

from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.spans import Attributes, Event, Record, Span
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.shapes import read_value
from tracegrade.otlp.shapes.otlp import camel
from tracegrade.otlp.values import SPAN_DIGITS, TRACE_DIGITS, deeper, hex_id, span_ids, status_code
from tracegrade.sources.exports.cells import (
    Row,
    as_array,
    as_object,
    cell_text,
    flattened,
    fold,
    nested,
    present,
    time_ns,
    typed,
)

_KIND = "openinference.span.kind"
_PREFIX = "attributes."
# Phoenix parses JSON text under these names, so nested values may have been sent either way.
_PARSED = ("metadata", "tool.parameters", "llm.prompt_template.variables")
# A CSV cell does not say whether it is text or a Python literal. These attributes are always text.
_TEXTS = ("input.value", "output.value", "llm.invocation_parameters", "llm.function_call", "tool.json_schema")
# What Phoenix derives from gen_ai attributes, and adds beside them.
_DERIVED = (
    *(_KIND, "llm.input_messages.", "llm.output_messages.", "llm.token_count.", "llm.tools.", "llm.model_name"),
    *("llm.provider", "llm.system", "llm.invocation_parameters", "llm.finish_reason", "output.value"),
    *("output.mime_type", "tool.name", "tool.description", "tool.id", "tool.parameters"),
)


class _Span(Struct, rename=fold):
    """Also one of its events."""

    name: str = ""
    span_kind: str = "UNKNOWN"
    parent_id: str = ""
    start_time: Any = None
    end_time: Any = None
    timestamp: Any = None
    status_code: str = ""
    status_message: str = ""
    events: Any = None
    attributes: Any = None


class _Note(Struct, rename=fold):
    annotation_name: str = ""
    name: str = ""
    annotator_kind: str = ""
    user_id: str = ""
    updated_at: Any = None
    label: str | None = None
    score: float | None = None
    explanation: str | None = None


def recognises(keys: frozenset[str]) -> bool:
    return (
        {"context.traceid", "starttime"} <= keys
        or {"context", "spankind", "starttime"} <= keys
        or {"traceid", "spanid", "starttimeunixnano"} <= keys
        or ("annotatorkind" in keys and not keys.isdisjoint(("spanid", "traceid", "context.spanid")))
    )


def read(row: Row, report: Report) -> list[Record]:
    if "start_time_unix_nano" in row or "startTimeUnixNano" in row:
        spans = read_value(_as_request(row), report)
        return [_as_sent(span) for span in spans if isinstance(span, Span)]
    context = as_object(row.get("context"))
    trace_id, span_id = (
        str(context.get(key) or row.get(f"context.{key}") or row.get(key) or "") for key in ("trace_id", "span_id")
    )
    # The two dataframes may have been joined.
    records = _annotation(row, trace_id, span_id) if row.get("annotator_kind") else []
    is_span = "start_time" in row or "annotator_kind" not in row
    return [_as_sent(_span(row, trace_id, span_id)), *records] if is_span else records


def _as_request(span: Row) -> bytes:
    """Respelled here, since mending its snake_case and nulls would take most of the time."""
    data = encode({"resourceSpans": [{"scopeSpans": [{"spans": [_in_camel_case(span)]}]}]})
    for kind in (b"string", b"int", b"double", b"bool", b"bytes", b"array", b"kvlist"):
        data = data.replace(b'"%b_value":' % kind, b'"%bValue":' % kind)
    return data


def _in_camel_case(value: Any, depth: int = 0) -> Any:
    if type(value) is list:
        return [_in_camel_case(item, deeper(depth)) for item in value]
    if type(value) is not dict or "key" in value:  # An attribute may keep its nulls.
        return value
    return {camel(key): _in_camel_case(item, deeper(depth)) for key, item in value.items() if item is not None}


def _span(row: Row, trace_id: str, span_id: str) -> Span:
    span = typed(row, _Span)
    attributes = as_object(span.attributes) | {
        name: cell if name in _TEXTS else _cell(cell)
        for key, name in _attribute_columns(tuple(row))
        if (cell := row[key]) is not None and cell != ""
    }
    if span.span_kind != "UNKNOWN":
        attributes.setdefault(_KIND, span.span_kind)
    events = [typed(event, _Span) for event in as_array(span.events)]
    return Span(
        *span_ids(trace_id, span_id, span.parent_id),
        span.name,
        time_ns(span.start_time),
        time_ns(span.end_time),
        flattened(attributes) | {key: cell_text(attributes[key]) for key in _PARSED if key in attributes},
        {},
        [Event(event.name, time_ns(event.timestamp), present(as_object(event.attributes))) for event in events],
        status_code(span.status_code),
        span.status_message,
    )


@lru_cache(maxsize=64)
def _attribute_columns(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key, key.removeprefix(_PREFIX)) for key in keys if key.startswith(_PREFIX)]


def _cell(cell: Any) -> Any:
    """Python's quotes mark what pandas wrote. JSON is an attribute's own text."""
    return nested(cell) if type(cell) is str and cell.startswith(("{'", "[{'", "['")) else cell


def _as_sent(span: Span) -> Span:
    """Without the OpenInference attributes that Phoenix derived, which say less than their originals."""
    attributes = span.attributes
    if not _is_openinference(attributes) and any(key.startswith("gen_ai.") for key in attributes):
        span.attributes = {key: value for key, value in attributes.items() if not key.startswith(_DERIVED)}
    return span


def _is_openinference(attributes: Attributes) -> bool:
    """Whether it has something that Phoenix could not have derived."""
    return any(
        key in attributes and not any(f"gen_ai.{origin}" in attributes for origin in origins)
        for key, origins in {
            "input.value": ["retrieval.query.text"],
            "output.value": ["response.id", "response.model", "tool.call.result"],
            "llm.input_messages.0.message.role": ["input.messages", "system_instructions"],
            "llm.output_messages.0.message.role": ["output.messages"],
            "llm.token_count.prompt": ["usage.input_tokens"],
            "tool.name": ["tool.name"],
            _KIND: [
                "operation.name",
                "request.model",
                "tool.name",
                "tool.call.id",
                "input.messages",
                "output.messages",
            ],
        }.items()
    )


def _annotation(row: Row, trace_id: str, span_id: str) -> list[Record]:
    """That of a span does not name its trace, which the caller then has to find."""
    trace_id, span_id = hex_id(trace_id, TRACE_DIGITS), hex_id(span_id, SPAN_DIGITS)
    if not (trace_id or span_id):
        raise Damage("an annotation names no trace or span")
    note = typed({key.removeprefix("result."): cell for key, cell in row.items()} | as_object(row.get("result")), _Note)
    score = note.score if note.score is not None and abs(note.score) < 1e300 else None
    author = note.user_id or note.annotator_kind.lower()
    annotation = Annotation(note.annotation_name or note.name, score, note.label, note.explanation, "phoenix", author)
    return [annotation_record(annotation, trace_id, span_id, time_ns(note.updated_at, rough=True))]
