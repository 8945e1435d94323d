"""Typed JSON decoding that loses as little as it can."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec import Raw, ValidationError
from msgspec.json import Decoder

from tracegrade.otlp.problems import TOO_DEEP, Damage, Report
from tracegrade.otlp.values import whole_text

T = TypeVar("T")
R = TypeVar("R")
Json = bytes | memoryview | Raw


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


def mended(data: Json, rename: Callable[[str], str] = str) -> bytes:
    """The same JSON without what producers write and a strict parser refuses: NaN, broken characters and nulls."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {rename(key): value for key, value in pairs if value is not None}

    try:
        value = json.loads(str(data, "utf-8", "replace"), object_pairs_hook=members, parse_constant=str)
        return whole_text(json.dumps(value, ensure_ascii=False, allow_nan=False)).encode()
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
