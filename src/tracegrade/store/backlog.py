"""Handing out what is due to be graded, and storing what becomes of it. The store is the only queue."""

from collections import deque
from collections.abc import Iterable
from math import inf
from sqlite3 import Connection
from time import time
from typing import Literal

from msgspec import Struct, msgpack

from tracegrade.importing.failures import Route, Routes
from tracegrade.importing.fragments import Fragment
from tracegrade.otlp.problems import MIB
from tracegrade.store.joins import Member, close_group, is_whole, note_fragment, note_routes, waiting_groups
from tracegrade.store.turns import overtaken_traces
from tracegrade.store.writer import RunRows, RunWriter

PATIENCE_S = 3600
"""A run whose end has not come is expected to go on until it has been silent for this long."""

_GRADING_CLAIMS, _JUDGING_CLAIMS, _CLAIMED_BYTES = 256, 32, 8 * MIB
_SWEEP_INTERVAL_S = 0.5
_SETTLE_S = 2.0
"""A whole group waits this long, at most, for the traces of its tools."""
_DUE_AGAIN = "UPDATE traces SET due = ? WHERE id = ? AND deadline IS NULL"
_DONE = "UPDATE traces SET deadline = NULL, due = NULL, imported_with = ? WHERE id = ? AND records = ? AND due <= ?"
"""Not if it has grown, or been made due again, since it was claimed."""


class Claim(Struct, gc=False):
    """Traces that one worker is to make runs of, or whose runs wait for the judges."""

    kind: Literal["trace", "group", "judging"]
    traces: list[int]
    """Runs are stored under the first."""
    claimed_at: float
    records: int = 0
    """How many the trace had when it was claimed."""
    is_growing: bool = False
    """Spans were still coming when its deadline did."""
    may_go_on: bool = False
    """It has no root yet, and has not been silent for long."""


class Settlement(Struct, gc=False):
    """What became of a claim. With no runs, those that are stored stay."""

    runs: list[RunRows] | None = None
    fragment: Fragment | None = None
    routes: Routes | None = None
    """Set when the trace showed a new one."""
    failed_request: tuple[list[Route], str] | None = None
    """Its routes, and how it was read."""
    failure: str | None = None
    may_change: bool = False
    imported_with: int | None = None


