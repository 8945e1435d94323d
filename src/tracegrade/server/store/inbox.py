"""Storing records once each, and setting the time at which their trace is due."""

from collections import defaultdict
from hashlib import blake2b
from sqlite3 import Connection

from msgspec import Struct, msgpack
from zstandard import ZstdCompressor

from tracegrade.model.spans import Record, Span
from tracegrade.otlp.problems import MIB

MAX_TRACE_RECORDS = 250_000
MAX_TRACE_BYTES = 512 * MIB
"""A trace is graded in one piece, so it must fit in a worker's memory."""

_KEY_BYTES = 8
_UPSERT = """
INSERT INTO traces (trace_id, records, size, has_root, latest_ns, last_seen, deadline, due)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
ON CONFLICT (trace_id) DO UPDATE
SET records = ?2, size = ?3, has_root = ?4, latest_ns = ?5, last_seen = ?6, deadline = ?7, due = ?8
"""


class Added(Struct):
    """Counts of records."""

    new: int = 0
    resent: int = 0
    over_limit: int = 0


class _Trace(Struct):
    id: int | None = None
    records: int = 0
    size: int = 0
    has_root: bool = False
    latest_ns: int = 0
    deadline: float | None = None


class Inbox:
    def __init__(self, quiet_s: float, deadline_s: float) -> None:
        self._quiet_s, self._deadline_s = quiet_s, deadline_s
        self._compress = ZstdCompressor(level=1, write_checksum=True).compress

    def add(self, db: Connection, records: list[Record], now: float) -> Added:
        by_trace: dict[str, dict[bytes, Record]] = defaultdict(dict)
        for record in records:
            by_trace[record.trace_id].setdefault(_key(record), record)
        added = Added()
        for trace_id, by_key in by_trace.items():
            trace = _load(db, trace_id)
            for key in _stored_keys(db, trace.id) if trace.id else ():
                by_key.pop(key, None)
            if trace.records >= MAX_TRACE_RECORDS or trace.size >= MAX_TRACE_BYTES:
                added.over_limit += len(by_key)
            elif by_key:
                self._extend(db, trace_id, trace, by_key, now)
                added.new += len(by_key)
        added.resent = len(records) - added.new - added.over_limit
        return added

    def _extend(self, db: Connection, trace_id: str, trace: _Trace, by_key: dict[bytes, Record], now: float) -> None:
        records = list(by_key.values())
        data = msgpack.encode(records)
        has_root = trace.has_root or any(isinstance(record, Span) and not record.parent_id for record in records)
        latest_ns = max(trace.latest_ns, *map(_start_ns, records))
        deadline = trace.deadline or now + self._deadline_s
        due = min(deadline, now + self._quiet_s) if has_root else deadline
        row = (trace_id, trace.records + len(records), trace.size + len(data), has_root, latest_ns, now, deadline, due)
        inserted = db.execute(_UPSERT, row).lastrowid
        db.execute(
            "INSERT INTO chunks VALUES (?, ?, ?)", (trace.id or inserted, b"".join(by_key), self._compress(data))
        )


def _load(db: Connection, trace_id: str) -> _Trace:
    query = "SELECT id, records, size, has_root, latest_ns, deadline FROM traces WHERE trace_id = ?"
    return _Trace(*db.execute(query, (trace_id,)).fetchone() or ())


def _stored_keys(db: Connection, trace: int) -> list[bytes]:
    keys = b"".join(keys for (keys,) in db.execute("SELECT keys FROM chunks WHERE trace = ?", (trace,)))
    return [keys[start : start + _KEY_BYTES] for start in range(0, len(keys), _KEY_BYTES)]


def _key(record: Record) -> bytes:
    """A span that comes again with a later end or more attributes is news: the importer prefers it."""
    identity = (record.span_id, record.end_ns, len(record.attributes)) if isinstance(record, Span) else record
    return blake2b(msgpack.encode(identity), digest_size=_KEY_BYTES).digest()


def _start_ns(record: Record) -> int:
    return record.start_ns if isinstance(record, Span) else record.event.time_ns
