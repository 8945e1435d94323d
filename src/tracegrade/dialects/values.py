"""Attribute values as producers write them: JSON text, Python literals, placeholders and flattened lists."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from tracegrade.dialects.reprs import parse_python
from tracegrade.model.spans import Attributes

MAX_NESTING = 100

_decode_json = msgspec.json.Decoder().decode
_encode_json = msgspec.json.Encoder().encode
_WORDS = "redacted|elided|masked|hidden|filtered|omitted|scrubbed|removed|not specified|not serializable"
_PLACEHOLDER = re.compile(
    rf"(?:[\[<]|__|\*+)(?:content[ _])?(?:{_WORDS})(?:[ _:][^\]>]{{0,60}})?(?:[\]>]|__|\*+)"
    r"|redacted-by-\w+|(?-i:REDACTED)|\*{3,}",
    re.IGNORECASE,
)
_OPENS_STRUCTURE = re.compile(r'\[\s*[\[{]|\{\s*"')


def is_placeholder(text: str) -> bool:
    return len(text) < 80 and text[:1] in "[<_*rR" and _PLACEHOLDER.fullmatch(text) is not None


def decode(value: Any) -> Any:
    """The data that JSON text or a Python literal spells. Any other value comes back as it is."""
    if type(value) is not str or not value or value[0] not in '[{"':
        return value
    try:
        data = _decode_json(value)
    except (msgspec.DecodeError, RecursionError):
        data = _decode_leniently(value)
    return value if len(value) > 2 * MAX_NESTING and _too_deep(data, value) else data


def _literal_as_json(text: str) -> str:
    """Most Python literals differ from JSON only in their quotes and three words. Gives "" for the others."""
    pieces = text.split("'")
    outside = "'".join(pieces[::2])
    if '"' in outside or "\\'" in text:
        return ""
    pieces[::2] = outside.replace("None", "null").replace("True", "true").replace("False", "false").split("'")
    return "'".join(pieces).replace('"', '\\"').replace("'", '"')


def _decode_leniently(text: str) -> Any:
    with suppress(msgspec.DecodeError, RecursionError):
        return _decode_json(_literal_as_json(text))  # ten times as fast as Python's parser
    try:
        try:
            data = json.loads(text, parse_constant=str, strict=False)
        except ValueError:
            if text[0] == '"' or text[-1] not in "]}":
                return text
            data = ast.literal_eval(parse_python(text))
        # Through JSON again, so that tuples, bytes and lone surrogates become values that a report can hold.
        return _decode_json(json.dumps(data, ensure_ascii=False, default=str).encode(errors="replace"))
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
        return text


def _too_deep(data: Any, text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    level = [data]
    for _ in range(MAX_NESTING):
        members = (item.values() if type(item) is dict else item for item in level if type(item) in (dict, list))
        level = [member for group in members for member in group]
        if not level:
            return False
    return True


def is_cut(text: str) -> bool:
    """Whether this is the beginning of a JSON or Python object or list, without its end."""
    if text.startswith(("[{'", "{'")):
        return not text.endswith(("]", "}"))
    if not _OPENS_STRUCTURE.match(text):
        return False
    try:
        _decode_json(text.removesuffix("..."))
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def as_text(value: Any) -> str | None:
    """A name or an id."""
    if type(value) is str:
        return value or None
    return str(value) if type(value) is int else None


def is_false(value: Any) -> bool:
    """Backends turn flags into text."""
    return value is False or value in ("false", "False")


def is_true(value: Any) -> bool:
    return value is True or value in ("true", "True")


def as_dict(value: Any) -> dict[str, Any]:
    data = decode(value) if type(value) is str else value
    return data if type(data) is dict else {}


def as_list(value: Any) -> list[Any]:
    data = decode(value) if type(value) is str else value
    return data if type(data) is list else []


def to_json(value: Any) -> str:
    return _encode_json(value).decode()


def unflatten(attributes: Attributes, prefix: str) -> dict[str, Any]:
    """The nested form of the attributes under a prefix. List indexes stay as keys: see `in_order`."""
    tree: dict[str, Any] = {}
    start = len(prefix)
    for key in attributes:
        if key.startswith(prefix):
            path = key[start:].split(".")
            leaf = path.pop()
            branch = tree
            for step in path:
                child = branch.get(step)
                if type(child) is not dict:
                    child = branch[step] = {}
                branch = child
            branch.setdefault(leaf, attributes[key])
    return tree


def in_order(indexed: Any, hole: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """The entries of an unflattened list, with `hole` in place of each run of missing indexes."""
    if type(indexed) is not dict:
        return []
    entries, expected = [], 0
    for index, key in sorted((int(key), key) for key in indexed if key.isdecimal() and type(indexed[key]) is dict):
        if index > expected and hole is not None:
            entries.append(hole)
        entries.append(indexed[key])
        expected = index + 1
    return entries
