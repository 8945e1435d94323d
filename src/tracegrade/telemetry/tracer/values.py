"""Any Python value as JSON data: in bounded time and memory, without raising, and without running its code.

Objects are told apart by `type()`, because `isinstance` asks a proxy for its `__class__`, which loads it. Subclasses of
containers are read through the base class's methods for the same reason.
"""

import gc
import sys
from base64 import b64encode
from collections import deque
from datetime import date, datetime, time, timedelta
from enum import Enum
from types import MappingProxyType, MemberDescriptorType, SimpleNamespace
from typing import Any

import msgspec

MAX_SIZE = 16_000_000
"""In characters, with ITEM_SIZE more for each member of a list or object."""
ITEM_SIZE = 32
_MAX_DEPTH = 64
_MAX_INTEGER = 10**4000  # Python refuses to print much longer ones

_SEQUENCES = (list, tuple, set, frozenset, deque)
# Packages whose values are their text. Never repr(): that of a client can show its key.
_PRINTABLE = frozenset({"pathlib", "uuid", "decimal", "fractions", "ipaddress", "numpy", "pydantic", "pydantic_core"})

_encode = msgspec.json.Encoder(enc_hook=str.__str__).encode  # for StandIn


class StandIn(str):
    """`<ItsType>`, in place of a value that cannot be read."""


class BoundedCopier:
    """Copies values until a size is used up. What it gives holds no reference to the application's objects."""

    __slots__ = ("_longest", "cut", "left")

    def __init__(self, size: int = MAX_SIZE) -> None:
        self.left = size
        self.cut = False
        self._longest = size // 2

    def json(self, value: Any) -> str:
        """The JSON text of a copy. Plain data that fits needs no copying, which takes several times as long."""
        try:
            if (type(value) is dict or type(value) is list) and _room_after(value, self._longest) >= 0:
                return _encode(value).decode()
        except (ValueError, RuntimeError):  # a lone surrogate, an endless integer, or a change by another thread
            pass
        return to_json(self.copy(value))

    def copy(self, value: Any, parents: tuple[int, ...] = ()) -> Any:
        kind = type(value)
        if kind is str:
            if len(value) > self._longest:
                value, self.cut = value[: self._longest] + "…", True
            self.left -= len(value)
            return value if value.isascii() else to_text(value)
        if value is None or kind is bool or kind is float or (kind is int and value.bit_length() <= 64):
            return value
        if id(value) in parents:
            return _stand_in(value)
        if len(parents) >= _MAX_DEPTH:
            self.cut = True
            return _stand_in(value)
        parents = (*parents, id(value))
        try:
            if kind is dict:
                return self._object(value, parents)
            return self._list(value, parents) if kind is list else self._other(value, parents)
        except Exception:
            return _stand_in(value)

    def _object(self, members: dict[Any, Any], parents: tuple[int, ...]) -> dict[str, Any]:
        copied = {}
        for key, item in dict.items(members):
            self.left -= ITEM_SIZE
            if self.left < 0:
                self.cut = True
                break
            name = self.copy(key, parents)
            copied[name if type(name) is str else to_text(name)] = self.copy(item, parents)
        return copied

    def _list(self, items: Any, parents: tuple[int, ...]) -> list[Any]:
        copied = []
        for item in items:
            self.left -= ITEM_SIZE
            if self.left < 0:
                self.cut = True
                break
            copied.append(self.copy(item, parents))
        return copied

    def _other(self, value: Any, parents: tuple[int, ...]) -> Any:
        kind: Any = type(value)
        if issubclass(kind, Enum):
            return self.copy(value._value_, parents)
        if issubclass(kind, str):
            return value if kind is StandIn else self.copy(str.__str__(value))
        if issubclass(kind, int):
            self.left -= int.bit_length(value) // 3
            return int.__int__(value) if int.__abs__(value) < _MAX_INTEGER else _stand_in(value)
        if issubclass(kind, float):
            return float.__float__(value)
        if issubclass(kind, bytes | bytearray):
            return self.copy(b64encode(memoryview(value)[: self._longest]).decode())
        if (items := items_of(value)) is not None:
            return self._list(items, parents)
        if (members := members_of(value)) is not None:
            if _is_pydantic(kind):
                return self._model(value, members, parents)
            return self._object(members, parents)
        if kind in (datetime, date, time, timedelta):
            return msgspec.to_builtins(value)
        if issubclass(kind, date):
            return datetime.isoformat(value) if issubclass(kind, datetime) else date.isoformat(value)
        printable = issubclass(kind, BaseException) or kind.__module__.partition(".")[0] in _PRINTABLE
        return self.copy(str(value)) if printable and kind.__str__ is not object.__str__ else _stand_in(value)

    def _model(self, model: Any, members: dict[str, Any], parents: tuple[int, ...]) -> Any:
        """A Pydantic model that declares serializers may mask secrets with them, so those are run if it is small."""
        kind, left = type(model), self.left
        copied = self._object(members, parents)
        declared = kind.__pydantic_decorators__
        if declared.field_serializers or declared.model_serializers:
            if self.left < 0:
                return _stand_in(model)
            self.left = left
            return self.copy(model.model_dump(exclude=set(declared.computed_fields), warnings=False), parents)
        return copied["root"] if kind.__pydantic_root_model__ else copied


