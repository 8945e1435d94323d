"""Local Parquet files, a batch of rows at a time. Arrow gets open files, so no path is taken for a URL."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]
Row: TypeAlias = dict[str, Any]

TEXT, TEXTS, COUNT, NUMBER = pa.string(), pa.list_(pa.string()), pa.int64(), pa.float64()
_BATCH_ROWS = 4096


def write_rows(rows: Iterable[Row], schema: Any, path: FilePath) -> None:
    remaining = iter(rows)
    with atomic_write(path) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while batch := list(islice(remaining, _BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


@contextmanager
def open_parquet(path: FilePath) -> Iterator[Any]:
    try:
        with Path(path).open("rb") as file:
            yield pq.ParquetFile(file)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {getattr(error, 'strerror', None) or error}") from None
