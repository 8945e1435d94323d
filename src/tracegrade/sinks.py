"""Where runs and results end up: the report, the gate, summaries, views, the store and telemetry.

Each worker fills its own copy of a sink. The copies are merged, and the sink is then finished in its own way.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeVar

from tracegrade.files.spill import merge_rows, row_writer

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)


class Sink(Protocol[T_contra]):
    """It can be pickled, and what it ends with does not depend on the order of adding and merging."""

    def add(self, item: T_contra, /) -> bytes | None:
        """Count the item. Bytes that are returned wait on disk, and come back from `Spool.rows` in order."""

    def merge(self, other: Any, /) -> None: ...


class Spool:
    """Sinks, and the files of rows that each has returned."""

    def __init__(self, sinks: Sequence[Sink[Any]]) -> None:
        self.sinks = sinks
        self.files: list[list[Path]] = [[] for _ in sinks]

    def rows(self, sink: Sink[Any]) -> Iterator[bytes]:
        position = next(position for position, each in enumerate(self.sinks) if each is sink)
        return (data for _, data in merge_rows(self.files[position]))


@contextmanager
def filled(sinks: Sequence[Sink[T]], items: Iterable[T]) -> Iterator[Spool]:
    """Add items that are already in order, in this process. The rows can be read until the block ends."""
    with TemporaryDirectory(prefix="tracegrade-") as folder:
        spool = Spool(sinks)
        spool.files = [[path] for path in add_all(sinks, ((b"", item) for item in items), Path(folder, "rows"))]
        yield spool


def add_all(sinks: Sequence[Sink[T]], items: Iterable[tuple[bytes, T]], name: Path) -> list[Path]:
    """Add items that come in the order of their keys. Gives each sink's file of rows, which is named after `name`."""
    paths = [name.with_suffix(f".{position}") for position in range(len(sinks))]
    with ExitStack() as files:
        writers = [files.enter_context(row_writer(path)) for path in paths]
        for key, item in items:
            for sink, write in zip(sinks, writers, strict=True):
                if (row := sink.add(item)) is not None:
                    write(key, row)
    return paths
