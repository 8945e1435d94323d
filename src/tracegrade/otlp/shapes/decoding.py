"""Typed JSON decoding that loses as little as it can."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder

from tracegrade.otlp.problems import TOO_DEEP, Damage, Report
from tracegrade.otlp.values import whole_utf8

T = TypeVar("T")
R = TypeVar("R")
Json = bytes | bytearray | memoryview | Raw

# While JSON is mended, a byte that UTF-8 never has stands for the backslash of some escapes.
_HALF_PAIR = re.compile(rb"\\ud(?:[89ab]\w\w(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]\w\w)", re.IGNORECASE)


class Malformed(Damage):
    """The bytes are not one JSON value."""


def decode(decoder: "Decoder[T]", data: Json) -> T:
    try:
        try:
            return decoder.decode(data)
        except ValueError:
            return decoder.decode(mended(data))
    except RecursionError:
        raise Damage(TOO_DEEP) from None
    except ValidationError as error:
        raise Damage(str(error)) from None
    except DecodeError:
        raise Malformed("not valid JSON (Invalid escape)") from None


def mended(data: Json, rename: Callable[[str], str] = str) -> bytes:
    """The same JSON without what producers write and a strict parser refuses: NaN, broken characters and nulls."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {rename(key): value for key, value in pairs if value is not None}

    # Read as Latin-1 and with its \u escapes hidden, text takes one byte a character and not up to four.
    hidden: Any = whole_utf8(memoryview(data)).replace(b"\\\\", b"\xff\xff")
    hidden = _HALF_PAIR.sub(rb"\\ufffd", hidden).replace(b"\\u", b"\xffu").decode("latin-1")
    try:
        hidden = json.loads(hidden, object_pairs_hook=members, parse_constant=str)
        hidden = json.dumps(hidden, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return bytes(hidden.encode("latin-1").replace(b"\xff", b"\\"))
    except RecursionError:
        raise Damage(TOO_DEEP) from None
    except ValueError as error:
        raise Malformed(syntax_cause(error)) from None


def syntax_cause(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "the JSON holds a number that is too large"
    if error.msg.startswith("Unterminated") or error.pos >= len(error.doc):
        return "the JSON is cut short"
    return f"not valid JSON ({error.msg.removesuffix(' at')})"


def each(items: Iterable[Json], decoder: "Decoder[T]", convert: Callable[[T], R], report: Report, noun: str) -> list[R]:
    """Convert items one at a time, so that a bad one costs only itself."""
    converted = []
    for item in items:
        try:
            converted.append(convert(decode(decoder, item)))
        except Damage as damage:
            report(f"{noun} was left out: {damage}")
    return converted
