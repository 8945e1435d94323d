"""The importer's rules across traces, for traces that arrive one by one.

Fragments wait here for each other. A host is graded at once, and waits only when a stray that may be its own has come.
"""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import msgpack

from tracegrade.importing.failures import Route, Routes
from tracegrade.importing.fragments import MAX_PAUSE_NS, Fragment, join_fragments

_CONTINUES, _AWAITS, _HOSTS, _STRAYS = range(4)
"""The roles of a key."""
_LAST_NS = 2**63 - 1

_decode_fragment = msgpack.Decoder(Fragment).decode
_decode_routes = msgpack.Decoder(Routes).decode
_decode_failed = msgpack.Decoder(list[Route]).decode

_WITH_KEY = "SELECT trace FROM fragment_keys WHERE key = ? AND role = ? AND start_ns BETWEEN ? AND ?"
_NEAREST = _WITH_KEY + " AND coalesce(question = ?, 1) ORDER BY start_ns {} LIMIT 1"
_GROUP = "SELECT trace FROM fragments WHERE head = (SELECT head FROM fragments WHERE trace = ?)"
_WAITING = """
SELECT trace, data, waiting_since, last_seen, deadline IS NOT NULL FROM fragments JOIN traces ON id = trace
WHERE waiting_since IS NOT NULL ORDER BY start_ns, trace_id
"""


class Member(NamedTuple):
    trace: int
    fragment: Fragment
    waiting_since: float
    last_seen: float
    is_growing: bool


def note_fragment(db: Connection, trace: int, fragment: Fragment | None, now: float) -> None:
    """Record what a trace now is. Groups that were graded already wait again if this may change them."""
    others = {other for (other,) in db.execute(_GROUP, (trace,))}
    if others:
        db.execute("DELETE FROM fragments WHERE trace = ?", (trace,))
    others |= set(_neighbours(db, fragment)) if fragment else set()
    others.discard(trace)
    reopen = "UPDATE fragments SET waiting_since = ? WHERE head = (SELECT head FROM fragments WHERE trace = ?)"
    for other in others:
        db.execute(reopen, (now, other))
    if fragment:
        waiting_since = now if others or fragment.until_ns is None else None
        row = trace, fragment.start_ns, waiting_since, msgpack.encode(fragment)
        db.execute("INSERT INTO fragments VALUES (?1, ?2, ?1, ?3, ?4)", row)
        until_ns = fragment.until_ns and min(fragment.until_ns, _LAST_NS)
        rows = [(trace, key, role, fragment.start_ns, fragment.question, until_ns) for key, role in _keys(fragment)]
        db.executemany("INSERT INTO fragment_keys VALUES (?, ?, ?, ?, ?, ?)", rows)


def has_strays(db: Connection, host: int) -> bool:
    return bool(db.execute("SELECT 1 FROM fragments WHERE head = ?1 AND trace != ?1", (host,)).fetchone())


def waiting_groups(db: Connection) -> Iterator[list[Member]]:
    members = (Member(trace, _decode_fragment(data), *rest) for trace, data, *rest in db.execute(_WAITING))
    return join_fragments((member.fragment, member) for member in members)


def is_whole(group: list[Member]) -> bool:
    first, calls = group[0].fragment, [member.fragment for member in group if not member.fragment.is_tool]
    return first.until_ns is not None or bool(calls and not first.continues and not calls[-1].awaits)


def close_group(db: Connection, traces: list[int], claimed_at: float) -> bool:
    """False for one that a newcomer reopened while it was being graded. It goes on waiting, as a whole."""
    query = "SELECT 1 FROM fragments WHERE trace = ? AND waiting_since > ?"
    reopened = any(db.execute(query, (trace, claimed_at)).fetchone() for trace in traces)
    rows = [(traces[0], claimed_at if reopened else None, trace) for trace in traces]
    db.executemany("UPDATE fragments SET head = ?, waiting_since = ? WHERE trace = ?", rows)
    return not reopened


def _keys(fragment: Fragment) -> set[tuple[str, int]]:
    if fragment.until_ns is not None:
        return {(key, _HOSTS) for key in fragment.awaits}
    roles = (fragment.continues, _CONTINUES), (fragment.awaits, _AWAITS), (_stray_keys(fragment), _STRAYS)
    return {(key, role) for keys, role in roles for key in keys}


def _stray_keys(fragment: Fragment) -> list[str]:
    return fragment.continues if fragment.is_tool else fragment.repeats


def _neighbours(db: Connection, fragment: Fragment) -> Iterator[int]:
    start = fragment.start_ns
    before, after = (start - MAX_PAUSE_NS, start), (start, min(start + MAX_PAUSE_NS, _LAST_NS))
    searches: list[tuple[str, list[str], tuple[object, ...]]]
    if fragment.until_ns is not None:
        searches = [(_WITH_KEY, fragment.awaits, (_STRAYS, start, min(fragment.until_ns, _LAST_NS)))]
    else:
        searches = [
            (_NEAREST.format("DESC"), fragment.continues, (_AWAITS, *before, fragment.question)),
            (_NEAREST.format("ASC"), fragment.awaits, (_CONTINUES, *after, fragment.question)),
            (_WITH_KEY + " AND until_ns >= ?", _stray_keys(fragment), (_HOSTS, *before, start)),
        ]
    return (trace for query, keys, values in searches for key in keys for (trace,) in db.execute(query, (key, *values)))


def known_routes(db: Connection) -> Routes:
    row = db.execute("SELECT data FROM routes").fetchone()
    return _decode_routes(row[0]) if row else Routes()


def note_routes(db: Connection, learned: list[Routes]) -> Iterator[int]:
    """Yields the traces of failed requests that are now to be read otherwise: as a run, a guess, or no run."""
    routes = known_routes(db)
    for more in learned:
        routes.merge(more)
    if learned:
        db.execute("REPLACE INTO routes VALUES (1, ?)", (msgpack.encode(routes),))
    for failed, reading in db.execute("SELECT DISTINCT routes, reading FROM failed_requests").fetchall():
        if routes.judge(_decode_failed(failed)) != reading:
            query = "SELECT trace FROM failed_requests WHERE routes = ? AND reading = ?"
            yield from (trace for (trace,) in db.execute(query, (failed, reading)).fetchall())
