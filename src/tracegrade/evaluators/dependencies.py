"""What a report says about an evaluator or a target: its code, its settings, and what its author declares."""

import dis
import hashlib
import inspect
import json
import math
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any, TypeVar

from tracegrade.model.errors import InputError

T = TypeVar("T")
FilePath = str | os.PathLike[str]
Files = Mapping[str, FilePath] | Iterable[FilePath] | FilePath

REDACTED = "[REDACTED]"
_MAX_DEPTH = 12
_CONSTANTS = (str, bytes, int, float, tuple, frozenset, Enum, re.Pattern, FunctionType)
_SECRET_NAME = re.compile(
    r"(api|access|private|[_-])key|(token|auth|authorization|cookies?|headers|dsn)$|secret|passw|credential", re.I
)
_SECRET_TEXT = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|\b(?:sk-|gsk_|hf_|xai-|AIza|AKIA|gh[pousr]_|xox[abp]-)[\w*-]{8,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=[?&])[\w-]*(?i:key|token|sig|signature|secret|password|code)=[^&\s]+"
)


def declare_dependencies(
    evaluator: T, *, version: str, dependencies: Mapping[str, Any] | Iterable[str], files: Files | None = None
) -> T:
    """Record what the evaluator's code cannot show, such as a prompt's revision. Files are recorded by digest."""
    if not isinstance(version, str) or not version.strip():
        raise InputError(f"version must be text, such as '2', not {version!r}.")
    listed = dependencies if isinstance(dependencies, Mapping) else _as_list(dependencies)
    declaration = {"version": version, "dependencies": _describe(listed), "files": _file_digests(files or ())}
    owner, attribute = _declaration_slot(evaluator)
    try:
        setattr(owner, attribute, declaration)
    except (AttributeError, TypeError):
        raise InputError(f"{_identity(evaluator)} cannot hold a declaration. Wrap it in a function.") from None
    return evaluator


def fingerprint(evaluator: object) -> dict[str, Any]:
    """JSON data that changes when the code, settings or declarations of an evaluator or a target do.

    A class lists the settings that cannot change a result in `operational_settings`.
    """
    return _fingerprint(evaluator, ())


def redact(text: str, settings: Mapping[str, Any] | None = None) -> str:
    """The text without anything shaped like a credential, or held as one by the environment or the settings."""
    for name, secret in (*os.environ.items(), *(settings or {}).items()):
        if isinstance(secret, str) and len(secret) >= 8 and secret in text and _SECRET_NAME.search(name):
            text = text.replace(secret, REDACTED)
    return _SECRET_TEXT.sub(REDACTED, text)


def _fingerprint(subject: Any, parents: tuple[int, ...]) -> dict[str, Any]:
    parents = (*parents, id(subject))
    if isinstance(subject, partial):
        # Positional arguments have no name that would give a secret away, so only their digest is kept.
        record = _fingerprint(subject.func, parents) | {"arguments": _digest(_describe(subject.args, parents))}
        record["settings"] |= _describe(subject.keywords, parents)
    else:
        owner = subject.__self__ if inspect.ismethod(subject) else subject
        settings = {} if inspect.isroutine(owner) or inspect.isclass(owner) else _settings(owner)
        record = {"type": _identity(subject), "code": _code(owner, parents), "settings": _describe(settings, parents)}
    declared = getattr(*_declaration_slot(subject), None)
    return record | {"declared": declared} if isinstance(declared, dict) else record


def _identity(subject: Any) -> str:
    """Without the module, whose name depends on how the file was loaded."""
    return str((subject if inspect.isroutine(subject) or inspect.isclass(subject) else type(subject)).__qualname__)


