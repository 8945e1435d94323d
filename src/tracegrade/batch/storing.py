"""Filling a data folder from any source, and grading what it holds, in the way that a server would."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from sqlite3 import Connection
from tempfile import TemporaryDirectory
from time import time

from msgspec import structs

from tracegrade.batch.claims import ClaimGrading, Rules
from tracegrade.batch.partition import Losses, tasks_of
from tracegrade.batch.pipeline import TASK_BYTES, Progress, no_progress
from tracegrade.batch.pool import Pool, cores
from tracegrade.grading.conversations import MAX_EARLIER_RUNS
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.otlp import ReadProblem
from tracegrade.sources import Part, find_parts, read_part
from tracegrade.sources.store import STORE_FILE, transaction
from tracegrade.store import Store, StoredRun
from tracegrade.store.backlog import Backlog, Claim, Settlement
from tracegrade.store.database import owning, up_to_date
from tracegrade.store.inbox import MAX_TRACE_BYTES, MAX_TRACE_RECORDS, Consignment, Inbox, consignment_of
from tracegrade.store.upkeep import delete_trace
from tracegrade.store.writer import RunWriter

_BATCHES_PER_CONSIGNMENT = 8
_LARGEST_PART = 4 * TASK_BYTES
_ID_MARGIN = 10**9
_START_COST = 4
"""Workers that cannot be forked need this many times the input to be worth starting."""
_UNSELECTED = """
SELECT id FROM traces t WHERE id > ? AND NOT EXISTS (
    SELECT 1 FROM stored_runs WHERE trace = coalesce((SELECT head FROM fragments WHERE trace = t.id), t.id)
) ORDER BY id LIMIT 1000
"""


@dataclass(kw_only=True)
class _Excerpting(ClaimGrading):
    """For a selection from a data folder, whose runs keep the ids and the results that they have there."""

    origin: Path

    def settle(self, claims: list[Claim]) -> list[tuple[Claim, Settlement]]:
        with Store(self.origin) as self._store:
            return super().settle(claims)

    def already_graded(self, run: AgentRun) -> StoredRun | None:
        for stored in self._store.trace(run.trace_id):
            if stored.run.span_id == run.span_id:
                return structs.replace(stored, awaits_judges=False, earlier_runs=MAX_EARLIER_RUNS)
        return None


@dataclass
class Storing:
    """How to grade into a store, and the account of doing so."""

    rules: Rules
    workers: int | None = None
    judge_sample: float = 1
    progress: Progress = no_progress
    losses: Losses = field(default_factory=Losses)
    runs: int = 0
    """How many were added to the store."""
    traces: int = 0
    """How many were due to be graded."""

    def fill(
        self,
        folder: Path,
        parts: list[Part],
        selection: Selection,
        *,
        is_temporary: bool = False,
        grading: Callable[..., ClaimGrading] = ClaimGrading,
    ) -> None:
        """What the store has already changes nothing. Retention counts from now, however old the traces are."""
        with owning(folder) as db:
            if is_temporary:
                db.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF")
            (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM traces").fetchone()
            with self._pool(grading(folder, self.rules, self.judge_sample, selecting=(selection, newest))) as pool:
                self._read(db, pool, parts)
                self._grade(db, pool)
            if selection != Selection():
                _delete_unselected(db, newest)

    def excerpt(self, folder: Path, origin: Path, selection: Selection) -> None:
        """Fill a temporary folder with some runs of another."""
        with owning(folder) as db, Store(origin) as store:  # so that runs which are new here take other ids
            db.execute("INSERT INTO sqlite_sequence VALUES ('stored_runs', ?)", (store.newest_id() + _ID_MARGIN,))
        grading = partial(_Excerpting, origin=origin)
        self.fill(folder, find_parts([origin / STORE_FILE], selection), selection, is_temporary=True, grading=grading)

    def regrade(self, folder: Path, since_ns: int = 0) -> None:
        """Import and grade the stored spans again. If it is stopped, a server or the next call does the rest."""
        with owning(folder) as db:
            with transaction(db):
                db.execute("UPDATE traces SET due = 0 WHERE latest_ns >= ?", (since_ns,))
            with self._pool(ClaimGrading(folder, self.rules, self.judge_sample, judges_again=True)) as pool:
                self._grade(db, pool)

    def _pool(self, grading: ClaimGrading) -> closing[Pool[ClaimGrading]]:
        # SQLite forbids carrying a connection across a fork.
        return closing(Pool(grading, None, self.workers, grading.share_among, may_fork=False))

    @property
    def _tasks_at_once(self) -> int:
        """What workers return waits in memory until it is stored."""
        return 4 * (self.workers or cores())

    def _read(self, db: Connection, pool: Pool[ClaimGrading], parts: list[Part]) -> None:
        """Workers unpack the parts, unless one is too large to come back whole."""
        if not all(part.portable and part.size is not None and part.size <= _LARGEST_PART for part in parts):
            for done, part in enumerate(parts, 1):
                for consignment in _consignments([part], self.losses):
                    self._deliver(db, [consignment])
                self.progress("Reading", done, len(parts))
            return
        tasks, size = [some for _, some in tasks_of(parts, TASK_BYTES)], sum(part.size or 0 for part in parts)
        rounds = (tasks[start : start + self._tasks_at_once] for start in range(0, len(tasks), self._tasks_at_once))
        answers = chain.from_iterable(pool.map(_read_whole, some, size // _START_COST) for some in rounds)
        for done, (consignments, lost) in enumerate(answers, 1):
            self._deliver(db, consignments)
            self.losses.add(lost.problems, lost.count)
            self.progress("Reading", done, len(tasks))

    def _deliver(self, db: Connection, consignments: list[tuple[str, Consignment]]) -> None:
        with transaction(db):
            for source, consignment in consignments:
                if over_limit := Inbox().deliver(db, consignment, time()).over_limit:
                    cause = f"their trace has more than {MAX_TRACE_RECORDS:,} records or {MAX_TRACE_BYTES >> 20} MiB"
                    self.losses.add([ReadProblem(source, f"{over_limit:,} records", cause)], 1)

    def _grade(self, db: Connection, pool: Pool[ClaimGrading]) -> None:
        with transaction(db):  # in order of starting, so that a conversation's earlier runs are there for its later
            db.execute("UPDATE traces SET due = min(?, latest_ns / 1e9) WHERE due IS NOT NULL", (time(),))
        due = "SELECT count(*), total(size) FROM traces WHERE due IS NOT NULL"
        self.traces, size = db.execute(due).fetchone()
        (before,) = db.execute("SELECT count(*) FROM stored_runs").fetchone()
        backlog, done = Backlog(), 0
        while batches := _claim(db, backlog, self._tasks_at_once):
            answers = pool.map(type(pool.state).settle, batches, int(size) // _START_COST)
            for claims, settled in zip(batches, answers, strict=True):
                with transaction(db):
                    backlog.save(db, settled)
                backlog.release(claims)
                failures = [_problem(db, pool.state.folder, *each) for each in settled if each[1].failure]
                self.losses.add(failures, len(failures))
                done += len(settled)
                self.progress("Grading", min(done, self.traces), self.traces)
        self.runs += db.execute("SELECT count(*) FROM stored_runs").fetchone()[0] - before


def _consignments(parts: list[Part], losses: Losses) -> Iterator[tuple[str, Consignment]]:
    """Each with the name of its source."""
    for part in parts:
        problems: list[ReadProblem] = []
        batches = read_part(part, problems)
        while some := list(islice(batches, _BATCHES_PER_CONSIGNMENT)):
            yield part.name, consignment_of(chain.from_iterable(some))
        losses.add(problems, len(problems))


def _read_whole(_: ClaimGrading, parts: list[Part]) -> tuple[list[tuple[str, Consignment]], Losses]:
    return list(_consignments(parts, losses := Losses())), losses


def _claim(db: Connection, backlog: Backlog, count: int) -> list[list[Claim]]:
    """Batches of the first stage that has any, so that groups are whole and judges see what no longer changes."""
    for stage in (backlog.claim_traces, backlog.claim_groups, backlog.claim_unjudged):
        if batches := list(islice(iter(partial(stage, db), []), count)):
            return batches
    return []


def _problem(db: Connection, folder: Path, claim: Claim, settlement: Settlement) -> ReadProblem:
    (trace_id,) = db.execute("SELECT trace_id FROM traces WHERE id = ?", claim.traces[:1]).fetchone()
    return ReadProblem(str(folder), f"trace {trace_id}", f"it could not be graded: {settlement.failure}")


def _delete_unselected(db: Connection, newest: int) -> None:
    while traces := [trace for (trace,) in db.execute(_UNSELECTED, (newest,))]:
        with transaction(db), RunWriter(db) as writer:
            for trace in traces:
                delete_trace(db, writer, trace)
        newest = traces[-1]


def as_data_folder(source: str) -> Path | None:
    """The folder, if the source is one that holds a store, or is the store's file."""
    named = Path(os.path.expanduser(source))  # noqa: PTH111
    folder = named.parent if named.name == STORE_FILE else named
    return folder if os.path.isfile(folder / STORE_FILE) else None  # noqa: PTH113 (Path's raises for odd names)


@contextmanager
def data_folder(
    names: Sequence[str],
    selection: Selection,
    rules: Rules,
    workers: int | None = None,
    warn: Callable[[str], None] = warnings.warn,
    progress: Progress = no_progress,
) -> Iterator[Path]:
    """A data folder that is named alone, as it is. Otherwise a temporary one, in which no judge is paid."""
    storing = Storing(rules, workers, 0, progress)
    with ExitStack() as stack:
        given = as_data_folder(names[0]) if len(names) == 1 else None
        folder = given and stack.enter_context(up_to_date(given))
        if folder and folder != given:  # a copy, so its traces that were still due can be graded
            storing.fill(folder, [], Selection(), is_temporary=True)
        if not folder or selection != Selection():
            origin, folder = folder, Path(stack.enter_context(TemporaryDirectory(prefix="tracegrade-")))
            if origin:
                storing.excerpt(folder, origin, selection)
            else:
                storing.fill(folder, find_parts(names, selection), selection, is_temporary=True)
        for sentence in storing.losses.sentences():
            warn(sentence)
        yield folder
