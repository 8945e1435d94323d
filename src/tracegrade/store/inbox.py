"""Storing records once each, and setting the time at which their trace is due."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from sqlite3 import Connection
from typing import TypeGuard

from msgspec import Struct, msgpack, structs

from tracegrade.model.annotations import EVALUATION_EVENT, annotation_in, wide_scales_in
from tracegrade.model.spans import LogRecord, Record, Span
from tracegrade.otlp.problems import MIB
from tracegrade.sources.store import compress, unpack_records
from tracegrade.store.scales import add_wide_scales

MAX_TRACE_RECORDS = 250_000
MAX_TRACE_BYTES = 512 * MIB
"""A trace is graded in one piece, so it must fit in a worker's memory."""

_KEY_BYTES = 8
_UPSERT = """
INSERT INTO traces (trace_id, records, size, has_root, latest_ns, last_seen, deadline, due)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (trace_id) DO UPDATE
SET records = ?2, size = ?3, has_root = ?4, latest_ns = ?5, last_seen = ?6, deadline = ?7, due = ?8,
    imported_with = NULL
"""
_LATEST_FEEDBACK = """
SELECT (score, label, comment) IS (?4, ?5, ?6) FROM feedback
WHERE (trace, span_id, name, source, author) IS (?1, ?2, ?3, ?7, ?8) ORDER BY created_at DESC, rowid DESC LIMIT 1
"""
_KEEP = """
UPDATE traces SET is_kept = 1
WHERE id = ? AND (SELECT count(*) FROM feedback WHERE trace = id) BETWEEN 1 AND records - 1
"""
"""Retention spares a trace that has both feedback and spans, even if none of its runs can be told to be meant."""
_EARLIER_REPEAT = """
DELETE FROM feedback WHERE (trace, span_id, name, score, label, comment, source, author) IS (?, ?, ?, ?, ?, ?, ?, ?)
"""


class Added(Struct):
    """Counts of records."""

    new: int = 0
    resent: int = 0
    over_limit: int = 0


class _Trace(Struct):
    id: int | None
    records: int
    size: int
    has_root: bool
    latest_ns: int
    last_seen: float
    deadline: float | None
    due: float | None


class _Parcel(Struct, gc=False):
    """Records of one trace, packed as a chunk."""

    trace_id: str
    keys: list[bytes]
    data: bytes
    size: int
    has_root: bool
    latest_ns: int
    feedback: dict[bytes, LogRecord]

    @classmethod
    def of(cls, by_key: dict[bytes, Record]) -> "_Parcel":
        records = list(by_key.values())
        data = msgpack.encode(records)
        has_root = any(isinstance(record, Span) and not record.parent_id for record in records)
        feedback = {key: record for key, record in by_key.items() if _is_evaluation(record)}
        latest_ns = max(map(_start_ns, records))
        return cls(records[0].trace_id, list(by_key), compress(data), len(data), has_root, latest_ns, feedback)

    def without(self, known: set[bytes]) -> "_Parcel | None":
        if not known or len(known) == len(self.keys):
            return None if known else self
        pairs = zip(self.keys, unpack_records(self.data), strict=True)
        return _Parcel.of({key: record for key, record in pairs if key not in known})


class Consignment(Struct):
    """Records that are ready to store. Any process can make one."""

    parcels: list[_Parcel]
    records: int
    """With those that it had twice."""
    wide_scales: set[str]


def consignment_of(records: Iterable[Record]) -> Consignment:
    by_trace: dict[str, dict[bytes, Record]] = defaultdict(dict)
    count = 0
    for record in records:
        if not _is_evaluation(record):
            by_trace[record.trace_id].setdefault(_key(record), record)
        elif annotation_in(record.event):
            by_key, key = by_trace[record.trace_id], _key(record)
            by_key.pop(key, None)  # of feedback with no time, the last to come is the latest
            by_key[key] = record
        else:  # our own result, which must not reopen the graded trace if a Collector sends it back
            continue
        count += 1
    wide_scales = wide_scales_in(record for by_key in by_trace.values() for record in by_key.values())
    return Consignment(list(map(_Parcel.of, by_trace.values())), count, wide_scales)


