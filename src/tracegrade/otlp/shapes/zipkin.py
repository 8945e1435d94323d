"""Zipkin v2 spans."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.model.spans import Record, Span
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.shapes.decoding import Json, each
from tracegrade.otlp.shapes.tags import annotation_event, service_resource, unfold_tags
from tracegrade.otlp.values import Microseconds, json_attributes, span_ids, span_kind

_SPAN_KEYS = frozenset({"localEndpoint", "remoteEndpoint", "duration", "annotations", "kind", "parentId", "tags"})


class _Endpoint(Struct, rename="camel", gc=False, frozen=True):
    service_name: str = ""


class _Annotation(Struct, gc=False):
    timestamp: Microseconds = 0
    value: str = ""


class _Span(Struct, rename="camel", gc=False):
    trace_id: str = ""
    id: str = ""
    parent_id: str | None = None
    name: str = ""
    kind: str | None = None
    shared: bool = False
    timestamp: Microseconds = 0
    duration: Microseconds = 0
    local_endpoint: _Endpoint = _Endpoint()
    annotations: tuple[_Annotation, ...] = ()
    tags: dict[str, Any] = {}
    binary_annotations: Any = None


_SPAN = Decoder(_Span, strict=False)


def recognises(keys: Collection[str]) -> bool:
    return "traceId" in keys and "id" in keys and not _SPAN_KEYS.isdisjoint(keys)


def read(items: list[Json], report: Report) -> list[Record]:
    pairs = each(items, _SPAN, lambda given: (given, _span(given)), report, "a span")
    _separate_server_halves(pairs)
    return [span for _, span in pairs]


def _span(span: _Span) -> Span:
    if span.binary_annotations:
        raise Damage("it is in Zipkin's v1 format, and only v2 is read")
    return unfold_tags(
        Span(
            *span_ids(span.trace_id, span.id, span.parent_id or ""),
            span.name,
            span.timestamp * 1000,
            (span.timestamp + span.duration) * 1000,
            json_attributes(span.tags),
            service_resource(span.local_endpoint.service_name),
            [annotation_event(annotation.value, annotation.timestamp * 1000) for annotation in span.annotations],
            kind=span_kind(span.kind),
        )
    )


def _separate_server_halves(pairs: list[tuple[_Span, Span]]) -> None:
    """A server may reuse its client's span id. Give it an id of its own, under the client and above its children."""
    clients = {(span.trace_id, span.span_id) for given, span in pairs if given.kind == "CLIENT"}
    servers: dict[tuple[str, str, str], str] = {}
    others = []
    for given, span in pairs:
        service = given.local_endpoint.service_name
        if given.shared or (given.kind == "SERVER" and (span.trace_id, span.span_id) in clients):
            own_id = blake2b(f"{span.span_id}:{service}:{span.start_ns}".encode(), digest_size=8).hexdigest()
            servers[span.trace_id, span.span_id, service] = own_id
            span.parent_id, span.span_id = span.span_id, own_id
        else:
            others.append((span, service))
    for span, service in others:
        span.parent_id = servers.get((span.trace_id, span.parent_id, service), span.parent_id)
