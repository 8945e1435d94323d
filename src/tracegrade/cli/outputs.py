"""Keeping a command's outputs from harming its inputs, or each other."""

import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from tracegrade.files.writing import STDOUT, is_stream
from tracegrade.model.errors import InputError


def check_outputs(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input or an output."""
    read = {_identity(path) for path in inputs if path}
    written = set()
    for path in filter(None, outputs):
        if is_stream(path) and path != STDOUT:  # a device or a pipe loses nothing
            continue
        identity = _identity(path)
        if identity in read:
            raise InputError(f"{path} is an input, so it cannot be an output too. Choose another name.")
        if identity in written:
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
        written.add(identity)
        if path != STDOUT:
            _check_folder(path)


def summary_apart(outputs: Iterable[Path | None]) -> AbstractContextManager[object]:
    """An output on standard output is alone there: what is printed for people goes to standard error."""
    return redirect_stdout(sys.stderr if STDOUT in outputs else sys.stdout)


def _check_folder(path: Path) -> None:
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


def _identity(path: str | Path) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