class Inbox:
    def __init__(self, quiet_s: float = 0, deadline_s: float = 0) -> None:
        self._quiet_s, self._deadline_s = quiet_s, deadline_s

    def add(self, db: Connection, records: Iterable[Record], now: float) -> Added:
        return self.deliver(db, consignment_of(records), now)

    def deliver(self, db: Connection, consignment: Consignment, now: float) -> Added:
        added = Added()
        add_wide_scales(db, consignment.wide_scales, now)
        for parcel in consignment.parcels:
            trace = _load(db, parcel.trace_id, now)
            if news := parcel.without(_known(db, trace.id, parcel)) if trace.id else parcel:
                if self._extend(db, trace, news, now):
                    added.new += len(news.keys)
                else:
                    added.over_limit += len(news.keys)
        added.resent = consignment.records - added.new - added.over_limit
        return added

    def _extend(self, db: Connection, trace: _Trace, parcel: _Parcel, now: float) -> bool:
        """False if that would take the trace past a limit."""
        count, size = trace.records + len(parcel.keys), trace.size + parcel.size
        if count > MAX_TRACE_RECORDS or size > MAX_TRACE_BYTES:
            return False
        has_root, latest_ns = trace.has_root or parcel.has_root, max(trace.latest_ns, parcel.latest_ns)
        deadline = trace.deadline or now + self._deadline_s
        if len(parcel.feedback) < len(parcel.keys):
            last_seen, due = now, min(deadline, now + self._quiet_s) if has_root else deadline
        else:  # no sign that the run goes on
            last_seen, due = trace.last_seen, trace.due if trace.deadline and trace.due else now
        row = parcel.trace_id, count, size, has_root, latest_ns, last_seen, deadline, due
        inserted = db.execute(_UPSERT, row).lastrowid
        own = trace.id or inserted
        db.execute("INSERT INTO chunks VALUES (?, ?, ?)", (own, b"".join(parcel.keys), parcel.data))
        for record in parcel.feedback.values():
            cells = _feedback_cells(own, record)
            db.execute(_EARLIER_REPEAT, cells[:-1])
            db.execute("INSERT INTO feedback VALUES (?, NULL, ?, ?, ?, ?, ?, ?, ?, ?)", cells)
        if parcel.feedback or trace.id:
            db.execute(_KEEP, (own,))
        return True


def stored_records(db: Connection, trace: int) -> Iterator[Record]:
    for (chunk,) in db.execute("SELECT data FROM chunks WHERE trace = ? ORDER BY rowid", (trace,)):
        yield from unpack_records(chunk)


def _load(db: Connection, trace_id: str, now: float) -> _Trace:
    query = "SELECT id, records, size, has_root, latest_ns, last_seen, deadline, due FROM traces WHERE trace_id = ?"
    return _Trace(*db.execute(query, (trace_id,)).fetchone() or (None, 0, 0, False, 0, now, None, None))


def _known(db: Connection, trace: int, parcel: _Parcel) -> set[bytes]:
    """Feedback that is sent again may have a new time, or none. It is news if its author has said otherwise since."""
    sent, known = set(parcel.keys), set[bytes]()
    for (keys,) in db.execute("SELECT keys FROM chunks WHERE trace = ?", (trace,)):
        known |= sent.intersection(keys[start : start + _KEY_BYTES] for start in range(0, len(keys), _KEY_BYTES))
    opinions: defaultdict[object, list[tuple[bytes, LogRecord]]] = defaultdict(list)
    for key, record in parcel.feedback.items():
        if said := annotation_in(record.event):
            opinions[record.span_id, said.name, said.source, said.author].append((key, record))
    for *before, (key, last) in opinions.values():
        is_first_news = known.issuperset(earlier for earlier, _ in before)
        if is_first_news and (1,) in db.execute(_LATEST_FEEDBACK, _feedback_cells(trace, last)[:-1]):
            known.add(key)
        elif not last.event.time_ns:
            known.discard(key)
    return known


def _is_evaluation(record: Record) -> TypeGuard[LogRecord]:
    return isinstance(record, LogRecord) and record.event.name == EVALUATION_EVENT


def _feedback_cells(trace: int | None, record: LogRecord) -> tuple[object, ...]:
    annotation = annotation_in(record.event)
    assert annotation
    return trace, record.span_id, *structs.astuple(annotation)


def _key(record: Record) -> bytes:
    """A span that comes again with a later end or more attributes is news: the importer prefers it."""
    identity = (record.span_id, record.end_ns, len(record.attributes)) if isinstance(record, Span) else record
    return blake2b(msgpack.encode(identity), digest_size=_KEY_BYTES).digest()


def _start_ns(record: Record) -> int:
    return record.start_ns if isinstance(record, Span) else record.event.time_ns
