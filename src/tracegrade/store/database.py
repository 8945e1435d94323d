"""Opening a data folder, to write or to read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tracegrade.model.errors import InputError
from tracegrade.sources.store import STORE_FILE, check_format, connect, open_for_reading
from tracegrade.store.migrations import migrate, pending
from tracegrade.store.rollups import merged

_PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -16000;
PRAGMA journal_size_limit = 33554432;
PRAGMA wal_autocheckpoint = 4000;
"""


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection that may write beside the folder's owner, one transaction at a time."""
    path = folder / STORE_FILE
    try:
        with closing(connect(path)) as db:
            if db.execute("SELECT 1 FROM sqlite_master").fetchone():
                check_format(db, path)
            db.executescript(_PRAGMAS)
            db.create_function("merged", 2, merged, deterministic=True)
            yield db
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be used: {error}.") from None


@contextmanager
def owning(folder: Path) -> Iterator[sqlite3.Connection]:
    """The connection of the one process that grades the folder's traces. The store is made or migrated first."""
    with _locked(folder), writing(folder) as db:
        for _ in migrate(db):
            pass
        yield db


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if os.name == "posix":  # where a server can run
                import fcntl

                if not any(folder.iterdir()) and folder.stat().st_uid == os.getuid():
                    folder.chmod(0o700)
                stack.callback(os.close, lock := os.open(folder, os.O_RDONLY))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (folder / STORE_FILE).touch(0o600)  # SQLite gives its other files the same mode
        except BlockingIOError:
            raise InputError(
                f"Another server is using {folder}, or a command that writes to it. Stop that first."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot keep data in {folder}: {error.strerror}.") from None
        yield


@contextmanager
def up_to_date(folder: Path) -> Iterator[Path]:
    """The folder, or else a temporary copy that has been migrated, since a reader changes nothing."""
    with open_for_reading(folder / STORE_FILE) as db:
        is_old = bool(pending(db))
    if not is_old:
        yield folder
        return
    with TemporaryDirectory(prefix="tracegrade-") as name:
        with open_for_reading(folder / STORE_FILE) as db, closing(sqlite3.connect(Path(name, STORE_FILE))) as copy:
            db.backup(copy)
        with owning(Path(name)):
            pass
        yield Path(name)


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    if not (folder / STORE_FILE).is_file():
        raise InputError(f"{folder} is not a data folder: it has no {STORE_FILE}.")
    with up_to_date(folder) as current, open_for_reading(current / STORE_FILE) as db:
        yield db
