"""MLflow's traces, of schema 2 or 3, with their assessments. Ids are base64 and every attribute is JSON text."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tracegrade.model.annotations import annotation_record
from tracegrade.model.spans import Attributes, Event, Record, Span
from tracegrade.otlp.problems import Damage, Report, Unrecognised
from tracegrade.otlp.values import SPAN_DIGITS, hex_id, span_ids, span_kind, span_links, status_code
from tracegrade.sources.exports.cells import (
    Row,
    as_array,
    as_object,
    cell_text,
    fold,
    judgement,
    present,
    time_ns,
    typed,
    unquoted,
)

_TRACE_FACTS = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}
_OTHER_PRODUCERS = ("gen_ai.operation.name", "gen_ai.system", "openinference.span.kind", "traceloop.span.kind")


class _Info(Struct, rename=fold):
    trace_id: str = ""
    request_id: str = ""
    trace_metadata: Row = {}
    request_metadata: Row = {}
    tags: Row = {}
    assessments: list[Row] = []


class _Span(Struct, rename=fold):
    """Also one of its events or links."""

    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    kind: str = ""
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    time_unix_nano: int = 0
    status: Row = {}
    attributes: Row = {}
    events: list[Row] = []
    links: list[Row] = []


class _Assessment(Struct, rename=fold):
    assessment_name: str = ""
    span_id: str = ""
    source: Row = {}
    create_time: Any = None
    feedback: Row = {}
    expectation: Row = {}
    rationale: str | None = None
    valid: bool = True


def recognises(keys: frozenset[str]) -> bool:
    """A trace, or a row of the frame that search_traces gives."""
    return keys == {"info", "data"} or {"trace", "spans", "requesttime"} <= keys


def read(row: Row, report: Report) -> list[Record]:
    trace = as_object(row["trace"]) if "trace" in row else row
    if not isinstance(trace.get("info"), dict) or trace["info"].keys().isdisjoint(("trace_id", "request_id")):
        raise Unrecognised
    info = typed(trace["info"], _Info)
    facts = present(info.request_metadata | info.trace_metadata | info.tags)
    resource = {_TRACE_FACTS.get(key, key): value for key, value in facts.items()}
    resource = {key: value for key, value in resource.items() if not key.startswith("mlflow.")}
    spans = [
        _span(typed(_in_schema_3(as_object(span)), _Span), resource)
        for span in as_array(as_object(trace.get("data")).get("spans"))
    ]
    if not spans:
        raise Damage(f"trace {info.trace_id or info.request_id} was exported without its spans")
    for span in spans:
        if not span.parent_id:
            span.attributes = {key: resource[key] for key in _TRACE_FACTS.values() if key in resource} | span.attributes
    return [*spans, *_annotations(info, spans[0].trace_id)]


def _in_schema_3(span: Row) -> Row:
    if "context" not in span:
        return span
    return (
        span
        | as_object(span["context"])
        | {
            "parent_span_id": span.get("parent_id"),
            "start_time_unix_nano": span.get("start_time"),
            "end_time_unix_nano": span.get("end_time"),
            "status": {"code": span.get("status_code"), "message": span.get("status_message")},
            "events": [
                event | {"time_unix_nano": event.get("timestamp")}
                for event in map(as_object, as_array(span.get("events")))
            ],
        }
    )


def _span(span: _Span, resource: Attributes) -> Span:
    events, links = ([typed(row, _Span) for row in rows] for rows in (span.events, span.links))
    return Span(
        *span_ids(span.trace_id, span.span_id, span.parent_span_id),
        span.name,
        time_ns(span.start_time_unix_nano),
        time_ns(span.end_time_unix_nano),
        _attributes(present(span.attributes)),
        resource,
        [Event(event.name, time_ns(event.time_unix_nano), present(event.attributes)) for event in events],
        status_code(str(span.status.get("code"))),
        str(span.status.get("message") or ""),
        kind=span_kind(span.kind),
        links=span_links((link.trace_id.removeprefix("tr-"), link.span_id) for link in links),
    )


def _attributes(given: Attributes) -> Attributes:
    """As they were sent. The server adds attributes of its own to other producers' spans, which say less."""
    if any(key in given for key in _OTHER_PRODUCERS):
        given = {key: value for key, value in given.items() if not key.startswith("mlflow.")}
    return present({key: value if key.startswith("mlflow.") else unquoted(value) for key, value in given.items()})


def _annotations(info: _Info, trace_id: str) -> Iterator[Record]:
    for given in (typed(row, _Assessment) for row in info.assessments):
        expected = given.expectation.get("value", as_object(given.expectation.get("serialized_value")).get("value"))
        value = given.feedback.get("value", cell_text(expected))
        # An assessment that another overrode is not valid, and one that failed has no value.
        if given.valid and given.assessment_name and value is not None:
            author = cell_text(given.source.get("source_id"))
            annotation = judgement(given.assessment_name, value, given.rationale, "mlflow", author)
            yield annotation_record(
                annotation, trace_id, hex_id(given.span_id, SPAN_DIGITS), time_ns(given.create_time)
            )
