"""Lists and maps as Python, NumPy and ClickHouse write them into a CSV cell, respelled as JSON.

Cells hold whole prompts, for which Python's own parser takes far too much time and memory.
"""

import re

from tracegrade.otlp.budget import MAX_VALUES, cached_when_small, refuse_crowding
from tracegrade.otlp.problems import Crowded

# Bytes that UTF-8 never has stand for the escapes that could be taken for the end of a text, and for a whole text.
_BACKSLASH, _APOSTROPHE, _QUOTE, _TEXT = b"\xff", b"\xfe", b"\xfd", b"\xfc"
_QUOTED = re.compile(rb"""('[^']*'|"[^"]*")""")
_OTHER_CHARACTER = re.compile(rb"\\(?:x([0-9a-f]{2})|U(00(?:0[0-9a-f]|10)[0-9a-f]{4})|0)|([\x00-\x1f])")
_OTHER_ESCAPE, _NOT_CONTROLS = re.compile(rb"\\[xU0]"), bytes(range(32, 256))
_WORDS = {b"None": b"null", b"NULL": b"null", b"nan": b"null", b"True": b"true", b"False": b"false", b"tz=": b""}
_WORD = re.compile(b"|".join(_WORDS) + rb"|array\(|,\s*dtype=\w+\)|, tzinfo=[\w.]+|datetime\.datetime|Timestamp")
_MISSING_COMMA = re.compile(rb"(?<=[}\xfc])\s+(?=[{\xfc])")
_REQUOTED = bytes.maketrans(b"'" + _APOSTROPHE, b"\"'")
_BRACKETS = bytes.maketrans(b"()", b"[]")


def requoted(literal: bytes) -> bytes:
    """Far quicker than `as_json`, and enough for most: lists and maps of texts in single quotes, and of numbers.

    Any other comes out as invalid JSON.
    """
    masked = literal.replace(b"\\\\", _BACKSLASH).replace(b"\\'", _APOSTROPHE)
    return masked.replace(b'"', b'\\"').translate(_REQUOTED).replace(_BACKSLASH, b"\\\\")


def as_json(literal: bytes) -> bytes:
    """What is no such literal comes out as invalid JSON."""
    masked = literal.replace(b"\\\\", _BACKSLASH).replace(b"\\'", _APOSTROPHE).replace(b'\\"', _QUOTE)
    parts = _QUOTED.split(masked, MAX_VALUES)
    del masked
    if len(parts) > 2 * MAX_VALUES:
        raise Crowded
    parts[::2] = _structure(_TEXT.join(parts[::2])).split(_TEXT)
    if len(parts) > 1:
        parts[1::2] = _escaped(_TEXT.join([quoted[1:-1] for quoted in parts[1::2]])).split(_TEXT)
    return b'"'.join(parts)


def _escaped(texts: bytes) -> bytes:
    if _OTHER_ESCAPE.search(texts) or texts.translate(None, _NOT_CONTROLS):
        texts = _OTHER_CHARACTER.sub(_character, texts)
    texts = texts.replace(b'"', b'\\"')
    return texts.replace(_BACKSLASH, b"\\\\").replace(_APOSTROPHE, b"'").replace(_QUOTE, b'\\"')


def _character(found: re.Match[bytes]) -> bytes:
    code = found[3][0] if found[3] else int(found[1] or found[2] or b"0", 16)
    return chr(code).encode() if code > 0xFFFF else b"\\u%04x" % code


@cached_when_small
def _structure(outside: bytes) -> bytes:
    """A datetime becomes the list of its numbers, and a Timestamp the list of its texts.

    Without their texts, the cells of a column are much alike, so the cache serves most.
    """
    refuse_crowding(outside)
    outside = _WORD.sub(lambda word: _WORDS.get(word[0], b""), outside)
    return _MISSING_COMMA.sub(b",", outside).translate(_BRACKETS)
