"""Errors that the user can put right."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A file, setting or argument is unusable. The message names it, the cause and the next step."""


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that the named extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(f"This needs the {extra} extra: run pip install 'tracegrade[{extra}]'.") from error


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest valid one."""
    from difflib import get_close_matches

    names = sorted(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
