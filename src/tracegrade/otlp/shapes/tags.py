"""Jaeger and Zipkin have no fields for status, scope and events, so exporters fold them into tags and annotations."""

import re
from functools import lru_cache
from typing import Any

from msgspec.json import Decoder

from tracegrade.model.spans import STATUS_ERROR, Attributes, Event, Span
from tracegrade.otlp.problems import Damage
from tracegrade.otlp.shapes.decoding import decode
from tracegrade.otlp.values import json_attributes, span_kind, status_code

_OBJECT = Decoder(dict[str, Any])
_COLLECTOR_ANNOTATION = re.compile(r"([^|]*)\|(\{.*\})\|\d+", re.DOTALL)
_OTEL_ANNOTATION = re.compile(r'"([^"]*)": ?(\{.*\})', re.DOTALL)


def unfold_tags(span: Span) -> Span:
    """Move the tags that stand for a span's own fields out of its attributes."""
    tags = span.attributes
    span.status = status_code(str(tags.pop("otel.status_code", "")))
    span.status_message = str(tags.pop("otel.status_description", ""))
    span.kind = span.kind or span_kind(str(tags.pop("span.kind", "")))
    span.scope = str(tags.pop("otel.scope.name", tags.pop("otel.library.name", "")))
    span.scope_version = str(tags.pop("otel.scope.version", tags.pop("otel.library.version", "")))
    error = tags.pop("error", False)
    if error not in (False, "false", None):
        span.status = STATUS_ERROR
        if isinstance(error, str) and error != "true":
            span.status_message = span.status_message or error
    for key in ("otel.dropped_attributes_count", "otel.dropped_events_count"):
        if key in tags and (count := str(tags.pop(key))).isdecimal() and len(count) < 10:
            span.dropped += int(count)
    return span


def fields_event(fields: Attributes, time_ns: int) -> Event:
    """A Jaeger log, which keeps its name among its fields."""
    name = str(fields.pop("event", ""))
    return Event(name, time_ns, fields) if fields else annotation_event(name, time_ns)


def annotation_event(text: str, time_ns: int) -> Event:
    """Exporters write an event as {"name": {attributes}}, with or without the braces, or as name|{attributes}|0."""
    found = text[-1:].isdigit() and _COLLECTOR_ANNOTATION.fullmatch(text)
    found = found or _OTEL_ANNOTATION.fullmatch(text[1:-1] if text.startswith("{") else text)
    try:
        if found:
            return Event(found[1], time_ns, json_attributes(decode(_OBJECT, found[2].encode())))
    except Damage:
        pass  # Zipkin exporters cut long annotations.
    return Event(text, time_ns, {})


@lru_cache(maxsize=64)
def service_resource(name: str) -> Attributes:
    return {"service.name": name} if name else {}
