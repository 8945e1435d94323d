"""Bringing a store up to date. A new store takes every migration too, so there is one way to any schema."""

from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from sqlite3 import Connection, complete_statement

from tracegrade.model.results import Trial
from tracegrade.report import decode_case
from tracegrade.report.summary import standing
from tracegrade.sources.store import FORMAT_VERSION, decompress, transaction
from tracegrade.store import schema
from tracegrade.store.stored_runs import Counted, StoredRun
from tracegrade.store.writer import RunWriter, rows_of

_RESULTS_PER_STEP = 1000
_LEDGER = "CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, applied_at TEXT NOT NULL)"


def _script(text: str) -> Callable[[Connection], bool]:
    """Statement by statement, because `executescript` would commit."""

    def step(db: Connection) -> bool:
        statement = ""
        for line in text.splitlines(keepends=True):
            if complete_statement(statement := statement + line):
                db.execute(statement)
                statement = ""
        return True

    return step


def _convert_results(db: Connection) -> bool:
    """Version 1 kept each run as a case of a report."""
    query = "SELECT rowid, trace, awaits_judges, counted, data FROM version_1_results ORDER BY rowid LIMIT ?"
    last = None
    with RunWriter(db) as writer:
        for last, trace, awaits_judges, counted, data in db.execute(query, (_RESULTS_PER_STEP,)).fetchall():  # noqa: B007
            trial = decode_case(decompress(data)).trials[0]
            writer.add([trace], rows_of(_stored_run(trial, bool(awaits_judges), bool(counted))))
    if last is None:
        db.execute("DROP TABLE version_1_results")
    else:
        db.execute("DELETE FROM version_1_results WHERE rowid <= ?", (last,))
    return last is None


def _stored_run(trial: Trial, awaits_judges: bool, is_counted: bool) -> StoredRun:
    assert trial.run, "a server grades only traced runs"
    return StoredRun(
        run=trial.run,
        results=trial.results,
        standing=standing(trial),
        graded_at=trial.recorded_at,
        golden_case=None if trial.case.run else trial.case,
        awaits_judges=awaits_judges,
        counted=Counted.of(trial.run, trial.status if is_counted else None, trial.results, []),
    )


MIGRATIONS: dict[str, Callable[[Connection], bool]] = {
    "spans": _script(schema.SPANS),
    "runs": _script(schema.RUNS),
    "hosted tools": _script(schema.HOSTED_TOOLS),
    "wide scales": _script(schema.WIDE_SCALES),
    "results as runs": _convert_results,
}
"""In order. Each is a step that says whether it has finished, and is otherwise called again.

The last uses today's writer, so changes to the tables go before it."""


def pending(db: Connection) -> list[str]:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    if "migrations" in tables:
        applied = {name for (name,) in db.execute("SELECT name FROM migrations")}
    else:
        applied = {"spans"} if tables else set()  # version 1 kept no record
    return [name for name in MIGRATIONS if name not in applied]


def migrate(db: Connection) -> Iterator[str]:
    """Yields a migration's name after each of its steps. A step is one transaction, so a kill loses no more."""
    while todo := pending(db):
        with transaction(db):
            finished = MIGRATIONS[todo[0]](db)
            applied = [name for name in MIGRATIONS if name not in todo[finished:]]
            now = datetime.now(timezone.utc).isoformat(timespec="seconds")
            db.execute(_LEDGER)
            db.executemany("INSERT OR IGNORE INTO migrations VALUES (?, ?)", [(name, now) for name in applied])
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        yield todo[0]
