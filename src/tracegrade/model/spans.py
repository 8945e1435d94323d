"""Telemetry as every container yields it.

Ids are lower-case hex: 32 digits for a trace, 16 for a span, "" when absent. Attribute values are
plain JSON data, with bytes as base64 text and integers within 64 bits. Times are Unix nanoseconds,
0 when absent.
"""

from typing import Any, TypeAlias

from msgspec import Struct

Attributes: TypeAlias = dict[str, Any]

STATUS_UNSET, STATUS_OK, STATUS_ERROR = 0, 1, 2
KIND_UNSET, KIND_INTERNAL, KIND_SERVER, KIND_CLIENT, KIND_PRODUCER, KIND_CONSUMER = range(6)

TRACE_SUMMARY_ID = "f" * 16
"""The id of a span that stands for a backend's record of the trace as a whole."""


class Event(Struct, array_like=True, gc=False):
    """A span event, or a log record that has been attached to its span."""

    name: str
    time_ns: int
    attributes: Attributes
    body: Any = None


class Span(Struct, array_like=True, gc=False, tag=0):
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    resource: Attributes = {}
    events: list[Event] = []
    status: int = STATUS_UNSET
    status_message: str = ""
    dropped: int = 0
    """How many attributes and events the producer dropped."""
    kind: int = KIND_UNSET
    scope: str = ""
    """The name of the instrumentation scope."""
    scope_version: str = ""
    links: tuple[tuple[str, str], ...] = ()
    """The trace and span id of each linked span."""


class LogRecord(Struct, array_like=True, gc=False, tag=1):
    """A log record that names its trace. Its time is the observed time when it has no other."""

    trace_id: str
    span_id: str
    event: Event


Record: TypeAlias = Span | LogRecord
