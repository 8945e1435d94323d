"""Opening a store of an earlier version."""

import json
import signal
import subprocess
import sys

import pytest

from tests.store.filling import select
from tests.store.released import RESULTS, released_store, results_in
from tests.support.cli import runs_in, tracegrade
from tracegrade.analysis.totals import Totals
from tracegrade.store.database import owning
from tracegrade.store.migrations import MIGRATIONS


def test_readers_see_all_of_it_and_change_nothing(tmp_path):
    data = released_store(tmp_path / "data")
    before = {path: path.read_bytes() for path in data.iterdir()}
    assert len(RESULTS) == 28
    assert results_in(data) == RESULTS
    assert len(runs_in(data)) == 38
    done = tracegrade("sql", data, "--json", "--query", "SELECT count(DISTINCT run_id) AS runs FROM results")
    assert json.loads(done.stdout) == {"runs": 38}
    assert {path: path.read_bytes() for path in data.iterdir()} == before


def test_its_owner_migrates_it_and_records_that(tmp_path):
    with owning(data := released_store(tmp_path / "data")):
        pass
    assert {name for (name,) in select(data, "SELECT name FROM migrations")} == set(MIGRATIONS)
    assert results_in(data) == RESULTS
    assert select(data, "SELECT count(*) FROM traces WHERE due IS NOT NULL") == [(10,)]
    with owning(tmp_path / "new"):
        pass
    schema = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE '%trace%' ORDER BY 1"
    assert select(data, schema) == select(tmp_path / "new", schema)


def test_a_store_from_before_hosted_tools_gains_their_column(tmp_path):
    with owning(data := released_store(tmp_path / "data")) as db:
        calls = db.execute("SELECT * FROM llm_calls").fetchall()
        db.executescript("""
            DROP VIEW llm_calls; ALTER TABLE run_llm_calls DROP COLUMN hosted_tools;
            CREATE VIEW llm_calls AS SELECT * FROM run_llm_calls;
            DELETE FROM migrations WHERE name = 'hosted tools'; PRAGMA user_version = 2;
        """)
    with owning(data) as db:
        assert db.execute("SELECT * FROM llm_calls").fetchall() == calls != []


def test_totals_are_stored_by_position_so_a_new_field_goes_last():
    assert Totals.__struct_fields__[:10] == (
        *("runs", "failed", "runs_without_usage", "unpriced_runs", "recorded_input_tokens", "recorded_output_tokens"),
        *("priced_picodollars", "other_picodollars", "latencies", "standings"),
    )


KILLED = """
import itertools, os, pathlib, sys
from tracegrade.store import database, migrations
migrations._RESULTS_PER_STEP = 10
statements = itertools.count()
with database.writing(pathlib.Path(sys.argv[1])) as db:
    db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
    db.set_trace_callback(lambda _: next(statements) == int(sys.argv[2]) and os.kill(os.getpid(), 9))
    list(migrations.migrate(db))
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs signals")
@pytest.mark.parametrize("statement", [12, 120, 300, 450])
def test_a_kill_during_a_migration_loses_nothing(tmp_path, statement):
    data = released_store(tmp_path / "data")
    chunks = select(data, "SELECT * FROM chunks")
    assert subprocess.run([sys.executable, "-c", KILLED, data, str(statement)]).returncode == -signal.SIGKILL
    assert results_in(data) == RESULTS
    with owning(data):
        pass
    assert results_in(data) == RESULTS
    assert select(data, "SELECT * FROM chunks") == chunks
    assert select(data, "SELECT sum(runs) FROM rollups WHERE key = '' GROUP BY period_ms") == [(28,), (28,)]
    assert select(data, "PRAGMA integrity_check") == [("ok",)]
