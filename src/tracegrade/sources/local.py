"""Standard input, files, folders and patterns on this machine."""

import os
import stat
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.sources.part import Part
from tracegrade.sources.stream import StdinPart, StreamPart
from tracegrade.sources.unread import is_passed_over


def find(source: str, selection: Selection) -> list[Part]:
    if source == "-":
        return [StdinPart(name="standard input", location="-", portable=False)]
    path = os.path.expanduser(source)  # noqa: PTH111
    try:
        if os.path.lexists(path):
            return list(_parts(path, os.path.realpath(path), named=True))
        if not any(wildcard in source for wildcard in "*?["):
            raise InputError(f"{source} does not exist.")
        matches = [match for match in sorted(glob(path, recursive=True)) if not is_passed_over(Path(match).name)]  # noqa: PTH207
        return [part for match in matches for part in _parts(match, os.path.realpath(match), named=False)]
    except OSError as error:
        raise InputError(f"{error.filename or source} cannot be read: {error.strerror}.") from None


def _parts(name: str, location: str, *, named: bool, above: tuple[str, ...] = ()) -> Iterator[Part]:
    status = os.stat(name)  # noqa: PTH116
    # /dev/stdin means another file in another process. Its real path does not, but a deleted file has none.
    if stat.S_ISREG(status.st_mode) and (not named or Path(location).exists()):
        yield StreamPart(name=name, location=location, size=status.st_size, named=named)
    elif not stat.S_ISDIR(status.st_mode):
        if named:
            yield StreamPart(name=name, location=name, portable=False)
    elif location not in above:
        for entry in sorted(os.scandir(name), key=lambda entry: entry.name):
            if not is_passed_over(entry.name):
                real = os.path.realpath(entry) if entry.is_symlink() else location + os.sep + entry.name
                yield from _parts(entry.path, real, named=False, above=(*above, location))
