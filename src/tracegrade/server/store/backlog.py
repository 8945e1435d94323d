"""Handing out what is due to the workers, and storing what they make of it."""

from collections import deque
from collections.abc import Iterable
from sqlite3 import Connection
from time import time
from typing import Literal

from msgspec import Struct

from tracegrade.importing import Piece
from tracegrade.otlp.problems import MIB
from tracegrade.server.store.loops import close_loop, note_piece, ready_loops
from tracegrade.server.store.results import StoredResult

_GRADING_JOBS, _JUDGING_JOBS, _BATCH_BYTES = 256, 32, 8 * MIB
_SWEEP_INTERVAL_S = 0.5
_SETTLE_S = 2.0
"""A whole loop waits this long, at most, for the traces of its tools."""


class Job(Struct):
    kind: Literal["trace", "loop", "judging"]
    traces: list[int]
    """Results are stored under the first."""
    chunks: list[list[bytes]]
    """For each trace."""
    earlier: list[StoredResult]
    claimed_at: float
    records: int = 0
    """How many the trace had when it was claimed."""


class Graded(Struct):
    """What became of a job. With no results, those that are stored stay."""

    results: list[StoredResult] | None = None
    piece: Piece | None = None
    failure: str | None = None


class Backlog:
    """Used from the store's thread alone. A trace is in one job at a time, so results cannot overtake each other."""

    def __init__(self, quiet_s: float, deadline_s: float) -> None:
        self.claimed: set[int] = set()
        self._quiet_s, self._deadline_s = quiet_s, deadline_s
        self._loops: deque[tuple[list[int], float]] = deque()
        self._next_sweep = 0.0

    def claim_due(self, db: Connection) -> list[Job]:
        now = time()
        jobs = self._claim_loops(db, now)
        query = "SELECT id, records, size FROM traces WHERE due <= ? ORDER BY due LIMIT ?"
        room = _BATCH_BYTES
        for trace, records, size in db.execute(query, (now, _GRADING_JOBS + len(self.claimed))).fetchall():
            if room > 0 and len(jobs) < _GRADING_JOBS and trace not in self.claimed:
                jobs.append(Job("trace", [trace], [_chunks(db, trace)], _results(db, [trace]), now, records))
                room -= size
        return self._claim(jobs)

    def claim_unjudged(self, db: Connection) -> list[Job]:
        query = "SELECT DISTINCT trace FROM results WHERE awaits_judges ORDER BY trace LIMIT ?"
        rows = db.execute(query, (_JUDGING_JOBS + len(self.claimed),))
        traces = [trace for (trace,) in rows if trace not in self.claimed][:_JUDGING_JOBS]
        return self._claim([Job("judging", [trace], [], _results(db, [trace]), time()) for trace in traces])

    def save(self, db: Connection, jobs: list[Job], outcomes: list[Graded]) -> None:
        now = time()
        for job, graded in zip(jobs, outcomes, strict=True):
            first = job.traces[0]
            if graded.results is not None:
                if job.earlier:
                    db.executemany("DELETE FROM results WHERE trace = ?", [(trace,) for trace in job.traces])
                db.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", [(first, *row) for row in graded.results])
            if job.kind == "trace":
                note_piece(db, first, graded.piece, now)
                self._mark_graded(db, first, job.records, now)
            elif job.kind == "loop":
                close_loop(db, job.traces, job.claimed_at)
            elif graded.failure:
                db.execute("UPDATE results SET awaits_judges = 0 WHERE trace = ?", (first,))

    def release(self, _db: Connection, jobs: list[Job]) -> None:
        self.claimed.difference_update(_traces_of(jobs))

    def _claim(self, jobs: list[Job]) -> list[Job]:
        self.claimed.update(_traces_of(jobs))
        return jobs

    def _claim_loops(self, db: Connection, now: float) -> list[Job]:
        """Takes half a batch at most, so that other traces get their turn."""
        if not self._loops and now >= self._next_sweep:
            for loop in ready_loops(db, now, min(self._quiet_s, _SETTLE_S), self._deadline_s):
                if self.claimed.isdisjoint(loop):
                    self._loops.append((loop, now))
                    self.claimed.update(loop)
            self._next_sweep = time() + _SWEEP_INTERVAL_S
        loops = [self._loops.popleft() for _ in range(min(len(self._loops), _GRADING_JOBS // 2))]
        return [Job("loop", loop, [_chunks(db, trace) for trace in loop], _results(db, loop), at) for loop, at in loops]

    def _mark_graded(self, db: Connection, trace: int, records: int, now: float) -> None:
        done = "UPDATE traces SET deadline = NULL, due = NULL WHERE id = ? AND records = ?"
        if not db.execute(done, (trace, records)).rowcount:  # it grew while it was being graded
            again = "UPDATE traces SET deadline = ?1, due = iif(has_root, last_seen + ?2, ?1) WHERE id = ?3"
            db.execute(again, (now + self._deadline_s, self._quiet_s, trace))


def _traces_of(jobs: list[Job]) -> Iterable[int]:
    return (trace for job in jobs for trace in job.traces)


def _chunks(db: Connection, trace: int) -> list[bytes]:
    return [data for (data,) in db.execute("SELECT data FROM chunks WHERE trace = ? ORDER BY rowid", (trace,))]


def _results(db: Connection, traces: list[int]) -> list[StoredResult]:
    query = "SELECT awaits_judges, counted, data FROM results WHERE trace = ? ORDER BY rowid"
    return [StoredResult(*row) for trace in traces for row in db.execute(query, (trace,))]
