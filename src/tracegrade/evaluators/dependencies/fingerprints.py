"""The code and settings of an evaluator or a target, as data that is the same on every machine."""

import dis
import hashlib
import inspect
import json
import math
import re
import textwrap
from collections.abc import Mapping, Set
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from tracegrade.evaluators.dependencies.redaction import KEY_NAME, REDACTED, SECRET_NAME, redact

_MAX_DEPTH = 32
_CONSTANTS = (str, bytes, int, float, tuple, frozenset, Enum, re.Pattern, FunctionType)


def fingerprint(evaluator: object) -> dict[str, Any]:
    """JSON data that changes when the code, settings or declarations of an evaluator or a target do.

    A class lists the settings that cannot change a result in `operational_settings`.
    """
    return _fingerprint(evaluator, ())


def _fingerprint(subject: Any, parents: tuple[int, ...]) -> dict[str, Any]:
    parents = (*parents, id(subject))
    if isinstance(subject, partial):
        # Positional arguments have no name that would give a secret away, so only their digest is kept.
        record = _fingerprint(subject.func, parents) | {"arguments": _digest(describe(subject.args, parents))}
        record["settings"] |= describe(subject.keywords, parents)
    else:
        owner = subject.__self__ if inspect.ismethod(subject) else subject
        settings = {} if inspect.isroutine(owner) or inspect.isclass(owner) else _settings(owner)
        record = {"type": identity(subject), "code": _code(owner, parents), "settings": describe(settings, parents)}
    declared = getattr(*declaration_slot(subject), None)
    return record | {"declared": declared} if isinstance(declared, dict) else record


def identity(subject: Any) -> str:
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


def describe(value: Any, parents: tuple[int, ...] = (), secret: bool = False) -> Any:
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
        return {"pattern": describe(value.pattern), "flags": value.flags}
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return identity(value)
    inside = (*parents, id(value))
    if isinstance(value, Mapping):
        named = sorted(((redact(str(key)), item) for key, item in value.items()), key=lambda pair: pair[0])
        return {key: _describe_named(key, item, inside, secret) for key, item in named}
    if isinstance(value, list | tuple | Set):
        items = [describe(item, inside, secret) for item in value]
        return sorted(items, key=json.dumps) if isinstance(value, Set) else items
    # Any other object is opaque: a client or a connection holds credentials under names that we cannot know.
    readable = callable(value) or is_dataclass(value) or hasattr(value, "evaluate")
    return _fingerprint(value, parents) if readable else identity(value)


def _describe_named(name: str, value: Any, parents: tuple[int, ...], secret: bool) -> Any:
    """Text that may be a credential or a setting is kept as a digest, which shows a change and not the text."""
    described = describe(value, parents, secret or bool(SECRET_NAME.search(name)))
    in_doubt = KEY_NAME.search(name) and described != REDACTED and isinstance(described, str | list | dict)
    return _digest(described) if in_doubt else described


def _code(owner: Any, parents: tuple[int, ...]) -> str | None:
    """A digest of the user's code. None for tracegrade's own, which the report's version covers."""
    if inspect.isroutine(owner):
        function = inspect.unwrap(owner)
        return _digest(_function_parts(function, parents)) if isinstance(function, FunctionType) else None
    members = [
        (name, describe(member, parents))
        for cls in (owner if inspect.isclass(owner) else type(owner)).__mro__
        if cls.__module__.partition(".")[0] not in ("tracegrade", "builtins", "abc", "typing")
        for name, attribute in sorted(vars(cls).items())
        if isinstance(member := getattr(attribute, "__func__", attribute), _CONSTANTS) and _is_written(cls, name)
    ]
    return _digest(members) if members else None


def _is_written(cls: type, member: str) -> bool:
    """Members that Python generates differ between its versions."""
    if member == "__init__":
        return "__dataclass_fields__" not in vars(cls)
    return member in ("__post_init__", "__call__") or not member.startswith("__")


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
    return [_source(code), describe(defaults, parents), describe(constants, parents)]


def _source(code: CodeType) -> Any:
    try:
        return textwrap.dedent(inspect.getsource(code))
    except OSError:  # typed at a prompt, or generated: bytecode is all there is, though it varies with Python's version
        return [
            [block.co_code.hex(), block.co_names, describe([c for c in block.co_consts if not inspect.iscode(c)])]
            for block in _blocks(code)
        ]


def _blocks(code: CodeType) -> list[CodeType]:
    return [code, *(block for constant in code.co_consts if inspect.iscode(constant) for block in _blocks(constant))]


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been assigned yet
        return None


def declaration_slot(subject: Any) -> tuple[object, str]:
    """A bound method takes no attributes, so its instance holds the declaration."""
    if inspect.ismethod(subject):
        return subject.__self__, f"_tracegrade_declared_{subject.__name__}"
    return subject, "_tracegrade_declared"


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