def _settings(instance: object) -> dict[str, Any]:
    """The constructor's arguments as the instance keeps them. Other attributes are taken for runtime state."""
    names = {"name", "threshold"} & set(dir(instance))
    for cls in type(instance).__mro__:
        if isinstance(constructor := vars(cls).get("__init__"), FunctionType):
            _, *parameters = inspect.signature(constructor).parameters.values()
            variadic = {each.name for each in parameters if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
            names |= {each.name for each in parameters if each.name not in variadic or hasattr(instance, each.name)}
    kept_as = {name: name if hasattr(instance, name) else f"_{name}" for name in names}
    if not all(hasattr(instance, attribute) for attribute in kept_as.values()):
        # An argument is kept under another name, so any public attribute may be a setting.
        kept_as |= {name: name for name in getattr(instance, "__dict__", ()) if not name.startswith("_")}
    operational = getattr(instance, "operational_settings", ())
    return {
        name: getattr(instance, attribute)
        for name, attribute in kept_as.items()
        if name not in operational and hasattr(instance, attribute)
    }


def _describe(value: Any, parents: tuple[int, ...] = (), secret: bool = False) -> Any:
    """A value as JSON data, free of secrets, memory addresses and folders."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, str | bytes):
        return REDACTED if secret else redact(value) if isinstance(value, str) else hashlib.sha256(value).hexdigest()
    if value is None or isinstance(value, int | float):
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value
    if isinstance(value, PurePath):
        return value.name
    if isinstance(value, re.Pattern):
        return {"pattern": _describe(value.pattern), "flags": value.flags}
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return _identity(value)
    inside = (*parents, id(value))
    if isinstance(value, Mapping):
        named = sorted(((redact(str(key)), item) for key, item in value.items()), key=lambda pair: pair[0])
        return {key: _describe(item, inside, secret or bool(_SECRET_NAME.search(key))) for key, item in named}
    if isinstance(value, list | tuple | Set):
        items = [_describe(item, inside, secret) for item in value]
        return sorted(items, key=json.dumps) if isinstance(value, Set) else items
    # Any other object is opaque: a client or a connection holds credentials under names that we cannot know.
    return _fingerprint(value, parents) if callable(value) or hasattr(value, "evaluate") else _identity(value)


def _code(owner: Any, parents: tuple[int, ...]) -> str | None:
    """A digest of the user's code. None for tracegrade's own, which the report's version covers."""
    if inspect.isroutine(owner):
        function = inspect.unwrap(owner)
        return _digest(_function_parts(function, parents)) if isinstance(function, FunctionType) else None
    members = [
        (name, _describe(member, parents))
        for cls in (owner if inspect.isclass(owner) else type(owner)).__mro__
        if cls.__module__.partition(".")[0] not in ("tracegrade", "builtins", "abc", "typing")
        for name, attribute in sorted(vars(cls).items())
        if isinstance(member := getattr(attribute, "__func__", attribute), _CONSTANTS)
        and (name in ("__init__", "__post_init__", "__call__") or not name.startswith("__"))
    ]
    return _digest(members) if members else None


def _function_parts(function: FunctionType, parents: tuple[int, ...]) -> list[Any]:
    """Its source, with the constants and same-file functions that it refers to. Mutable values are runtime state."""
    code = function.__code__
    instructions = [each for block in _blocks(code) for each in dis.get_instructions(block)]
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    referred = {name: value for name, value in function.__globals__.items() if name in names}
    referred |= {name: _content(cell) for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)}
    assigned = {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    constants = {
        name: value
        for name, value in referred.items()
        if name not in assigned
        and isinstance(value, _CONSTANTS)
        and getattr(value, "__globals__", function.__globals__) is function.__globals__
    }
    defaults = [each for each in function.__defaults__ or () if isinstance(each, _CONSTANTS)]
    return [_source(code), _describe(defaults, parents), _describe(constants, parents)]


def _source(code: CodeType) -> Any:
    try:
        return textwrap.dedent(inspect.getsource(code))
    except OSError:  # typed at a prompt, or generated: bytecode is all there is, though it varies with Python's version
        return [
            [block.co_code.hex(), block.co_names, _describe([c for c in block.co_consts if not inspect.iscode(c)])]
            for block in _blocks(code)
        ]


def _blocks(code: CodeType) -> list[CodeType]:
    return [code, *(block for constant in code.co_consts if inspect.iscode(constant) for block in _blocks(constant))]


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been assigned yet
        return None


def _declaration_slot(subject: Any) -> tuple[object, str]:
    """A bound method takes no attributes, so its instance holds the declaration."""
    if inspect.ismethod(subject):
        return subject.__self__, f"_tracegrade_declared_{subject.__name__}"
    return subject, "_tracegrade_declared"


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


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
