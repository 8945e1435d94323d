"""Judges a file that gave no record: plainly something else, or traces that went unread, which a gate must know."""

import re
from pathlib import PurePath

from tracegrade.otlp.compression import compression_of
from tracegrade.otlp.containers import HEAD_BYTES
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import MAX_DAMAGED_BYTES, MIB
from tracegrade.sources.unpacking import unknown_packing

NOT_TRACES = (
    "does not hold traces: expected OTLP, console exporter output, chat transcripts, feedback, or an export of "
    "Jaeger, Tempo, Zipkin, Langfuse, Phoenix, MLflow, LangSmith, ClickHouse or CloudWatch"
)

# Prose and code may quote a trace, so their contents cannot be what rules them out.
_PROSE_AND_CODE = (".md", ".rst", ".html", ".py", ".pyc", ".js", ".ts", ".sh", ".yaml", ".yml", ".toml", ".xml")
_PROSE_NAME = re.compile(r"readme|licen[cs]e|changelog|notes", re.IGNORECASE)
_TRACE_NAME = re.compile(r"\.(jsonl?|ndjson|pb|binpb|proto?buf|otlp)([.-][\dT:_.-]+)?(\.(gz|zstd?|xz|bz2))?$", re.I)
OWN_OUTPUT = re.compile(rb'\s*\{\s*"schema":\s*"(multivon|tracegrade)')

_TRACE_KEY = re.compile(
    rb'"(?:(?:resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)|batches|traceI[dD])"|trace_id": "0x|res\w*$)'
)
_ROW_KEYS = (b'trace_id"', b'"TraceId"', b'"run_type"', b'"messages"', b'"projectId"', b'"project_id"', b'message"')
# Only telemetry has these, so they tell even where its start is missing or another program has quoted it.
_MARKS = (
    *(b"imeUnixNano", b"time_unix_nano", b'"span_id": "0x', b'"spanID"', b"localEndpoint", b"service.name\x12"),
    *(
        b"SpanAttributes",
        b"LogAttributes",
        b"parentObservationId",
        b"parent_observation_id",
        b"dotted_order",
        b"context.span_id",
    ),
    b"instrumentationScope",
)


def is_passed_over(name: str) -> bool:
    """Whether an entry of a folder or archive is left unopened."""
    return name.startswith((".", "__MACOSX")) or name.lower().endswith(_PROSE_AND_CODE)


def has_trace_key(head: bytes) -> bool:
    return bool(_TRACE_KEY.search(head))


def is_other_json(head: bytes) -> bool:
    """Spares a report or a large dataset from being parsed to its end."""
    if OWN_OUTPUT.match(head):
        return True
    return len(head) == HEAD_BYTES and not (_TRACE_KEY.search(head) or any(key in head for key in _ROW_KEYS))


def was_traces(head: bytes, container: str | None, found_as: str | None) -> bool:
    """Judges a malformed stream. `found_as` is its name if a folder led to it, where doubt counts as damage."""
    marked = _TRACE_KEY.search(head) or b"service.name" in head or compression_of(head[4:8])
    return bool(not head or (container and marked) or (found_as and _TRACE_NAME.search(found_as)))


def why_unread(name: str, head: bytes, cursor: Cursor) -> str | None:
    """Why a stream that may hold traces cannot be read. None for one that plainly holds none."""
    if packing := unknown_packing(head):
        return f"is packed with {packing}: unpack it"
    if head.startswith(b"SQLite format 3\0") and b"CREATE TABLE traces" in head:
        return "is a database of traces: a server's store is read only from its own folder on this machine"
    if OWN_OUTPUT.match(head) or _PROSE_NAME.fullmatch(PurePath(name).stem):
        return None
    if _has_mark(head) and _TRACE_KEY.search(head) and not head.lstrip().startswith((b"{", b"[")):
        return "has other text before its JSON: remove that text"
    seen = head
    while not _has_mark(seen):
        if cursor.offset > MAX_DAMAGED_BYTES or not (more := cursor.take(MIB)):
            return None
        seen = seen[-32:] + more
    return "holds telemetry that cannot be read: its start is missing, or it is in an unknown form"


def _has_mark(data: bytes) -> bool:
    data = data.replace(b"\0", b"")  # UTF-16 without its first bytes
    return any(mark in data for mark in _MARKS)
