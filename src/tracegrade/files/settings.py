"""A user's settings: reading them from YAML or JSON, and building an object whose arguments are their format."""

import inspect
import os
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar, get_type_hints

import msgspec

from tracegrade.files.text import parse_json, parse_yaml, text_of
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


def path_in(folder: Path, typed: str) -> Path:
    """A path in a file of settings, which may have been written on Windows and be read elsewhere."""
    return folder / os.path.expanduser(PureWindowsPath(typed).as_posix())  # noqa: PTH111


def load_settings(path: str | os.PathLike[str]) -> Any:
    """The data in a JSON file (by its `.json` name) or a YAML file. An empty YAML file gives None."""
    with text_of(path) as text:
        return parse_json(text) if Path(path).suffix.lower() == ".json" else parse_yaml(text)
