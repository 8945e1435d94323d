"""Keeping a command's outputs from replacing what they should not."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stdout, suppress
from pathlib import Path

import click

from tracegrade.files.kinds import FILE_KINDS
from tracegrade.files.writing import STDOUT, is_stream, keep_private
from tracegrade.model.errors import InputError

_OUTPUTS = "tracegrade.outputs"
_ROWS = ("cases", "table")


def _claimed() -> dict[object, Path]:
    """The running command's outputs, by identity."""
    context = click.get_current_context(silent=True)
    return context.meta.setdefault(_OUTPUTS, {}) if context else {}


def claim_output(path: Path, kind: str) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace something else."""
    claimed = _claimed()
    if is_stream(path) and path != STDOUT:  # a device or a pipe loses nothing
        return
    if _identity(path) in claimed:
        raise InputError(f"{path} is named for two outputs. Give each its own file.")
    if path == STDOUT:
        claimed[_identity(path)] = path
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to.")
    if path.is_file() and (not FILE_KINDS[kind].may_replace(path) or (kind in _ROWS and _holds_spans(path))):
        raise InputError(
            f"{path} is an input or some other file, not {FILE_KINDS[kind].called}, so it is not replaced. "
            "Is the output's name missing? Otherwise choose another name, or delete the file."
        )
    if kind in ("decision", "comparison"):  # An earlier accept must not outlive a run that fails.
        path.resolve().unlink(missing_ok=True)
    claimed[_identity(path)] = path


def _holds_spans(path: Path) -> bool:
    """Other tools' exports are tables and JSON Lines too."""
    from tracegrade.model.spans import Span
    from tracegrade.sources import find_parts, read_part

    with suppress(InputError):
        return any(isinstance(record, Span) for record in next(read_part(find_parts([path])[0], []), ()))
    return False


def protect(inputs: Iterable[str | Path | None], *, private: bool = True) -> None:
    """No output may be one of these files, nor be more widely readable if `private`. `-` is standard input."""
    claimed = _claimed()
    names = list(filter(None, inputs)) if claimed else []
    keep_private(names if private else ())
    for name in names:
        try:
            status = os.fstat(0) if name == "-" else Path(name).stat()
        except OSError:  # a URL or a pattern; or it is missing, which reading it will say
            continue
        if stat.S_ISREG(status.st_mode) and (path := claimed.get((status.st_dev, status.st_ino))):
            raise InputError(f"{path} is an input, so it cannot be an output too. Choose another name.")


def is_output(name: str) -> bool:
    return _identity(Path(name)) in _claimed()


def summary_apart() -> AbstractContextManager[object]:
    """An output on standard output is alone there: what is printed for people goes to standard error."""
    return redirect_stdout(sys.stderr if STDOUT in _claimed().values() else sys.stdout)


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