def _room_after(container: Any, size: int, depth: int = 1) -> int:
    """What a dict or list leaves of `size`. Negative if it does not fit, or holds anything but plain JSON data."""
    size -= len(container) * ITEM_SIZE
    if size < 0 or depth > _MAX_DEPTH:
        return -1
    if type(container) is dict:
        for key in container:
            if type(key) is not str:
                return -1
            size -= len(key)
        container = container.values()
    for item in container:
        kind = type(item)
        if kind is str:
            size -= len(item)
        elif kind is dict or kind is list:
            if (size := _room_after(item, size, depth + 1)) < 0:
                break
        elif not (kind is int or kind is float or kind is bool or item is None):
            return -1
    return size


def items_of(value: Any) -> Any:
    """An iterator over a built-in collection, or None."""
    base: Any = next((base for base in _SEQUENCES if issubclass(type(value), base)), None)
    return base.__iter__(value) if base else None


def members_of(value: Any) -> dict[Any, Any] | None:
    """What a dict or a record (a dataclass, or of attrs, msgspec or Pydantic) has stored. None for anything else."""
    kind = type(value)
    if issubclass(kind, dict):
        return value if kind is dict else dict(dict.items(value))
    if kind is MappingProxyType:
        return members_of(gc.get_referents(value)[0])  # the proxy itself would call the mapping's methods
    if kind is SimpleNamespace:
        return dict(vars(value))
    if _is_pydantic(kind):
        names = [name for name, field in kind.model_fields.items() if not field.exclude]
        return stored(value, names) | (value.__pydantic_extra__ or {})
    if issubclass(kind, msgspec.Struct):
        return stored(value, kind.__struct_fields__)
    for base in kind.__mro__:
        declared = vars(base)
        if "__dataclass_fields__" in declared:
            return stored(value, declared["__dataclass_fields__"])
        if "__attrs_attrs__" in declared:
            return stored(value, [field.name for field in declared["__attrs_attrs__"]])
    return None


def stored(value: Any, names: Any) -> dict[str, Any]:
    """Those of the named attributes that an object holds in its `__dict__` or slots. Properties are not run."""
    try:
        held = object.__getattribute__(value, "__dict__")
    except AttributeError:
        held = {}
    found = {}
    for name in names:
        if name in held:
            found[name] = held[name]
        elif type(slot := getattr(type(value), name, None)) is MemberDescriptorType:
            try:
                found[name] = slot.__get__(value)
            except AttributeError:
                continue
    return found


def _is_pydantic(kind: type) -> bool:
    module = sys.modules.get("pydantic.main")
    return module is not None and module.BaseModel in kind.__mro__


def _stand_in(value: Any) -> StandIn:
    return StandIn(f"<{type(value).__name__}>")


def to_json(copied: Any) -> str:
    """The text of JSON data, such as a snapshot gives."""
    return _encode(copied).decode()


def to_text(copied: Any) -> str:
    """Text as it is, in a form that UTF-8 can hold; other JSON data as JSON."""
    return str.encode(copied, errors="replace").decode() if isinstance(copied, str) else to_json(copied)