class Backlog:
    """A trace is in one claim at a time, so results cannot overtake each other."""

    def __init__(self, quiet_s: float | None = None, deadline_s: float = 0) -> None:
        """With no quiet time, no more spans are coming, and so every trace is due."""
        self.claimed: set[int] = set()
        self._is_live, self._quiet_s, self._deadline_s = quiet_s is not None, quiet_s or 0, deadline_s
        self._groups: deque[Claim] = deque()
        self._next_sweep, self._has_seen_repeats = 0.0, False

    def claim_due(self, db: Connection) -> list[Claim]:
        """Groups take half at most, so that other traces get their turn."""
        return self.claim_groups(db, _GRADING_CLAIMS // 2) + self.claim_traces(db)

    def claim_traces(self, db: Connection) -> list[Claim]:
        now, room = self._now(), _CLAIMED_BYTES
        claims: list[Claim] = []
        query = "SELECT id, records, size, has_root, last_seen FROM traces WHERE due <= ? ORDER BY due LIMIT ?"
        for trace, records, size, has_root, last_seen in db.execute(query, (now, _GRADING_CLAIMS + len(self.claimed))):
            if room > 0 and len(claims) < _GRADING_CLAIMS and trace not in self.claimed:
                is_growing, may_go_on = now < last_seen + self._quiet_s, not has_root and now < last_seen + PATIENCE_S
                claims.append(Claim("trace", [trace], time(), records, is_growing, may_go_on))
                room -= size
        return self._claim(claims)

    def claim_groups(self, db: Connection, limit: int = _GRADING_CLAIMS) -> list[Claim]:
        now = self._now()
        if not self._groups and now >= self._next_sweep:
            for group in waiting_groups(db):
                traces, last_seen = [member.trace for member in group], max(member.last_seen for member in group)
                if self._is_ready(group, now - last_seen, now) and self.claimed.isdisjoint(traces):
                    self._groups += self._claim(
                        [Claim("group", traces, time(), may_go_on=now < last_seen + PATIENCE_S)]
                    )
            self._next_sweep = time() + _SWEEP_INTERVAL_S
        return [self._groups.popleft() for _ in range(min(len(self._groups), limit))]

    def claim_unjudged(self, db: Connection) -> list[Claim]:
        query = "SELECT DISTINCT trace FROM stored_runs INDEXED BY runs_unjudged WHERE awaits_judges LIMIT ?"
        rows = db.execute(query, (_JUDGING_CLAIMS + len(self.claimed),))
        traces = [trace for (trace,) in rows if trace not in self.claimed][:_JUDGING_CLAIMS]
        return self._claim([Claim("judging", [trace], time()) for trace in traces])

    def save(self, db: Connection, settled: Iterable[tuple[Claim, Settlement]]) -> None:
        now, settled = time(), list(settled)
        with RunWriter(db) as writer:
            if replaced := _traces_of(claim for claim, settlement in settled if settlement.runs is not None):
                writer.remove(f"r.trace IN ({', '.join(map(str, replaced))})")
            for claim, settlement in settled:
                for rows in settlement.runs or ():
                    writer.add(claim.traces, rows)
        for claim, settlement in settled:
            first = claim.traces[0]
            if claim.kind == "trace":
                note_fragment(db, first, settlement.fragment, now)
                _note_failed_request(db, first, settlement.failed_request)
                self._mark_graded(db, claim, settlement, now)
            elif claim.kind == "group":
                if close_group(db, claim.traces, claim.claimed_at):
                    imported = "UPDATE traces SET imported_with = ? WHERE id = ? AND deadline IS NULL"
                    db.executemany(imported, [(settlement.imported_with, trace) for trace in claim.traces])
            elif settlement.failure:
                db.execute("UPDATE stored_runs SET awaits_judges = 0 WHERE trace = ?", (first,))
            if settlement.may_change:
                wait_s = self._quiet_s if claim.is_growing else PATIENCE_S
                db.execute(_DUE_AGAIN, (now + wait_s, first))
        checked = (settlement.runs or () for claim, settlement in settled if claim.kind != "judging")
        for conversation in {rows.conversation for runs in checked for rows in runs if rows.conversation[0]}:
            db.executemany(_DUE_AGAIN, [(now, trace) for trace in overtaken_traces(db, *conversation)])
        learned = [settlement.routes for _, settlement in settled if settlement.routes]
        if learned or any(settlement.failed_request for _, settlement in settled):
            db.executemany(_DUE_AGAIN, [(now, trace) for trace in note_routes(db, learned)])

    def release(self, claims: Iterable[Claim]) -> None:
        self.claimed.difference_update(_traces_of(claims))

    def _is_ready(self, group: list[Member], silent_s: float, now: float) -> bool:
        settle_s = min(self._quiet_s, _SETTLE_S)
        if any(member.is_growing or now < member.waiting_since + settle_s for member in group):
            return False
        first = group[0].fragment
        if first.until_ns is not None:
            self._has_seen_repeats |= any(member.fragment.repeats for member in group)
        # Where model calls have turned out to be a host's own, the next should not be counted as runs meanwhile.
        awaits_host = bool(first.repeats) and self._has_seen_repeats
        return (is_whole(group) and not awaits_host) or silent_s >= self._deadline_s

    def _now(self) -> float:
        return time() if self._is_live else inf

    def _claim(self, claims: list[Claim]) -> list[Claim]:
        self.claimed.update(_traces_of(claims))
        return claims

    def _mark_graded(self, db: Connection, claim: Claim, settlement: Settlement, now: float) -> None:
        if not db.execute(_DONE, (settlement.imported_with, *claim.traces, claim.records, claim.claimed_at)).rowcount:
            again = "UPDATE traces SET deadline = ?1, due = iif(has_root, min(last_seen + ?2, ?1), ?1) WHERE id = ?3"
            db.execute(again, (now + self._deadline_s, self._quiet_s, *claim.traces))


def _note_failed_request(db: Connection, trace: int, failed: tuple[list[Route], str] | None) -> None:
    if failed:
        db.execute("REPLACE INTO failed_requests VALUES (?, ?, ?)", (trace, msgpack.encode(failed[0]), failed[1]))
    else:
        db.execute("DELETE FROM failed_requests WHERE trace = ?", (trace,))


def _traces_of(claims: Iterable[Claim]) -> list[int]:
    return [trace for claim in claims for trace in claim.traces]
