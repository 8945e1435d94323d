"""The data folder of `tracegrade serve`, which can be read while the server writes to it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING

from msgspec import msgpack

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import BATCH_BYTES, MIB, EmptySource, ReadProblem
from tracegrade.sources.part import Part

if TYPE_CHECKING:
    from sqlite3 import Connection

    from zstandard import ZstdCompressor, ZstdDecompressor

STORE_FILE = "tracegrade.sqlite"
FORMAT_VERSION = 3
"""Raise it with each migration. The traces and their chunks are read alike in every version so far."""
BUSY_TIMEOUT_S = 30

_PART_BYTES = 8 * MIB
_CHUNKS = """
SELECT id, data FROM traces JOIN chunks ON trace = id WHERE id BETWEEN ? AND ? AND latest_ns >= ? ORDER BY id
"""
_BY_ID = """
WITH named AS (SELECT id FROM traces WHERE trace_id >= ? AND trace_id < ?)
SELECT id, size FROM traces WHERE id IN (
    SELECT id FROM named
    UNION SELECT member.trace FROM fragments own JOIN fragments member USING (head) WHERE own.trace IN named
) ORDER BY id
"""
_LOOP_MARGIN_NS = 3600 * 10**9
"""Traces from before --since are read too, so that the end of an earlier tool loop is not taken for a run."""


class StorePart(Part, frozen=True, kw_only=True):
    location: str
    first: int
    last: int
    since_ns: int
    only: frozenset[int] | None = None
    """Some of the traces from the first to the last."""

    def read(self, problems: list[ReadProblem]) -> Iterator[list[Record]]:
        from zstandard import ZstdError

        with open_for_reading(Path(self.location)) as db:
            rows = db.execute(_CHUNKS, (self.first, self.last, self.since_ns))
            wanted = (row for row in rows if self.only is None or row[0] in self.only)
            while chunks := list(islice(wanted, BATCH_BYTES // 8192)):
                batch: list[Record] = []
                for trace, chunk in chunks:
                    try:
                        batch += unpack_records(chunk)
                    except (ZstdError, ValueError) as error:
                        problems.append(ReadProblem(self.name, f"stored trace {trace}", f"damaged: {error}"))
                yield batch


def find(source: str, selection: Selection) -> list[Part]:
    """`source` is a store's file."""
    since_ns = selection.since_ns - _LOOP_MARGIN_NS if selection.since_ns else 0
    path = Path(source).resolve()
    if not (parts := _looked_up(source, path, selection.trace) or list(_parts(source, path, since_ns))):
        raise EmptySource(f"{Path(source).parent} holds no traces{' from that time' if since_ns else ' yet'}.")
    return parts


def _looked_up(name: str, path: Path, start: str) -> list[Part]:
    """The traces whose id starts so, and the others of their runs. Version 1 does not say which those are."""
    with open_for_reading(path) as db:
        if not start or db.execute("PRAGMA user_version").fetchone() == (1,):
            return []
        rows = db.execute(_BY_ID, (start, start + "g")).fetchall()
    if not rows:
        raise EmptySource(f"{path.parent} has no trace whose id starts with {start}.")
    return [StorePart(name=name, size=size, location=str(path), first=at, last=at, since_ns=0) for at, size in rows]


def _parts(name: str, path: Path, since_ns: int) -> Iterator[Part]:
    with open_for_reading(path) as db:
        rows = db.execute("SELECT id, size FROM traces WHERE latest_ns >= ? ORDER BY id", (since_ns,))
        for first, size in rows:
            last = first
            while size < _PART_BYTES and (row := rows.fetchone()):
                last, size = row[0], size + row[1]
            yield StorePart(name=name, size=size, location=str(path), first=first, last=last, since_ns=since_ns)


@contextmanager
def open_for_reading(path: Path) -> Iterator["Connection"]:
    import sqlite3

    try:
        with closing(connect(path, _reading_mode(path))) as db:
            db.execute("PRAGMA query_only = ON")
            check_format(db, path)
            yield db
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def _reading_mode(path: Path) -> str:
    """So that a reader leaves the folder as it was. Only a connection that may write removes SQLite's side files."""
    if Path(f"{path}-wal").exists():
        return "mode=ro"
    return "mode=rw" if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK) else "immutable=1"


def connect(path: Path, mode: str = "mode=rw") -> "Connection":
    import sqlite3

    uri = f"{path.absolute().as_uri()}?{mode}"
    return sqlite3.connect(uri, timeout=BUSY_TIMEOUT_S, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def transaction(db: "Connection", kind: str = "IMMEDIATE") -> Iterator[None]:
    """A writer takes its lock at the start, where it can wait for another. A DEFERRED one is a snapshot to read."""
    db.execute(f"BEGIN {kind}")
    with db:
        yield


def check_format(db: "Connection", path: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, and this tracegrade reads formats up to {FORMAT_VERSION}. "
            "Use the tracegrade that wrote it, or a new folder."
        )


def unpack_records(chunk: bytes) -> list[Record]:
    """A chunk holds the records that one request brought for one trace, as MessagePack in zstd."""
    return _decoder().decode(decompress(chunk))


def compress(data: bytes) -> bytes:
    return _codecs(get_ident())[0].compress(data)


def decompress(data: bytes) -> bytes:
    return _codecs(get_ident())[1].decompress(data)


@lru_cache(64)
def _codecs(_thread: int) -> "tuple[ZstdCompressor, ZstdDecompressor]":
    """Making them takes longer than using them on one run, and threads cannot share them."""
    from zstandard import ZstdCompressor, ZstdDecompressor

    return ZstdCompressor(level=1, write_checksum=True), ZstdDecompressor()


@cache
def _decoder() -> "msgpack.Decoder[list[Record]]":
    return msgpack.Decoder(list[Record])
