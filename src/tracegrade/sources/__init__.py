"""What the user names, turned into parts that can be read independently: a module for each kind of source."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike, fspath
from pathlib import PurePath

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import MIB, EmptySource, Problem
from tracegrade.sources import backend, local, remote, store
from tracegrade.sources.part import Part
from tracegrade.sources.stream import StreamPart

__all__ = ["Part", "find_parts", "read_part"]


def _find_local(source: str, selection: Selection) -> list[Part]:
    """A server's store is read as one, however deep in a folder it lies."""
    parts: list[Part] = []
    empty = None
    for part in local.find(source, selection):
        name = PurePath(part.name).name
        try:
            if name == store.STORE_FILE:
                parts += store.find(part.name, selection) or []
            elif not name.startswith(f"{store.STORE_FILE}-"):
                parts.append(part)
        except EmptySource as error:
            empty = error
    if empty and not any(part.size for part in parts):
        raise empty
    return parts


FINDERS: list[Callable[[str, Selection], list[Part] | None]] = [backend.find, remote.find, _find_local]
"""Asked in order. A finder returns None for a source that is not of its kind."""

_EVERYTHING = Selection()


def find_parts(
    sources: Sequence[str | PathLike[str]], selection: Selection = _EVERYTHING, *, part_bytes: int = 8 * MIB
) -> list[Part]:
    """The parts of all sources in order, each file once. Large files are split into parts of about `part_bytes`."""
    found: dict[object, Part] = {}
    for source in sources:
        for part in _find(fspath(source), selection):
            found.setdefault(part.location if isinstance(part, StreamPart) else part, part)
    # An exporter creates its file before it has anything to write, so an empty one among others is no fault.
    filled = [part for part in found.values() if part.size != 0]
    if found and not filled:
        first, *others = found.values()
        raise EmptySource(f"{first.name} is empty{', and so is every other file' if others else ''}.")
    return [piece for part in filled for piece in (part.split(part_bytes) if isinstance(part, StreamPart) else [part])]


def read_part(part: Part, problems: list[Problem]) -> Iterator[list[Record]]:
    """The part's records in small batches. By the time they end, what was lost has been added to `problems`.

    Raises EmptySource or NotTraces for such a file that the user named, and InputError for one that cannot be opened.
    """
    return part.read(problems)


def _find(source: str, selection: Selection) -> list[Part]:
    parts = next(parts for finder in FINDERS if (parts := finder(source, selection)) is not None)
    if not parts:
        raise InputError(f"No trace files were found at {source}.")
    return parts
