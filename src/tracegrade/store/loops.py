"""Tool loops with no parent span, whose pieces arrive as separate traces and wait here for each other."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import msgpack

from tracegrade.importing import Piece, join_pieces
from tracegrade.importing.pieces import MAX_PAUSE_NS

_decode_piece = msgpack.Decoder(Piece).decode

_NEAREST = """
SELECT trace FROM piece_keys
WHERE key = ? AND awaited = ? AND start_ns BETWEEN ? AND ? AND coalesce(question = ?, 1)
ORDER BY start_ns {} LIMIT 1
"""
_WAITING = """
SELECT trace, data, waiting_since, last_seen, deadline IS NOT NULL FROM pieces JOIN traces ON id = trace
WHERE waiting_since IS NOT NULL ORDER BY start_ns
"""


class _Member(NamedTuple):
    trace: int
    piece: Piece
    waiting_since: float
    last_seen: float
    is_growing: bool


def note_piece(db: Connection, trace: int, piece: Piece | None, now: float) -> None:
    """Record what a trace now is. Loops that were graded already wait again if this may change them."""
    _reopen(db, trace, now)
    db.execute("DELETE FROM pieces WHERE trace = ?", (trace,))
    if piece is None:
        return
    for neighbour in set(_neighbours(db, piece)):
        _reopen(db, neighbour, now)
    db.execute("INSERT INTO pieces VALUES (?1, ?2, ?1, ?3, ?4)", (trace, piece.start_ns, now, msgpack.encode(piece)))
    keys = [(key, True) for key in piece.awaits] + [(key, False) for key in piece.continues]
    rows = [(trace, key, awaited, piece.start_ns, piece.question) for key, awaited in keys]
    db.executemany("INSERT INTO piece_keys VALUES (?, ?, ?, ?, ?)", rows)


def ready_loops(db: Connection, now: float, settle_s: float, deadline_s: float) -> Iterator[tuple[list[int], float]]:
    """The traces, and the last arrival, of each loop that is whole and has settled or has waited until the deadline."""
    members = (_Member(trace, _decode_piece(data), *rest) for trace, data, *rest in db.execute(_WAITING))
    for loop in join_pieces((member.piece, member) for member in members):
        if any(member.is_growing or now < member.waiting_since + settle_s for member in loop):
            continue
        calls = [member.piece for member in loop if not member.piece.is_tool]
        is_whole = calls and not loop[0].piece.continues and not calls[-1].awaits
        last_seen = max(member.last_seen for member in loop)
        if is_whole or now >= last_seen + deadline_s:
            yield [member.trace for member in loop], last_seen


def close_loop(db: Connection, traces: list[int], claimed_at: float) -> None:
    """A loop that a newcomer reopened while it was being graded goes on waiting, as a whole."""
    query = "SELECT 1 FROM pieces WHERE trace = ? AND waiting_since > ?"
    reopened = any(db.execute(query, (trace, claimed_at)).fetchone() for trace in traces)
    rows = [(traces[0], claimed_at if reopened else None, trace) for trace in traces]
    db.executemany("UPDATE pieces SET loop = ?, waiting_since = ? WHERE trace = ?", rows)


def _neighbours(db: Connection, piece: Piece) -> Iterator[int]:
    start = piece.start_ns
    before, after = (start - MAX_PAUSE_NS, start), (start, min(start + MAX_PAUSE_NS, 2**63 - 1))
    for keys, awaited, window, order in ((piece.continues, True, before, "DESC"), (piece.awaits, False, after, "ASC")):
        for key in keys:
            yield from (
                trace for (trace,) in db.execute(_NEAREST.format(order), (key, awaited, *window, piece.question))
            )


def _reopen(db: Connection, trace: int, now: float) -> None:
    query = "UPDATE pieces SET waiting_since = ? WHERE loop = (SELECT loop FROM pieces WHERE trace = ?)"
    db.execute(query, (now, trace))
