"""Spans and events as OTLP protobuf.

Encoded messages that are joined read as one message with the fields of all. So what a trial's items share is encoded
once for the trial, and what most results repeat is encoded once in all.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from time import time_ns
from typing import Any

from msgspec import Struct, field
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tracegrade.model import results
from tracegrade.model.annotations import EVALUATION_EVENT
from tracegrade.telemetry.evaluation.metrics import SCOPE
from tracegrade.telemetry.evaluation.signals import TrialSignals

_SAMPLED, _KNOWN_LOCAL, _REMOTE = 0x1, 0x100, 0x300
_SPAN_ID, _PARENT_ID = b"\x12\x08", b"\x22\x08"
"""The tag and length of these two fields of a span."""
_FIRST, _SECOND = b"\x0a", b"\x12"
"""At each level of a request, the first field describes a group and the second holds its items."""
_VALUE_FIELDS = {bool: "bool_value", int: "int_value", float: "double_value"}

_Pairs = tuple[tuple[str, Any], ...]


class EncodedTrial(Struct, array_like=True, gc=False):
    """A span for the trial and then one for each result, and an event for each result."""

    status: results.Status
    results: int
    spans: bytes
    events: bytes


class SuiteTrace(Struct, frozen=True):
    """The trace of one export. Its copies in workers add spans to the same trace."""

    suite: str
    trace_id: bytes = field(default_factory=lambda: os.urandom(16))
    span_id: bytes = field(default_factory=lambda: os.urandom(8))
    start_ns: int = field(default_factory=time_ns)

    def encode(self, trial: TrialSignals) -> EncodedTrial:
        now = time_ns()
        span = self._span(now, now)
        event = LogRecord(time_unix_nano=trial.time_ns or now, observed_time_unix_nano=now)
        if trial.graded_ids:
            event.trace_id, event.span_id = trial.graded_ids
            event.flags = _SAMPLED
            span.links.add(trace_id=event.trace_id, span_id=event.span_id, flags=_SAMPLED | _REMOTE)
        _add_attributes(span, trial.common.items())
        event.attributes.extend(span.attributes)
        in_spans, in_events = span.SerializeToString(), event.SerializeToString()

        ids = os.urandom(8 + 8 * len(trial.results))
        own = _trial_fields(tuple(trial.attributes.items()))
        spans, events = [_field(_SECOND, in_spans + own + _SPAN_ID + ids[:8] + _PARENT_ID + self.span_id)], []
        in_spans += _PARENT_ID + ids[:8] + _SPAN_ID
        for number, result in enumerate(trial.results, 1):
            of_span, of_event = _result_fields(tuple(result.items()))
            spans.append(_field(_SECOND, in_spans + ids[8 * number : 8 * number + 8] + of_span))
            events.append(_field(_SECOND, in_events + of_event))
        return EncodedTrial(trial.status, len(trial.results), b"".join(spans), b"".join(events))

    def encode_root(self, attributes: Mapping[str, Any]) -> bytes:
        span = self._span(self.start_ns, time_ns())
        span.span_id = self.span_id
        return _field(_SECOND, span.SerializeToString() + _span_fields(self.root_name, tuple(attributes.items())))

    @property
    def root_name(self) -> str:
        return _valid(f"suite {self.suite}")

    def _span(self, start_ns: int, end_ns: int) -> Span:
        return Span(trace_id=self.trace_id, start_time_unix_nano=start_ns, end_time_unix_nano=end_ns)


def encode_request(resource: Mapping[str, Any], items: Sequence[bytes]) -> bytes:
    """A request for spans or for log records, which have one layout."""
    described = Resource()
    _add_attributes(described, resource.items())
    scoped = _field(_FIRST, InstrumentationScope(name=SCOPE).SerializeToString()) + b"".join(items)
    return _field(_FIRST, _field(_FIRST, described.SerializeToString()) + _field(_SECOND, scoped))


@lru_cache(64)
def _trial_fields(attributes: _Pairs) -> bytes:
    return _span_fields("trial", attributes)


@lru_cache(1024)
def _result_fields(attributes: _Pairs) -> tuple[bytes, bytes]:
    event = LogRecord(event_name=EVALUATION_EVENT, severity_number=SEVERITY_NUMBER_INFO)
    _add_attributes(event, attributes)
    name = dict(attributes)["gen_ai.evaluation.name"]
    return _span_fields(f"evaluate {name}", attributes), event.SerializeToString()


def _span_fields(name: str, attributes: _Pairs) -> bytes:
    span = Span(name=_valid(name), kind=Span.SPAN_KIND_INTERNAL, flags=_SAMPLED | _KNOWN_LOCAL)
    _add_attributes(span, attributes)
    if "error.type" in dict(attributes):
        span.status.code = Status.STATUS_CODE_ERROR
    return span.SerializeToString()


def _add_attributes(message: Span | LogRecord | Resource, attributes: Iterable[tuple[str, Any]]) -> None:
    for key, value in attributes:
        holder = message.attributes.add(key=key).value
        if name := _VALUE_FIELDS.get(type(value)):
            setattr(holder, name, value)
        else:
            holder.string_value = _valid(str(value))


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def _field(tag: bytes, content: bytes) -> bytes:
    return tag + _varint(len(content)) + content


@lru_cache(1024)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
