"""What the user names, turned into parts that can be read independently: a module for each kind of source."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from operator import attrgetter
from os import PathLike, fspath
from os.path import abspath, expanduser
from pathlib import PurePath

from msgspec.structs import replace

from tracegrade.files.writing import keep_private
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import MIB, EmptySource, ReadProblem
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
_trace_of = attrgetter("trace_id")


def find_parts(
    sources: Sequence[str | PathLike[str]], selection: Selection = _EVERYTHING, *, part_bytes: int = 4 * MIB
) -> list[Part]:
    """The parts of all sources in order, each file once. Large files are split into parts of about `part_bytes`."""
    found: dict[object, Part] = {}
    names = [fspath(source) for source in sources]
    for name in names:
        for part in _find(name, selection):
            found.setdefault(part.location if isinstance(part, StreamPart) else part, part)
    # An exporter creates its file before it has anything to write, so an empty one among others is no fault.
    filled = [part for part in found.values() if part.size != 0]
    if found and not filled:
        first, *others = found.values()
        raise EmptySource(f"{first.name} is empty{', and so is every other file' if others else ''}.")
    keep_private({getattr(part, "location", "").removeprefix("file://") for part in filled})
    beside = tuple(dict.fromkeys(abspath(expanduser(name)) for name in names if name != "-" and "://" not in name))  # noqa: PTH100, PTH111
    filled = [replace(part, beside=beside) for part in filled]
    return [piece for part in filled for piece in (part.split(part_bytes) if isinstance(part, StreamPart) else [part])]


def read_part(part: Part, problems: list[ReadProblem]) -> Iterator[list[Record]]:
    """The part's records in small batches. By the time they end, what was lost has been added to `problems`.

    Raises EmptySource or NotTraces for such a file that the user named, and InputError for one that cannot be opened.
    """
    unplaced: list[Record] = []
    for batch in part.read(problems):
        if not all(map(_trace_of, batch)):
            unplaced += filterfalse(_trace_of, batch)
            batch = list(filter(_trace_of, batch))
        yield batch
    if unplaced:
        yield _placed(unplaced, part, problems)


def _placed(annotations: list[Record], part: Part, problems: list[ReadProblem]) -> list[Record]:
    """Phoenix's annotations name only their span, so the other files are read once more to find its trace."""
    traces = dict.fromkeys((annotation.span_id for annotation in annotations), "")
    for other in find_parts(part.beside):
        with suppress(InputError):  # It has its own turn to be refused.
            records = chain.from_iterable(other.read([]) if other.portable else ())
            traces |= {one.span_id: one.trace_id for one in records if one.trace_id and one.span_id in traces}
    if not any(traces.values()):
        problems.append(
            ReadProblem(part.name, "every row", "no local file among the sources has the spans that it annotates")
        )
    return [replace(one, trace_id=traces[one.span_id]) for one in annotations if traces[one.span_id]]


def _find(source: str, selection: Selection) -> list[Part]:
    parts = next(parts for finder in FINDERS if (parts := finder(source, selection)) is not None)
    if not parts:
        raise InputError(f"No trace files were found at {source}.")
    return parts
