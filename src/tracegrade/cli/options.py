"""Options that several commands share."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from tracegrade.model.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
Location = str | os.PathLike[str] | None

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


config_option = click.option("--config", type=FILE, help="The config file. Default: tracegrade.yaml, if there is one.")
view_options = together(
    click.option("--html", type=FILE, help="Write a self-contained HTML report."),
    click.option("--junit", type=FILE, help="Write JUnit XML."),
    click.option("--markdown", type=FILE, help="Write a Markdown summary for a pull request."),
    click.option("--csv", type=FILE, help="Write every result as CSV."),
)


def check_outputs(inputs: Iterable[Location], outputs: Iterable[Location]) -> None:
    """Refuse, before any work is done, an output that would replace an input or another output."""
    read = {_identity(path) for path in inputs if path}
    written = set()
    for path in filter(None, outputs):
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe loses nothing
            continue
        identity = _identity(path)
        if identity in read:
            raise InputError(f"{path} is an input, so it cannot be an output too. Choose another name.")
        if identity in written:
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
        written.add(identity)


def _identity(path: str | os.PathLike[str]) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
