"""A run as rows, which any process can make, and the writing and removing of those rows."""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from math import nan
from operator import attrgetter
from sqlite3 import Connection
from typing import Any, TypeAlias

from msgspec import Struct, structs

from tracegrade.analysis.keys import main_model
from tracegrade.model.annotations import as_given
from tracegrade.model.results import EvalResult
from tracegrade.store.rollups import RollupChanges, Shares, decode_shares, encode
from tracegrade.store.search import PLACES_PER_MS, as_text, started_ms, words_of
from tracegrade.store.stored_runs import StoredRun, load_runs, pack

Cells: TypeAlias = tuple[Any, ...]

ANNOTATION_COLUMNS = "name, score, label, comment, source, author, created_at"

_NULL = nan
"""SQLite stores it as NULL. For each None, Python looks for an adapter, which takes longer than the insert."""
_UNTIMED_PLACES = PLACES_PER_MS << 20
_labels = attrgetter("service", "agent", "conversation_id", "user_id", "release", "environment")
_tokens = attrgetter("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
_llm_call = attrgetter(
    *("provider", "model", "request_model", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
    *("cache_write_1h_tokens", "reasoning_tokens", "audio_input_tokens", "audio_output_tokens", "web_searches"),
    *("cost_usd", "service_tier", "speed", "finish_reason", "embedding", "side", "error", "agent", "span_id"),
    *("start_ms", "latency_ms", "hosted_tools"),
)
_tool_call = attrgetter(
    "name", "succeeded", "call_id", "step", "agent", "span_id", "start_ms", "latency_ms", "error", "thought"
)
_FINDING = ("cause", "severity", "span_id", "evidence")


class RunRows(Struct, gc=False):
    """The cells follow the columns of their tables, after those that say whose they are."""

    id: int
    start_ms: int
    conversation: tuple[str | None, str | None]
    summary: Cells
    body: Cells
    shared_texts: list[tuple[bytes, str]]
    details: dict[str, list[Cells]]
    """By table."""
    annotations: list[Cells]
    shares: Shares
    words: str


def rows_of(stored: StoredRun) -> RunRows:
    run, shares = stored.run, Shares.of(stored)
    texts = [run.system_prompt, as_text(run.tools_offered)]
    digests = [None if text is None else blake2b(text.encode(), digest_size=16).digest() for text in texts]
    results = [*stored.results, *stored.detections]
    return RunRows(
        stored.id,
        started_ms(run),
        (run.conversation_id, run.service),
        (
            *(run.trace_id, run.span_id, run.started_at, stored.standing, *_labels(run), main_model(run)),
            *(run.latency_ms, run.cost_usd, *map(_sum, _tokens(run.usage))),
            *(run.case_id, as_text(run.gaps), as_text(run.tags), stored.earlier_runs, stored.awaits_judges),
        ),
        (*digests, encode(shares), run.error, run.input, run.output, pack(stored)),
        [(digest, text) for digest, text in zip(digests, texts, strict=True) if digest and text is not None],
        {
            "run_llm_calls": [(at, *_llm_call(call)) for at, call in enumerate(run.llm_calls)],
            "run_tool_calls": [
                (at, *_tool_call(use), as_text(use.arguments), as_text(use.result))
                for at, use in enumerate(run.tool_calls or ())
            ],
            "run_results": [(at, *_result(each, at < len(stored.results))) for at, each in enumerate(results)],
            "run_attributes": list(run.attributes.items()),
        },
        [structs.astuple(as_given(each)) for each in run.annotations],
        shares,
        words_of(run, shares.labels),
    )


def _sum(tokens: int | None) -> float | None:
    """Absurd counts may add up to more than SQLite's integers hold."""
    return float(tokens) if tokens and tokens >> 62 else tokens


def _result(result: EvalResult, decides: bool) -> Cells:
    outcome = result.outcome
    score = result.score if outcome in ("pass", "fail") else None
    finding = [as_text(result.metadata.get(key)) for key in _FINDING] if outcome == "fail" else [None] * len(_FINDING)
    return result.evaluator, outcome, score, result.reason or None, decides, *finding


class RunWriter:
    """For use inside one transaction. The index and the rollups are brought up to date when its block ends."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._rollups = RollupChanges()
        self._details: dict[str, list[list[Any]]] = {}
        self._indexed: list[tuple[int, str]] = []
        self._unindexed: list[tuple[int, str]] = []
        self._texts: dict[bytes, str] = {}
        self._uses: Counter[bytes] = Counter()

    def __enter__(self) -> "RunWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        db = self._db
        for table, rows in self._details.items():
            db.executemany(_insert(table, len(rows[0])), rows)
        # The index writes a new segment whenever a row is not above the last.
        db.executemany("INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)", sorted(self._unindexed))
        db.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", sorted(self._indexed))
        for digest, change in self._uses.items():
            if not db.execute("UPDATE shared_texts SET uses = uses + ? WHERE digest = ?", (change, digest)).rowcount:
                db.execute("INSERT INTO shared_texts VALUES (?, ?, ?)", (digest, change, self._texts[digest]))
            elif change < 0:
                db.execute("DELETE FROM shared_texts WHERE digest = ? AND uses = 0", (digest,))
        self._rollups.write(db)

    def add(self, traces: Sequence[int], rows: RunRows) -> None:
        """`traces` are those that hold its spans. A run that has an id must have been removed first."""
        position = self._next_position(rows.start_ms)
        summary = (rows.id or None, position, traces[0], *rows.summary)
        run_id = self._db.execute(_insert("stored_runs", len(summary)), summary).lastrowid
        for table, details in (("run_bodies", [rows.body]), *rows.details.items()):
            if details:
                self._details.setdefault(table, []).extend(
                    [run_id, *[_NULL if cell is None else cell for cell in cells]] for cells in details
                )
        for digest, text in rows.shared_texts:
            self._texts[digest] = text
            self._uses[digest] += 1
        for annotation in rows.annotations:
            self._attach(traces, run_id, annotation)
        self._indexed.append((position, rows.words))
        self._rollups.add(rows.start_ms, rows.shares, 1)

    def remove(self, condition: str, *values: object) -> None:
        """The runs that an earlier writer added, and of whose row `r` in stored_runs the condition holds."""
        query = "SELECT position, shares, system_prompt, tools_offered FROM stored_runs JOIN run_bodies ON run = id "
        for stored in load_runs(self._db, condition, *values):
            position, packed, *digests = self._db.execute(query + "WHERE id = ?", (stored.id,)).fetchone()
            shares = decode_shares(packed)
            self._unindexed.append((position, words_of(stored.run, shares.labels)))
            self._rollups.add(started_ms(stored.run), shares, -1)
            self._uses.subtract(filter(None, digests))
            self._db.execute("DELETE FROM stored_runs WHERE id = ?", (stored.id,))

    def _next_position(self, start_ms: int) -> int:
        first = start_ms * PLACES_PER_MS
        query = "SELECT coalesce(max(position) + 1, ?1) FROM stored_runs WHERE position >= ?1 AND position < ?2"
        end = first + (PLACES_PER_MS if start_ms else _UNTIMED_PLACES)
        return int(self._db.execute(query, (first, end)).fetchone()[0])

    def _attach(self, traces: Sequence[int], run_id: int | None, annotation: Cells) -> None:
        """The inbox has a row for one that came as a record of its own. Retention spares what is annotated."""
        own = f"IN ({_marks(len(traces))})"
        waiting = f"trace {own} AND run IS NULL AND ({ANNOTATION_COLUMNS}) IS ({_marks(len(annotation))})"
        query = f"UPDATE feedback SET run = ? WHERE rowid = (SELECT min(rowid) FROM feedback WHERE {waiting})"
        if not self._db.execute(query, (run_id, *traces, *annotation)).rowcount:
            self._db.execute(_insert("feedback", 3 + len(annotation)), (traces[0], run_id, None, *annotation))
        self._db.execute(f"UPDATE traces SET is_kept = 1 WHERE id {own}", traces)


def _insert(table: str, columns: int) -> str:
    return f"INSERT INTO {table} VALUES ({_marks(columns)})"


def _marks(count: int) -> str:
    return "?" + ", ?" * (count - 1)
