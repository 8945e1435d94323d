"""Opening the store, and the one thread that uses it."""

import asyncio
import fcntl
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from tracegrade.model.errors import InputError
from tracegrade.sources.store import FORMAT_VERSION, STORE_FILE, check_format

P = ParamSpec("P")
T = TypeVar("T")

# Times that end in _ns come from the spans. The others are this machine's, in Unix seconds.
_SCHEMA = f"""
BEGIN;
CREATE TABLE traces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id TEXT NOT NULL UNIQUE,
    records INTEGER NOT NULL,
    size INTEGER NOT NULL,      -- of the records, before compression
    has_root INTEGER NOT NULL,
    latest_ns INTEGER NOT NULL,
    last_seen REAL NOT NULL,
    deadline REAL,              -- both are NULL once every record has been graded
    due REAL
);
CREATE INDEX traces_due ON traces (due) WHERE due IS NOT NULL;
CREATE INDEX traces_age ON traces (last_seen);

CREATE TABLE chunks (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    keys BLOB NOT NULL,         -- identifies each record, so that a resent one is known
    data BLOB NOT NULL
);
CREATE INDEX chunks_trace ON chunks (trace);

CREATE TABLE results (
    trace INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
    awaits_judges INTEGER NOT NULL,
    counted INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX results_trace ON results (trace);
CREATE INDEX results_unjudged ON results (trace) WHERE awaits_judges;

CREATE TABLE pieces (           -- traces that are part of a tool loop with no parent span
    trace INTEGER PRIMARY KEY REFERENCES traces ON DELETE CASCADE,
    start_ns INTEGER NOT NULL,
    loop INTEGER NOT NULL,      -- the first trace of the loop that it was last graded in
    waiting_since REAL,         -- NULL once that loop is graded
    data BLOB NOT NULL
);
CREATE INDEX pieces_loop ON pieces (loop);
CREATE INDEX pieces_waiting ON pieces (start_ns) WHERE waiting_since IS NOT NULL;

CREATE TABLE piece_keys (
    trace INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE,
    key TEXT NOT NULL,
    awaited INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    question TEXT
);
CREATE INDEX piece_keys_trace ON piece_keys (trace);
CREATE INDEX piece_keys_key ON piece_keys (key, awaited, start_ns);

PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -16000;
PRAGMA journal_size_limit = 33554432;
"""


class Database:
    def __init__(self, folder: Path) -> None:
        path = folder / STORE_FILE
        try:
            self._lock = _claim(folder)
            path.touch(0o600)  # SQLite gives its other files the same mode
            self._db = sqlite3.connect(path, check_same_thread=False)
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._db.executescript(_SCHEMA)
            check_format(self._db, path)
            self._db.executescript(_PRAGMAS)
        except BlockingIOError:
            raise InputError(f"Another server is using {folder}. Give each server a folder of its own.") from None
        except OSError as error:
            raise InputError(f"Cannot keep data in {folder}: {error.strerror}.") from None
        except sqlite3.Error as error:
            raise InputError(f"{path} cannot be used: {error}.") from None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tracegrade-store")

    async def run(self, work: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Do `work` as one transaction. Once this returns, its changes are on the disk."""

        def transaction() -> T:
            with self._db:
                return work(self._db, *args, **kwargs)

        return await asyncio.wrap_future(self._thread.submit(transaction))

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()
        os.close(self._lock)


def _claim(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()) and folder.stat().st_uid == os.getuid():
        folder.chmod(0o700)
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return lock
