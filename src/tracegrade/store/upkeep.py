"""Retention by age and size, and how full and how far behind the store is."""

from collections.abc import Set
from sqlite3 import Connection
from time import time

from msgspec import Struct

from tracegrade.store.writer import RunWriter

_TRIM_TO = 0.9
"""The share of the size limit above which the oldest traces go. The rest is room for what arrives meanwhile."""
_STEP = 500
_OLDEST = """
SELECT id, last_seen FROM traces t WHERE last_seen < ? AND NOT is_kept AND due IS NULL AND NOT EXISTS (
    SELECT 1 FROM fragments own JOIN fragments member USING (head) JOIN traces ON traces.id = member.trace
    WHERE own.trace = t.id AND (member.waiting_since IS NOT NULL OR traces.due IS NOT NULL)
) ORDER BY last_seen LIMIT ?
"""


class Levels(Struct, frozen=True):
    open: int = 0
    """Traces that wait for their root, for quiet or for the rest of their run."""
    due: int = 0
    unjudged: int = 0
    lag_s: float = 0
    """How long the oldest due trace has been due."""
    used_bytes: int = 0
    measured_at: float = 0


def measure(db: Connection) -> Levels:
    now = time()
    due, oldest = db.execute("SELECT count(*), min(due) FROM traces WHERE due <= ?", (now,)).fetchone()
    (growing,) = db.execute("SELECT count(*) FROM traces WHERE due > ? AND deadline IS NOT NULL", (now,)).fetchone()
    (fragments,) = db.execute("SELECT count(*) FROM fragments WHERE waiting_since IS NOT NULL").fetchone()
    (unjudged,) = db.execute("SELECT count(*) FROM stored_runs WHERE awaits_judges").fetchone()
    return Levels(growing + fragments, due, unjudged, now - oldest if due else 0, used_bytes(db), now)


def used_bytes(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def trim(db: Connection, retention_s: float, max_bytes: int, claimed: Set[int]) -> int:
    """Delete some of the oldest traces if they must go, and say how many. One that is ungraded or annotated stays."""

    def is_crowded() -> bool:
        return used_bytes(db) > _TRIM_TO * max_bytes

    now, deleted = time(), 0
    cutoff = now - retention_s
    oldest = db.execute(_OLDEST, (now if is_crowded() else cutoff, _STEP + len(claimed))).fetchall()
    with RunWriter(db) as writer:
        for trace, last_seen in oldest:
            if last_seen >= cutoff and not is_crowded():
                break
            if trace not in claimed:
                deleted += delete_trace(db, writer, trace)
    return deleted


def delete_trace(db: Connection, writer: RunWriter, trace: int) -> int:
    """With the other traces of its runs, which alone would read as something else. Says how many went."""
    first = db.execute("SELECT coalesce((SELECT head FROM fragments WHERE trace = ?1), ?1)", (trace,)).fetchone()[0]
    members = "SELECT ?1 UNION SELECT trace FROM fragments WHERE head = ?1"
    writer.remove(f"r.trace IN ({members})", first)
    return db.execute(f"DELETE FROM traces WHERE id IN ({members})", (first,)).rowcount
