"""The user's own code: checks that the config file names as FILE.py:NAME, and the agent that `run` calls."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tracegrade.files.settings import path_in
from tracegrade.model.errors import InputError, import_extra, suggest

_loaded: dict[Path, ModuleType] = {}


def load_check(reference: str, folder: Path) -> Any:
    """A function, an evaluator, or an evaluator class that takes no arguments."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"write the check as FILE.py:NAME, not {reference!r}.")
    members = vars(_module(path_in(folder, file).resolve()))
    if name not in members:
        raise InputError(f"{file} has no {name!r}. {suggest(name, (key for key in members if key[0] != '_'))}")
    try:
        return members[name]() if isinstance(members[name], type) else members[name]
    except Exception as error:
        raise InputError(f"{name}() raised {type(error).__name__}: {error}") from None


def load_target(reference: str) -> Any:
    """MODULE:FUNCTION as seen from the working folder, or FILE.py:FUNCTION. The function's name may have dots."""
    place, _, path = reference.rpartition(":")
    if not (place and path):
        raise InputError(f"Write the agent as MODULE:FUNCTION, such as app:answer, not {reference!r}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found: Any = _module(Path(place).resolve()) if place.endswith(".py") else import_module(place)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {place}: {type(error).__name__}: {error}") from None
    for name in path.split("."):
        if not hasattr(found, name):
            raise InputError(f"{place} has no {path!r}. {suggest(name, (key for key in dir(found) if key[0] != '_'))}")
        found = getattr(found, name)
    return found


def _module(path: Path) -> ModuleType:
    if path in _loaded:
        return _loaded[path]
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    sys.path.append(str(path.parent))  # for its own imports, and for workers, which import it by name
    found = find_spec(path.stem) if path.stem.isidentifier() else None
    importable = found and found.origin and Path(found.origin).resolve() == path
    spec = spec_from_file_location(path.stem if importable else f"{path.stem}_{len(_loaded)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        hint = ". Save it as UTF-8." if "null bytes" in str(error) else ""
        raise InputError(f"{path} raised {type(error).__name__} when it was loaded: {error}{hint}") from None
    _loaded[path] = module
    return module


def send_checks_by_value() -> None:
    """A cluster's machines do not have these files."""
    for module in _loaded.values():
        import_extra("cloudpickle", "dask").register_pickle_by_value(module)
