"""Building an object from a user's settings: the arguments of its constructor are the format."""

import inspect
from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

import msgspec

from tracegrade.model.errors import InputError, suggest

T = TypeVar("T")


def construct(cls: type[T], settings: object, place: str) -> T:
    """Call `cls(**settings)`. A wrong key, type or value is an InputError that starts with `place`."""
    if not isinstance(settings, Mapping):
        raise InputError(f"{place}: expected settings as key: value, not {type(settings).__name__}.")
    parameters = _parameters(cls)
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
        choices = getattr(msgspec.inspect.type_info(kind), "values", None)
        hint = f" {suggest(str(value), map(str, choices))}" if choices else ""
        raise InputError(f"{place}: {error}.{hint}") from None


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
