"""A trace as Jaeger's UI serves and downloads it."""

from collections.abc import Collection
from functools import partial
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from tracegrade.model.spans import Attributes, Record, Span
from tracegrade.otlp.problems import Report
from tracegrade.otlp.shapes.decoding import Json, each
from tracegrade.otlp.shapes.tags import fields_event, service_resource, unfold_tags
from tracegrade.otlp.values import Microseconds, plain, span_ids, span_links

_WARNINGS = "@jaeger@warnings"


class _Tag(Struct, gc=False):
    key: str
    type: str = ""
    value: Any = None


class _Process(Struct, rename="camel", gc=False):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _Log(Struct, gc=False):
    timestamp: Microseconds = 0
    fields: list[_Tag] | None = None


class _Reference(Struct, rename={"kind": "refType", "trace_id": "traceID", "span_id": "spanID"}, gc=False):
    span_id: str
    trace_id: str = ""
    kind: str = "CHILD_OF"


class _Span(Struct, rename="camel", gc=False):
    trace_id: str = field(name="traceID", default="")
    span_id: str = field(name="spanID", default="")
    parent_id: str = field(name="parentSpanID", default="")
    process_id: str = field(name="processID", default="")
    process: _Process | None = None
    operation_name: str = ""
    references: list[_Reference] | None = None
    start_time: Microseconds = 0
    duration: Microseconds = 0
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    warnings: list[str] | None = None


class _Trace(Struct, gc=False):
    spans: tuple[Raw, ...] = ()
    processes: dict[str, _Process] = {}


_TRACE = Decoder(_Trace)
_SPAN = Decoder(_Span, strict=False)


def recognises(keys: Collection[str]) -> bool:
    return "spans" in keys and ("traceID" in keys or "processes" in keys)


def read(items: list[Json], report: Report) -> list[Record]:
    return [span for spans in each(items, _TRACE, partial(_spans, report), report, "a trace") for span in spans]


def report_cut_traces(records: list[Record], report: Report) -> None:
    """Past its max_trace_size, Jaeger serves a trace's first spans with a warning on one, in either of its APIs."""
    for span in records:
        if isinstance(span, Span) and "trace has more than" in str(span.attributes.get(_WARNINGS, "")):
            report(f"Jaeger cut trace {span.trace_id} short: raise its max_trace_size")


def _spans(report: Report, trace: _Trace) -> list[Span]:
    resources = {name: _resource(process) for name, process in trace.processes.items()}
    return each(trace.spans, _SPAN, partial(_span, resources), report, "a span")


def _resource(process: _Process) -> Attributes:
    return _attributes(process.tags) | service_resource(process.service_name)


def _span(resources: dict[str, Attributes], span: _Span) -> Span:
    parent = _parent(span)
    references = [(other.trace_id or span.trace_id, other.span_id) for other in span.references or ()]
    linked = [ids for ids in references if ids != (span.trace_id, parent)]
    return unfold_tags(
        Span(
            *span_ids(span.trace_id, span.span_id, parent),
            span.operation_name,
            span.start_time * 1000,
            (span.start_time + span.duration) * 1000,
            _attributes(span.tags) | {_WARNINGS: span.warnings} if span.warnings else _attributes(span.tags),
            _resource(span.process) if span.process else resources.get(span.process_id, {}),
            [fields_event(_attributes(log.fields), log.timestamp * 1000) for log in span.logs or ()],
            links=span_links(linked) if linked else (),
        )
    )


def _parent(span: _Span) -> str:
    """As Jaeger decides it: a CHILD_OF reference within the trace, or else any reference within it."""
    own = [reference for reference in span.references or () if reference.trace_id in (span.trace_id, "")]
    return min(own, key=lambda reference: reference.kind != "CHILD_OF").span_id if own else span.parent_id


def _attributes(tags: list[_Tag] | None) -> Attributes:
    return {
        tag.key: tag.value if tag.type == "string" and type(tag.value) is str else _value(tag) for tag in tags or ()
    }


def _value(tag: _Tag) -> Any:
    value = plain(tag.value)
    if tag.type == "float64" and type(value) is int:
        return float(value)
    # Jaeger quotes the integers that JavaScript would round.
    if tag.type == "int64" and isinstance(value, str) and len(value) <= 20 and value.removeprefix("-").isdecimal():
        return plain(int(value))
    return value
