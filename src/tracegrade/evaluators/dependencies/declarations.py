"""What an author declares because the code cannot show it."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from tracegrade.evaluators.dependencies.fingerprints import declaration_slot, describe, identity
from tracegrade.model.errors import InputError

T = TypeVar("T")
FilePath = str | os.PathLike[str]
Files = Mapping[str, FilePath] | Iterable[FilePath] | FilePath


def declare_dependencies(
    evaluator: T, *, version: str, dependencies: Mapping[str, Any] | Iterable[str], files: Files | None = None
) -> T:
    """Record what the evaluator's code cannot show, such as a prompt's revision. Files are recorded by digest."""
    if not isinstance(version, str) or not version.strip():
        raise InputError(f"version must be text, such as '2', not {version!r}.")
    listed = dependencies if isinstance(dependencies, Mapping) else _as_list(dependencies)
    declaration = {"version": version, "dependencies": describe(listed), "files": _file_digests(files or ())}
    owner, attribute = declaration_slot(evaluator)
    try:
        setattr(owner, attribute, declaration)
    except (AttributeError, TypeError):
        raise InputError(f"{identity(evaluator)} cannot hold a declaration. Wrap it in a function.") from None
    return evaluator


def _file_digests(files: Files) -> dict[str, str]:
    named = files.items() if isinstance(files, Mapping) else [(Path(path).name, path) for path in _as_list(files)]
    digests: dict[str, str] = {}
    for name, path in named:
        if name in digests:
            raise InputError(f"files: two files are called {name}. Give a mapping from names to paths.")
        try:
            digests[name] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"files: cannot read {path}: {error.strerror}.") from error
    return digests


def _as_list(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items)
