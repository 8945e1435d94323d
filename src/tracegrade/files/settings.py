"""A user's settings: reading them from YAML or JSON, and building an object whose arguments are their format."""

import inspect
import json
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec

from tracegrade.model.errors import InputError, suggest

T = TypeVar("T")

_HOW_TO_WRITE = {
    "array": "Write a list, as [a, b] or with a dash before each item.",
    "bool": "Write true or false, without quotes.",
    "float": "Write a plain number, such as 0.95, without quotes or a unit.",
    "int": "Write a whole number, without quotes or a unit.",
    "object": "Write its settings as key: value.",
    "str": "Write text, in quotes if it looks like something else.",
}


def construct(cls: type[T], settings: object, place: str) -> T:
    """Call `cls(**settings)`. A wrong key, type or value is an InputError that starts with `place`."""
    parameters = _parameters(cls)
    if not isinstance(settings, Mapping):
        example = f", as in {{{next(iter(parameters))}: ...}}" if parameters else ""
        raise InputError(f"{place}: expected settings as key: value{example}, not {type(settings).__name__}.")
    for key in settings:
        if key not in parameters:
            hint = suggest(str(key), parameters) if parameters else "It takes no settings."
            raise InputError(f"{place}: unknown setting {key!r}. {hint}")
    for key, (_, required) in parameters.items():
        if required and key not in settings:
            raise InputError(f"{place}: the setting {key!r} is required.")
    arguments = {key: typed(value, parameters[key][0], f"{place}: {key}") for key, value in settings.items()}
    try:
        return cls(**arguments)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def typed(value: object, kind: Any, place: str) -> Any:
    """`value` as the type `kind`, or an InputError that starts with `place`."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}. {_advice(value, kind, str(error))}".rstrip()) from None


def _advice(value: object, kind: Any, problem: str) -> str:
    if choices := getattr(msgspec.inspect.type_info(kind), "values", None):
        return suggest(str(value), map(str, choices))
    expected = re.match(r"Expected `(.*?)`, got", problem)
    return next((how for name, how in _HOW_TO_WRITE.items() if expected and name in expected[1]), "")


def _parameters(cls: type) -> dict[str, tuple[Any, bool]]:
    """Each argument's type and whether it is required, following `**kwargs` into base classes."""
    found: dict[str, tuple[Any, bool]] = {}
    for init in (vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)):
        hints = get_type_hints(init, include_extras=True)
        _, *parameters = inspect.signature(init).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                found.setdefault(parameter.name, (hints.get(parameter.name, Any), parameter.default is parameter.empty))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


def load_settings(path: str | os.PathLike[str]) -> Any:
    """The data in a JSON file (by its `.json` name) or a YAML file. An empty YAML file gives None."""
    try:
        data = Path(path).read_bytes()
        if Path(path).suffix.lower() == ".json":
            return json.loads(data, object_pairs_hook=_without_duplicates)
        return _load_yaml(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice.")
        found[key] = value
    return found


def _load_yaml(data: bytes) -> Any:
    import yaml

    try:
        return yaml.load(data, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{place}not valid YAML: {error.problem}. {_yaml_advice(data, str(error.problem))}") from None
    except yaml.YAMLError:
        raise ValueError("not YAML text in UTF-8.") from None


def _yaml_advice(data: bytes, problem: str) -> str:
    before, hard_space, _ = data.partition("\N{NO-BREAK SPACE}".encode())
    if hard_space:
        return f"Replace the no-break space on line {len((before + b'.').splitlines())} with a plain one."
    if "\\t" in problem:
        return "Indent with spaces, not tabs."
    return "Check the indentation, and put quotes around text that holds a colon or starts with a symbol."


@cache
def _yaml_loader() -> Any:
    """A safe loader with YAML 1.2's scalars: `3e-7` is a number; `no`, `007`, `12:30` and dates are text."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node = super().compose_mapping_node(anchor)
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    raise ValueError(f"line {key.start_mark.line + 1}: the key {key.value!r} appears twice.")
                seen.add(str(key.value))
            return node

    for tag, pattern in {
        "null": "~|null|Null|NULL|",
        "bool": "true|True|TRUE|false|False|FALSE",
        "int": "[-+]?(0|[1-9][0-9_]*)",
        "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.yaml_implicit_resolvers.setdefault(None, []).append(
            (f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"))
        )
    return Loader
