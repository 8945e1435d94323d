"""Writing output files whole or not at all, and no more widely readable than what was read."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tracegrade.model.errors import InputError

STDOUT = Path("/dev/stdout")
_BUFFER_BYTES = 1 << 18

withheld: dict[Path | None, int] = {}
"""The permission bits that inputs deny, by the folder that denies them. None stands for the inputs' own modes."""


def keep_private(inputs: Iterable[str | os.PathLike[str]]) -> None:
    """From now on, this process writes no file for those who cannot read these. `-` is standard input."""
    folders: set[str] = set()
    for name in inputs:
        with suppress(OSError, ValueError):  # a URL or a pattern; or it is missing, which reading it will say
            status = os.fstat(0) if name == "-" else os.stat(name)  # noqa: PTH116 (a source may have a million files)
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                _withhold(None, status, stat.S_IROTH)
                folders.add(os.path.dirname(os.path.realpath("/dev/stdin" if name == "-" else name)))  # noqa: PTH120
    for folder in {above for name in folders for above in (Path(name), *Path(name).parents)}:
        with suppress(OSError):
            _withhold(folder, folder.stat(), stat.S_IXOTH)


def _withhold(folder: Path | None, status: os.stat_result, needed: int) -> None:
    """Our files have our own group, to which the input's group says nothing unless it is the same."""
    if not status.st_mode & needed and hasattr(os, "getegid"):
        our_group_may = status.st_mode & needed << 3 and status.st_gid == os.getegid()
        withheld[folder] = withheld.get(folder, 0) | stat.S_IRWXO | (0 if our_group_may else stat.S_IRWXG)


def _allowed(mode: int, path: Path) -> int:
    """A private folder that also holds `path` guards it already."""
    guards = set(path.parents)
    for folder, bits in list(withheld.items()):
        mode &= ~(0 if folder in guards else bits)
    return mode


def is_stream(path: Path) -> bool:
    """Whether writing goes to a device or a pipe, which can be neither replaced nor read back."""
    return path == STDOUT or (path.exists() and not path.is_file())


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only when the block ends without an error."""
    path = Path(path)
    if path == STDOUT:  # Reopening it would truncate a file that the shell redirected to.
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with _create(path, "wb", path) as device:
            yield device
    else:
        target = path.resolve()
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        file = _create(draft, "xb", path)
        try:
            with file:
                if target.exists():
                    draft.chmod(_allowed(target.stat().st_mode & 0o777, target))
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: str | os.PathLike[str], data: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")


def _create(path: Path, mode: Any, shown: Path) -> Any:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return open(path, mode, _BUFFER_BYTES, opener=lambda name, flags: os.open(name, flags, _allowed(0o666, path)))
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.") from error
