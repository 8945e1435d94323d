"""Keeps what decoding builds in proportion to its input. Decoded, a tiny item takes a hundred times its bytes."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from sys import getsizeof
from typing import Any, TypeVar

from tracegrade.model.spans import Attributes, Record, Span
from tracegrade.otlp.problems import MIB, Crowded

T = TypeVar("T")

MAX_VALUES = 500_000
"""How many values may be decoded at once, unless each has `_BYTES_PER_VALUE` of input."""
SPARSE_BYTES = 2 * MAX_VALUES
"""Input of this size cannot hold more."""

_BYTES_PER_VALUE = 40
_GROWTH, _ALWAYS_ALLOWED = 5, 96 * MIB
_RECORD_BYTES, _EVENT_BYTES, _LINK_BYTES = 560, 150, 250
_STEP = MIB // 8
_NOT_MARKS = bytes(set(range(256)) - set(b",[{"))


def allowed_values(size: int) -> int:
    return max(MAX_VALUES, size // _BYTES_PER_VALUE)


def sparse_length(data: bytes | bytearray | memoryview) -> int:
    """How much of this JSON can be decoded at once: all of it, unless it holds too many values."""
    if len(data) <= SPARSE_BYTES:
        return len(data)
    room = allowed_values(len(data))
    starts = range(0, len(data), _STEP)
    if sum(_marks(bytes(data[start : start + _STEP])) for start in starts) <= room:
        return len(data)
    in_text, escape = False, b""
    for start in starts:  # Again and more slowly, as marks in text do not count.
        chunk = (escape + data[start : start + _STEP]).replace(b"\\\\", b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        stretches = chunk.replace(b'\\"', b"").split(b'"')
        room -= _marks(b"".join(stretches[in_text::2]))
        if room < 0:
            return start
        in_text ^= len(stretches) % 2 == 0
    return len(data)


def refuse_crowding(data: bytes | bytearray) -> None:
    if sparse_length(data) < len(data):
        raise Crowded


def _marks(data: bytes) -> int:
    """Each value but the outermost follows one of these."""
    return len(data.translate(None, _NOT_MARKS))


def gather(records: Iterable[Record], size: int) -> list[Record]:
    """The records of `size` bytes as one list. Raises Crowded as soon as they outgrow those bytes."""
    if size <= SPARSE_BYTES:
        return list(records)
    gathered = []
    room = max(_ALWAYS_ALLOWED, _GROWTH * size)
    names: dict[str, str] = {}
    resource: Attributes = {}
    for record in records:
        room -= _RECORD_BYTES
        if isinstance(record, Span):
            if record.resource is not resource:
                room -= _footprint(resource := record.resource)
            # Attribute names are most of an ordinary span, and repeat.
            room -= sum(map(getsizeof, record.attributes.keys() - names.keys())) * 2
            record.attributes = {names.setdefault(name, name): value for name, value in record.attributes.items()}
            room -= getsizeof(record.attributes) + _contents(record.attributes.values())
            room -= _LINK_BYTES * len(record.links)
        for event in record.events if isinstance(record, Span) else [record.event]:
            room -= _EVENT_BYTES + _footprint(event.attributes) + _footprint(event.body)
        if room < 0:
            raise Crowded
        gathered.append(record)
    return gathered


def _footprint(value: Any) -> int:
    if type(value) is dict:
        return getsizeof(value) + _contents(value) + _contents(value.values())
    return getsizeof(value) + (_contents(value) if type(value) is list else 0)


def _contents(values: Iterable[Any]) -> int:
    return sum([getsizeof(value) if type(value) is str else _footprint(value) for value in values])


def cached_when_small(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """For resources, which repeat. A cache of large ones would outlast the requests that brought them."""
    cached = lru_cache(maxsize=64)(read)
    return lambda data: cached(data) if len(data) < 16_384 else read(data)
