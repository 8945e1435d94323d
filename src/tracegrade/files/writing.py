"""Writing output files whole or not at all."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tracegrade.model.errors import InputError

STDOUT = Path("/dev/stdout")

_withheld = 0


def withhold(permissions: int) -> None:
    """Keep these permission bits off every file that this process writes from now on, new or replaced."""
    global _withheld
    _withheld |= permissions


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
                    draft.chmod(target.stat().st_mode & 0o777 & ~_withheld)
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
        return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o666 & ~_withheld))
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.") from error
