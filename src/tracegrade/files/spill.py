"""Temporary files of rows, each a key and its bytes."""

import heapq
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

Row: TypeAlias = tuple[bytes, bytes]

_SIZES = struct.Struct("<IQ")


@contextmanager
def row_writer(path: Path) -> Iterator[Callable[[bytes, bytes], None]]:
    with path.open("ab", buffering=1 << 18) as file:

        def write(key: bytes, data: bytes) -> None:
            file.write(_SIZES.pack(len(key), len(data)) + key)
            file.write(data)

        yield write


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    with row_writer(path) as write:
        for key, data in rows:
            write(key, data)


def read_rows(path: Path) -> Iterator[Row]:
    with path.open("rb", buffering=1 << 14) as file:
        while head := file.read(_SIZES.size):
            key_size, data_size = _SIZES.unpack(head)
            yield file.read(key_size), file.read(data_size)


def in_key_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=itemgetter(0))


def merge_rows(paths: Iterable[Path]) -> Iterator[Row]:
    """The rows of files that are each in key order, in key order."""
    return heapq.merge(*map(read_rows, paths), key=itemgetter(0))
