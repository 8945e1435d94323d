"""Values as a report holds them, and their digests: SHA-256 over sorted, compact `json.dumps` in UTF-8."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec

NOT_JSON = "holds a non-finite number or another value that is not JSON"

encode_sorted = msgspec.json.Encoder(order="sorted").encode
"""The canonical form, as long as any floats are already inside `msgspec.Raw` parts."""

_DIFFERENT_FLOATS: list[tuple[re.Pattern[bytes], Callable[[bytes], bytes]]] = [
    (re.compile(rb"e[-+\d]\d{1,3}(?![^,\]}])"), lambda exponent: b"e%+03d" % int(exponent[1:])),
    (re.compile(rb"0\.0000(?<!\d0\.0000)\d+"), lambda number: b"%r" % float(number)),
]
"""msgspec and the standard library differ only from 1e16 and below 1e-4. Each has the latter's spelling."""


def canonical(value: object) -> bytes:
    """The bytes that a digest covers, for a value that JSON is known to hold."""
    data = encode_sorted(value)
    for pattern, spell in _DIFFERENT_FLOATS:
        if pattern.search(data):
            data = b"".join(_respelled(data, pattern, spell))
    return data


def _respelled(data: bytes, pattern: re.Pattern[bytes], spell: Callable[[bytes], bytes]) -> Iterator[bytes]:
    """A match after an odd number of quotes is inside a text, and stays as it is."""
    quotes = end = 0
    for found in pattern.finditer(data):
        yield (before := data[end : found.start()])
        quotes += before.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"')
        yield found[0] if quotes % 2 else spell(found[0])
        end = found.end()
    yield data[end:]


def json_copy(value: object) -> Any:
    """A deep copy as JSON holds it. Raises ValueError for what it cannot: NaN, sets, objects, broken text."""
    # msgspec turns some such values into others without a word, so its copy counts only when equal.
    with suppress(TypeError, ValueError, RecursionError, OverflowError):
        copy = msgspec.json.decode(encode_sorted(value))
        if copy == value:
            return copy
    try:
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except (TypeError, ValueError, RecursionError):
        raise ValueError(NOT_JSON) from None


def digest(value: object) -> str:
    return sha256(canonical(json_copy(value))).hexdigest()


def writable(text: str) -> str:
    """Half of a surrogate pair, as a cut stream leaves it, has no UTF-8 form."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def holdable(metadata: Mapping[str, Any], place: str, lost: list[str]) -> dict[str, Any]:
    """A copy of the entries that JSON can hold. The others are named in `lost`."""
    kept = {}
    for key, value in metadata.items():
        try:
            kept.update(json_copy({key: value}))
        except ValueError:
            lost.append(f"{place}[{key!r}]")
    return kept


def left_out(lost: list[str]) -> str | None:
    return writable(f"Left out, because a report cannot hold the value: {', '.join(lost)}.") if lost else None
