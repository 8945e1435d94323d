"""What each span of a trace was read as, for a user who doubts a run."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracegrade.dialects import Operation, planner, read_span
from tracegrade.dialects.dialect import TEXT_FIELDS
from tracegrade.dialects.tokens import COUNT_FIELDS
from tracegrade.dialects.values import to_json
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.traces import Trace
from tracegrade.importing.tree import Node
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record, Span

LARGE_CHARS = 100
_SOUGHT_CHARS = 60


class FieldReading(Struct):
    name: str
    value: str
    source: str | None
    """The attribute or event that holds the value. None when it was worked out, or is another span's."""


class SpanReading(Struct):
    span_id: str
    name: str
    depth: int
    scope: str
    read_as: str
    run: str | None
    """The span id of its run."""
    dialects: list[str]
    fields: list[FieldReading]
    """Its own, and the run's input and output where it is their source."""
    unread: dict[str, int]
    """The large attributes that nothing read, with their lengths."""


class _Watched(dict[str, Any]):
    """Attributes that note which of them are looked at."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        super().__init__(attributes)
        self.seen: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.seen.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.seen.add(key)
        return super().get(key, default)


def read_spans(records: Iterable[Record], settings: ImportSettings) -> list[SpanReading]:
    """For the records of one trace. Parents come before their children, and ignored spans last."""
    records = list(records)
    trace = Trace.read(records, dataclasses.replace(settings, selection=Selection(), media_dir=None))
    runs = trace.runs()
    run_of = {node: run for scope, run in zip(trace.scopes, runs, strict=True) for node in scope.nodes}
    same_as = {twin: node for node in trace.tree.nodes for twin in node.op.twins}
    sources = _text_sources(trace, runs)
    depths: dict[Node | None, int] = {None: -1}
    readings = []
    for node in trace.tree.nodes:
        op, run = node.op, run_of.get(node)
        depths[node] = depths[node.parent] + 1
        what = _read_as(node, same_as.get(op))
        fields = _fields(op) + sources.get(node, [])
        span, dialects, unread = op.span, list(op.layout.dialects), _unread(op.span, settings)
        run_id = run.span_id if run else None
        readings.append(
            SpanReading(span.span_id, span.name, depths[node], span.scope, what, run_id, dialects, fields, unread)
        )
    kept = {reading.span_id for reading in readings}
    left_out = {span.span_id: span for span in records if isinstance(span, Span) and span.span_id not in kept}
    return readings + [
        SpanReading(s.span_id, s.name, 0, s.scope, "ignored", None, [], [], {}) for s in left_out.values()
    ]


def _read_as(node: Node, same_as: Node | None) -> str:
    kind = node.op.kind
    if same_as and same_as is not node:
        return f"the same call as {same_as.op.span.span_id}"
    if kind in (None, "other"):
        return "no call"
    what = f"{kind} call" if kind in ("model", "tool", "embedding") else str(kind)
    return f"side {what}" if node.side else what


def _fields(op: Operation) -> list[FieldReading]:
    values = {name: getattr(op, name) for name in TEXT_FIELDS}
    values |= {f"{name}_tokens": getattr(op.tokens, name) for name in COUNT_FIELDS if op.tokens}
    fields = []
    for name, value in values.items():
        if value is not None:
            fields.append(FieldReading(name, str(value), _source(op, name, str(value))))
    return fields


def _source(op: Operation, name: str, text: str) -> str | None:
    """A raw response may have overruled the attribute that the tables name, and a count may have been added to."""
    listed = op.layout.fields.get(name, ())
    stated = next((key for key in listed if text in _as_text(op.span.attributes[key])), None)
    return stated or (_holder(op.span, text) if len(text) > 2 else None) or next(iter(listed), None)


def _text_sources(trace: Trace, runs: list[AgentRun]) -> dict[Node, list[FieldReading]]:
    """The outermost span of the conversation that holds the text, as importing prefers it."""
    found: dict[Node, list[FieldReading]] = {}
    for scope, run in zip(trace.scopes, runs, strict=True):
        main = scope.main_calls
        for name, text, calls in (("input", run.input, main[:1]), ("output", run.output, main[-1:])):
            candidates = list(calls[0].lineage())[::-1] if calls else scope.nodes
            for node in (node for node in candidates if text and node.op.kind):
                spans = (op.span for op in (node.op, *node.op.twins))
                if source := next(filter(None, (_holder(span, text or "") for span in spans)), None):
                    found.setdefault(node, []).append(FieldReading(f"the run's {name}", text or "", source))
                    break
    return found


def _holder(span: Span, text: str) -> str | None:
    """The shortest attribute, or else the first event, that has the text as it is or inside JSON."""
    start = text[:_SOUGHT_CHARS]
    spellings = (start, to_json(start)[1:-1], json.dumps(start)[1:-1])
    holders = sorted(((key, _as_text(value)) for key, value in span.attributes.items()), key=lambda pair: len(pair[1]))
    holders += [(f"event {event.name}", to_json([event.attributes, event.body])) for event in span.events]
    return next((key for key, value in holders if any(spelling in value for spelling in spellings)), None)


def _as_text(value: Any) -> str:
    return value if type(value) is str else to_json(value)


def _unread(span: Span, settings: ImportSettings) -> dict[str, int]:
    """Read the span again, all of its content included, and see what is left."""
    watched = _Watched(span.attributes)
    op = read_span(replace(span, attributes=watched), planner(settings.dialects))
    for place in op.inputs + op.outputs:
        op.data(place)
    if op.kind:
        watched.seen.update(key for keys in op.layout.fields.values() for key in keys)
    sizes = ((key, len(_as_text(value))) for key, value in span.attributes.items() if key not in watched.seen)
    return {key: size for key, size in sizes if size >= LARGE_CHARS}
