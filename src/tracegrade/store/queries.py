"""The questions that the web app and the MCP server ask of a store, answered as plain data."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, structs

from tracegrade.analysis.keys import TIME_KEYS, value_of
from tracegrade.analysis.totals import Totals
from tracegrade.model.annotations import timestamp
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.report import decode_case, encode_case
from tracegrade.report.summary import Standing
from tracegrade.sources.store import transaction
from tracegrade.store.database import reading
from tracegrade.store.inbox import stored_records
from tracegrade.store.rollups import DAY_MS, HOUR_MS, Shares, decode_shares, divide, is_rolled_up, read_rollups
from tracegrade.store.search import EVERY_RUN, PLACES_PER_MS, SEVERAL_VALUED, RunFilter, own_key
from tracegrade.store.stored_runs import StoredRun, load_runs, runs_of_traces

MAX_COUNT = 100_000
MAX_FOLDED = 10_000
"""The most runs that totals are added up from, where no rollup has them."""
SORTS = {
    "started_at": "position",
    "cost_usd": "cost_usd",
    "latency_ms": "latency_ms",
    "tokens": "input_tokens + output_tokens",
}

_SORTED_IN_MEMORY, _PROBES = 30_000, 500
_LOADED_AT_ONCE = 32
_EVERYTHING = RunFilter()
_ROW = """
SELECT id, trace_id, span_id, started_at, standing, service, agent, release, model, conversation_id, user_id,
    latency_ms, cost_usd, input_tokens, output_tokens,
    substr(input, 1, 300), substr(output, 1, 300), substr(error, 1, 300),
    (SELECT count(*) FROM feedback WHERE feedback.run = id), gaps, shares
