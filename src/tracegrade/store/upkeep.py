"""Retention by age and size, and how full and how far behind the store is."""

from collections.abc import Set
from sqlite3 import Connection
from time import time

from msgspec import Struct

from tracegrade.store.writer import RunWriter

_CROWDED, _TRIM_TO = 0.9, 0.85
"""Shares of the size limit: above the first, the oldest traces go. The rest is room for what arrives meanwhile."""
_MERGED_PAGES = 2000
_STEP = 500
_PURGE_EVERY_S = 86_400
"""The words of a deleted run stay in the search index until that is compacted, which writes it all again."""
_OLDEST = """
SELECT id, last_seen, size FROM traces t WHERE last_seen < ? AND NOT is_kept AND due IS NULL AND NOT EXISTS (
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


class Trimmer:
    """Deletes the oldest traces in short steps. One that is ungraded or annotated stays.

    Deleting a run makes the search index larger until that is compacted. So the store is measured only after
    compacting, and then loses a fixed share: deleting until it had shrunk would empty it.
    """

    def __init__(self, retention_s: float, max_bytes: int) -> None:
        self._retention_s, self._max_bytes = retention_s, max_bytes
        self._owed_bytes = 0.0
        """Of stored spans, which are still to go to make room."""
        self._is_compact = False
        self._next_purge = 0.0
        self.is_compacting = False

    def step(self, db: Connection, claimed: Set[int]) -> int:
        """Says how many traces it deleted."""
        if self.is_compacting or (self._owed_bytes <= 0 and used_bytes(db) > _CROWDED * self._max_bytes):
            if not self._is_compact and self._compact_some(db):
                return 0
            if (used := used_bytes(db)) > _CROWDED * self._max_bytes:
                (spans,) = db.execute("SELECT total(size) FROM traces").fetchone()
                self._owed_bytes = spans * (1 - _TRIM_TO * self._max_bytes / used)
        now, deleted = time(), 0
        cutoff = now - self._retention_s
        oldest = db.execute(_OLDEST, (now if self._owed_bytes > 0 else cutoff, _STEP + len(claimed))).fetchall()
        with RunWriter(db) as writer:
            for trace, last_seen, size in oldest:
                if last_seen >= cutoff and self._owed_bytes <= 0:
                    break
                if trace not in claimed:
                    deleted += delete_trace(db, writer, trace)
                    self._owed_bytes -= size
        if deleted:
            self._is_compact = False
        else:
            self._owed_bytes = 0
            if not self._is_compact and now >= self._next_purge:
                self._next_purge = now + _PURGE_EVERY_S
                self._compact_some(db)
        return deleted

    def _compact_some(self, db: Connection) -> bool:
        """Whether there is more to do. As FTS5 has it, a negative count begins the work and a positive one goes on."""
        before, pages = db.total_changes, _MERGED_PAGES if self.is_compacting else -_MERGED_PAGES
        db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", (pages,))
        self.is_compacting = db.total_changes - before > 1
        self._is_compact = not self.is_compacting
        return self.is_compacting


def delete_trace(db: Connection, writer: RunWriter, trace: int) -> int:
    """With the other traces of its runs, which alone would read as something else. Says how many went."""
    first = db.execute("SELECT coalesce((SELECT head FROM fragments WHERE trace = ?1), ?1)", (trace,)).fetchone()[0]
    members = "SELECT ?1 UNION SELECT trace FROM fragments WHERE head = ?1"
    writer.remove(f"r.trace IN ({members})", first)
    return db.execute(f"DELETE FROM traces WHERE id IN ({members})", (first,)).rowcount
