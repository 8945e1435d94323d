"""How quickly a store of a million runs answers.

Run `python -m benchmarks.store FOLDER` from the checkout. The store is built there once, and takes up to 10 GB.
Recorded runs are graded as usual. Copies of them, each with its own ids, time, tenant and question, then go through
the store's writer. A copy's raw spans are the original's.
"""

import argparse
import gc
import random
import statistics
import tempfile
import time
from pathlib import Path

from msgspec import msgpack, structs
from zstandard import compress

from benchmarks.measuring import require
from tests.support.load import write_load
from tracegrade.batch.storing import Storing
from tracegrade.cli.config import Config
from tracegrade.cli.store import rules_of
from tracegrade.model.annotations import timestamp
from tracegrade.model.selection import Selection
from tracegrade.sources import find_parts
from tracegrade.sources.store import transaction
from tracegrade.store import RunFilter, Store
from tracegrade.store.database import owning
from tracegrade.store.rollups import DAY_MS
from tracegrade.store.sql import query
from tracegrade.store.writer import RunWriter, rows_of

TENANTS, DAYS, RUNS_PER_COMMIT = 50, 30, 5000
COST_BY_TENANT = """
SELECT value, sum(cost_usd) FROM daily_totals WHERE key = 'tenant.id' AND day >= date('now', '-30 days') GROUP BY value
"""
NEW_TRACE = "INSERT INTO traces (trace_id, records, size, has_root, latest_ns, last_seen) VALUES (?, ?, ?, 1, ?, ?)"


def originals(sources):
    """Each graded run that has its trace to itself, with the number of its records and their bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not sources:
            write_load(folder / "load", 600)
        parts = find_parts(sources or [folder / "load"])
        Storing(rules_of(Config(None, {})), workers=1).fill(folder / "data", parts, Selection())
        with Store(folder / "data") as store:
            found = [(stored, store.spans(stored.id)) for stored in store.stored_runs(limit=None)]
    whole = (each for each in found if {record.trace_id for record in each[1]} == {each[0].run.trace_id})
    return [(stored, len(records), msgpack.encode(records)) for stored, records in whole]


def copy_of(stored, number, start_ns, release, chance):
    run, pace = stored.run, chance.lognormvariate(0, 0.5)
    copy = structs.replace(
        run,
        trace_id=f"{chance.getrandbits(128):032x}",
        started_at=timestamp(start_ns),
        input=run.input and f"{run.input} Ref r{number}.",
        latency_ms=run.latency_ms and round(run.latency_ms * pace, 3),
        conversation_id=f"c{number // 3}",
        user_id=f"u{number // 3 % 50_000}",
        release=release,
        attributes=run.attributes | {"tenant.id": f"tenant-{chance.randrange(TENANTS)}", "service.version": release},
    )
    return structs.replace(stored, id=0, run=copy)


def build(folder, runs, sources):
    found = [(stored, records, len(data), compress(data, 1)) for stored, records, data in originals(sources)]
    chance = random.Random(0)
    first_ns = time.time_ns() - DAYS * DAY_MS * 10**6
    with owning(folder) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        gc.disable()
        for start in range(0, runs, RUNS_PER_COMMIT):
            with transaction(db), RunWriter(db) as writer:
                for number in range(start, min(start + RUNS_PER_COMMIT, runs)):
                    stored, records, size, chunk = chance.choice(found)
                    start_ns = first_ns + DAYS * DAY_MS * 10**6 * number // runs
                    copy = copy_of(stored, number, start_ns, f"1.{5 * number // runs}.0", chance)
                    row = copy.run.trace_id, records, size, start_ns, time.time()
                    trace = db.execute(NEW_TRACE, row).lastrowid
                    db.execute("INSERT INTO chunks VALUES (?, ?, ?)", (trace, bytes(8 * records), chunk))
                    writer.add([trace], rows_of(copy))
        gc.enable()
        db.execute("PRAGMA journal_mode = WAL")


def answer(folder, text):
    with query(folder, text) as result:
        return list(result.rows)


def questions(store, folder):
    """By name: the question, and the milliseconds that it may take, where that is set."""
    newest, (_, last_ms) = store.newest_id(), store.extent()
    run = store.run(newest // 2).run
    month, failed = RunFilter(since_ms=last_ms - DAYS * DAY_MS + 1234), (("standing", "failed"),)
    rare, tenant = RunFilter(text=f"r{newest // 3}"), (("tenant.id", "tenant-7"),)
    return {
        "one run by trace id": (lambda store: store.trace(run.trace_id), 20),
        "the newest 50 failures": (lambda store: store.runs(RunFilter(labels=failed)), 20),
        "a rare word": (lambda store: store.runs(rare), 200),
        "a common word": (lambda store: store.runs(RunFilter(text="order")), 200),
        "a common word, counted": (lambda store: store.count(RunFilter(text="order")), 200),
        "a phrase in one tenant": (lambda store: store.runs(RunFilter(labels=tenant, text='"is my order"')), 200),
        "30 days of cost by tenant": (lambda store: store.totals(month, "tenant.id").groups, 300),
        "the same in SQL": (lambda _: answer(folder, COST_BY_TENANT), 300),
        "30 days by hour": (lambda store: store.totals(month, "hour").groups, None),
        "a tenant's 30 days by hour": (lambda store: store.totals(structs.replace(month, labels=tenant), "hour"), None),
        "30 days of problems": (lambda store: store.totals(month, "problem").groups, None),
        "the dearest 50": (lambda store: store.runs(sort="cost_usd"), None),
        "the slowest 50 failures": (lambda store: store.runs(RunFilter(labels=failed), "latency_ms"), None),
        "a tenant's slowest 50": (lambda store: store.runs(RunFilter(labels=tenant), "latency_ms"), None),
        "the dearest 50 that passed": (lambda s: s.runs(RunFilter(labels=(("standing", "passed"),)), "cost_usd"), None),
        "releases and keys": (lambda store: (store.releases(), store.keys()), None),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--source", action="append", help="traces to copy, in place of the recorded producers")
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        build(arguments.folder, arguments.runs, arguments.source)
    with Store(arguments.folder) as store:
        asked = questions(store, arguments.folder)
        print(f"{store.newest_id():,} runs. Medians of 5, each on a new connection.")
    print(f"{'':<30}{'ms':>8}{'CPU ms':>8}{'goal':>6}")
    for name, (ask, goal) in asked.items():
        times = []
        for _ in range(5):
            began = time.perf_counter(), time.process_time()
            with Store(arguments.folder) as store:
                require(ask(store), f"nothing was found for {name}")
            times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
        wall, cpu = (1000 * statistics.median(column) for column in zip(*times, strict=True))
        print(f"{name:<30}{wall:>8.1f}{cpu:>8.1f}{goal or '':>6}")


if __name__ == "__main__":
    main()