FROM stored_runs JOIN run_bodies ON run = id WHERE position = ?
"""


class RunNotFound(InputError):
    pass


class RunRow(Struct):
    """A run as a list shows it, with the start of each text."""

    run_id: int
    trace_id: str
    span_id: str
    started_at: str | None
    standing: Standing
    service: str | None
    agent: str | None
    release: str | None
    model: str | None
    conversation_id: str | None
    user_id: str | None
    latency_ms: float | None
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None
    input: str | None
    output: str | None
    error: str | None
    annotations: int
    all_calls_seen: bool
    """Otherwise its tokens are a lower bound."""
    failed: list[str]
    """The names of checks and detectors."""

    @classmethod
    def of(cls, row: tuple[Any, ...]) -> "RunRow":
        *cells, gaps, shares = row
        whole = AgentRun("", "", gaps=json.loads(gaps)).all_calls_seen
        return cls(*cells, whole, _values(decode_shares(shares), "failed"))  # type: ignore[call-arg]


class Grouped(NamedTuple):
    groups: dict[str | None, Totals]
    """Under None are the runs that lack the key, or all runs when no key was given."""
    complete: bool
    """False when only the newest `MAX_FOLDED` runs are counted."""


class Store:
    """One connection, which only reads. Each answer is of one moment, also while a server writes."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._stack = ExitStack()
        self._db = self._stack.enter_context(reading(Path(folder)))

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def close(self) -> None:
        self._stack.close()

    def runs(
        self,
        wanted: RunFilter = _EVERYTHING,
        sort: str = "started_at",
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
    ) -> list[RunRow]:
        """A run that lacks the figure to sort by comes last."""
        if sort not in SORTS:
            raise InputError(f"Runs cannot be sorted by {sort!r}. {suggest(sort, SORTS)}")
        with self._snapshot():
            positions = self._sorted(wanted, sort, "DESC" if descending else "ASC", offset + limit)[offset:]
            rows = [self._db.execute(_ROW, (position,)).fetchone() for position in positions]
        return list(map(RunRow.of, rows))

    def count(self, wanted: RunFilter = _EVERYTHING, limit: int = MAX_COUNT) -> int:
        """It stops at one more than the limit."""
        query, values = self._matching(wanted)
        return int(self._one(f"SELECT count(*) FROM ({query} LIMIT {limit + 1})", *values))

    def newest_id(self) -> int:
        return int(self._one("SELECT max(id) FROM stored_runs") or 0)

    def run(self, run_id: int) -> StoredRun | None:
        return next(iter(load_runs(self._db, "r.id = ?", run_id)), None) if 0 < run_id < 2**63 else None

    def trace(self, trace_id: str) -> list[StoredRun]:
        """The runs that have spans in a trace."""
        first = "SELECT coalesce(head, id) FROM traces LEFT JOIN fragments ON fragments.trace = id WHERE trace_id = ?"
        return load_runs(self._db, f"r.trace = ({first}) ORDER BY r.position", trace_id.strip().lower())

    def find(self, name: str) -> StoredRun:
        """By its `run_id`, by the id of a trace that has only this run, or as TRACE_ID-SPAN_ID."""
        trace_id, _, span_id = (name := name.strip()).partition("-")
        if name.isdecimal() and len(name) < 19:
            found = list(filter(None, [self.run(int(name))]))
        else:
            found = [stored for stored in self.trace(trace_id) if span_id in ("", stored.run.span_id)]
        if not found:
            raise RunNotFound(f"The store has no run {name}. Check the id; retention may have deleted it.")
        if len(found) > 1 and not span_id:
            ids = ", ".join(str(stored.id) for stored in found[:50])
            raise InputError(f"That trace holds {len(found)} runs. Name one by its run_id: {ids}.")
        return found[0]

    def spans(self, run_id: int) -> list[Record]:
        """All that is stored of the traces that the run is in."""
        query = (
            "SELECT coalesce(p.trace, r.trace) FROM stored_runs r LEFT JOIN fragments p ON head = r.trace WHERE id = ?"
        )
        with self._snapshot():
            traces = self._column(query, run_id)
            return [record for trace in traces for record in stored_records(self._db, trace)]

    def conversation(self, run_id: int, limit: int = 200) -> list[StoredRun]:
        """The runs of this one's conversation, in order. Of a long one, those nearest to it."""
        same = "SELECT conversation_id, service, coalesce(started_at, '') FROM stored_runs WHERE id = ?"
        ids = (
            "SELECT id FROM stored_runs WHERE conversation_id = ? AND service IS ? AND coalesce(started_at, '') {} ? "
            "ORDER BY started_at {} LIMIT ?"
        )
        with self._snapshot():
            if not (place := self._db.execute(same, (run_id,)).fetchone()):
                return []
            before = self._column(ids.format("<", "DESC"), *place, limit // 2)
            after = self._column(ids.format(">=", "ASC"), *place, limit - len(before))
            found = ", ".join(map(str, {run_id, *before, *after}))
            return load_runs(self._db, f"r.id IN ({found}) ORDER BY r.started_at, r.trace_id, r.span_id")

    def stored_runs(self, wanted: RunFilter = _EVERYTHING, limit: int | None = 2000) -> Iterator[StoredRun]:
        """The newest first."""
        return self._load(self._sorted(wanted, "started_at", "DESC", -1 if limit is None else limit))

    def sample(self, wanted: RunFilter, size: int) -> Iterator[StoredRun]:
        """In order of starting: all that match, or else the first after each of evenly spaced moments."""
        with self._snapshot():
            positions = self._sorted(wanted, "started_at", "ASC", MAX_COUNT + 1)
            if len(positions) <= MAX_COUNT:
                count = min(size, len(positions))
                return self._load([positions[step * len(positions) // count] for step in range(count)])
            [last], (query, (_, end, *rest)) = self._sorted(wanted, "started_at", "DESC", 1), self._matching(wanted)
            starts = (positions[0] + (last - positions[0]) * step // size for step in range(size))
            found = {self._one(f"{query} ORDER BY 1 LIMIT 1", start, end, *rest) for start in starts}
        return self._load(sorted(found))

    def totals(self, wanted: RunFilter = _EVERYTHING, by: str | None = None) -> Grouped:
        """By a key of the labels, by hour or day, or in all. Under a model are only the calls to it."""
        by = by and own_key(by)
        with self._snapshot():
            if (source := self._rollup_for(wanted, by)) is None:
                groups: defaultdict[str | None, Totals] = defaultdict(Totals)
                complete = self._fold(wanted, by, MAX_FOLDED, groups)
                return Grouped(dict(groups), complete)
            found = self._rolled_up(wanted, by, *source)
            if by and by not in (*TIME_KEYS, *SEVERAL_VALUED):
                lacking = self._rolled_up(wanted, None, *EVERY_RUN).get(None, Totals())
                found.pop(None, None)
                for totals in found.values():
                    lacking.merge(totals, -1)
                found |= {None: lacking} if lacking.runs else {}
            return Grouped(found, True)

    def keys(self) -> list[str]:
        """Those that have few enough values to group by."""
        return self._column(
            "SELECT key FROM rollup_keys k WHERE key != '' AND EXISTS (SELECT 1 FROM rollups WHERE key = k.key)"
        )

    def releases(self) -> list[tuple[str, str | None]]:
        """Each with the start of its first run, in that order."""
        query = "SELECT value, min(start_ms) FROM rollups WHERE key = 'release' AND period_ms = ? GROUP BY value"
        with self._snapshot():
            firsts = [
                self._sorted(RunFilter(day_ms, labels=(("release", name),)), "started_at", "ASC", 1)[0]
                for name, day_ms in self._db.execute(query, (DAY_MS,)).fetchall()
            ]
            first = "SELECT release, started_at FROM stored_runs WHERE position = ?"
            return [self._db.execute(first, (position,)).fetchone() for position in sorted(firsts)]

    def extent(self) -> tuple[int, int] | None:
        """When the first and the last run started, in milliseconds."""
        query = "SELECT position FROM stored_runs WHERE started_at IS NOT NULL ORDER BY position {} LIMIT 1"
        with self._snapshot():
            ends = self._column(query.format("ASC")) + self._column(query.format("DESC"))
        return (ends[0] // PLACES_PER_MS, ends[1] // PLACES_PER_MS) if ends else None

    def ungraded(self) -> int:
        """How many traces have spans that no stored run accounts for yet."""
        return int(
            self._one(
                "SELECT (SELECT count(*) FROM traces WHERE due IS NOT NULL AND deadline IS NOT NULL)"
                " + (SELECT count(*) FROM fragments WHERE waiting_since IS NOT NULL)"
            )
        )

    def _matching(self, wanted: RunFilter) -> tuple[str, list[Any]]:
        """A query for the positions of the runs, and its values, of which the first two bound them."""
        first, end = (milliseconds * PLACES_PER_MS for milliseconds in wanted.window)
        expression, newer = wanted.expression, "" if wanted.after_id is None else f" AND id > {wanted.after_id:d}"
        if newer:
            first = max(first, self._one(f"SELECT min(+position) FROM stored_runs WHERE 1{newer}") or 0)
            end = end if self.newest_id() > (wanted.after_id or 0) else 0
        if not expression:
            return f"SELECT position FROM stored_runs WHERE position >= ? AND position < ?{newer}", [first, end]
        query = "SELECT rowid FROM search WHERE rowid >= ? AND rowid < ? AND search MATCH ?"
        if newer:
            query += f" AND EXISTS (SELECT 1 FROM stored_runs WHERE position = search.rowid{newer})"
        return query, [first, end, expression]

    def _sorted(self, wanted: RunFilter, sort: str, direction: str, limit: int) -> list[int]:
        """Few matches are sorted. With many, the sort's own index soon comes to enough of them."""
        query, values = self._matching(wanted)
        if sort == "started_at":
            return self._column(f"{query} ORDER BY 1 {direction} LIMIT ?", *values, limit)
        order = f"ORDER BY {SORTS[sort]} {direction} NULLS LAST, position {direction} LIMIT ?"
        if self.count(wanted, _SORTED_IN_MEMORY) <= _SORTED_IN_MEMORY:
            return self._column(f"SELECT position FROM stored_runs WHERE position IN ({query}) {order}", *values, limit)
        walk = f"SELECT position FROM stored_runs INDEXED BY runs_{sort} WHERE +position >= ? AND +position < ?"
        if not wanted.expression and wanted.after_id is None:
            return self._column(f"{walk} {order}", *values, limit)
        leading = self._column(f"{walk} {order}", *values[:2], _PROBES)
        probed = (position for position in leading if self._column(query, position, position + 1, *values[2:]))
        if len(found := list(islice(probed, limit))) == limit:
            return found
        return self._column(f"{walk} AND +position IN ({query}) {order}", *values[:2], *values, limit)

    def _rollup_for(self, wanted: RunFilter, by: str | None) -> tuple[str, str | None] | None:
        """The key whose rollups hold the answer, and the one value of it that is wanted."""
        labels = [(own_key(key), value) for key, value in wanted.labels]
        if wanted.text.strip() or wanted.after_id is not None or any(value is None for _, value in labels):
            return None
        if by and by not in TIME_KEYS:
            labels.append((by, None))
        key, value = labels[0] if labels else EVERY_RUN
        return (key, value) if len(labels) < 2 and is_rolled_up(self._db, key) else None

    def _rolled_up(self, wanted: RunFilter, by: str | None, key: str, value: str | None) -> dict[str | None, Totals]:
        groups: defaultdict[str | None, Totals] = defaultdict(Totals)
        for period_ms, since_ms, until_ms in divide(*wanted.window, (HOUR_MS,) if by == "hour" else (DAY_MS, HOUR_MS)):
            if not period_ms:
                self._fold(structs.replace(wanted, since_ms=since_ms, until_ms=until_ms), by, -1, groups)
                continue
            for start_ms, found, totals in read_rollups(self._db, key, value, period_ms, since_ms, until_ms):
                groups[_period(by, start_ms) if by in TIME_KEYS else by and found].merge(totals)
        return dict(groups)

    def _fold(self, wanted: RunFilter, by: str | None, limit: int, groups: defaultdict[str | None, Totals]) -> bool:
        """Add up the newest runs, and say whether those were all."""
        query, values = self._matching(wanted)
        model = next((value for key, value in wanted.labels if own_key(key) == "model"), None)
        rows = self._db.execute(
            "SELECT position, shares FROM stored_runs JOIN run_bodies ON run = id "
            f"WHERE position IN ({query} ORDER BY 1 DESC LIMIT ?)",
            (*values, limit),
        )
        for position, packed in rows:
            shares = decode_shares(packed)
            found: Iterable[str | None]
            if by is None or by in TIME_KEYS:
                found = [by and _period(by, position // PLACES_PER_MS)]
            else:
                found = _values(shares, by) or ([] if by in SEVERAL_VALUED else [None])
            for value in found:
                groups[value].merge(shares.under("model", value if by == "model" else model))
        return limit < 0 or self.count(wanted, limit) <= limit

    def _load(self, positions: list[int]) -> Iterator[StoredRun]:
        """They are in order, rising or falling."""
        for start in range(0, len(positions), _LOADED_AT_ONCE):
            some = positions[start : start + _LOADED_AT_ONCE]
            marks, order = ", ".join("?" * len(some)), "ASC" if some[0] < some[-1] else "DESC"
            yield from load_runs(self._db, f"r.position IN ({marks}) ORDER BY position {order}", *some)

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        with transaction(self._db, "DEFERRED"):
            yield

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._db.execute(query, values)]

    def _one(self, query: str, *values: object) -> Any:
        return self._db.execute(query, values).fetchone()[0]


def _values(shares: Shares, key: str) -> list[str]:
    return [value for its_key, value in shares.labels if its_key == key]


def _period(key: str, start_ms: int) -> str | None:
    """The first hour of 1970 holds the runs whose start was not recorded."""
    started_at = timestamp(start_ms * 10**6) if start_ms >= HOUR_MS else None
    return value_of(key, AgentRun("", "", started_at=started_at), {})


def stored_results(data: str | os.PathLike[str]) -> Iterator[CaseResult]:
    """The latest result of each run in a data folder, in order of arrival. A server may be running."""
    with reading(Path(data)) as db, transaction(db, "DEFERRED"):
        for (trace,) in db.execute("SELECT DISTINCT trace FROM stored_runs ORDER BY trace"):
            for stored in runs_of_traces(db, [trace]):
                yield decode_case(encode_case(stored.case_result()))
