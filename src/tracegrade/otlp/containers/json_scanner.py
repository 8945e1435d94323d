"""Finds where JSON values end, and keeps count of lines."""

import json
import re
from collections.abc import Iterator

from msgspec import Raw
from msgspec.json import Decoder

from tracegrade.otlp.budget import SPARSE_BYTES, sparse_length
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import MAX_DAMAGED_BYTES, MAX_RECORD_BYTES, MIB, TOO_DEEP, TOO_LARGE, Damage
from tracegrade.otlp.shapes.decoding import syntax_cause

_SPACE = re.compile(rb"[ \t\r\n]*(?:\xef\xbb\xbf[ \t\r\n]*)?")
_RESTART = re.compile(rb'\n(?=[^\s}\]"])|\n(?=[ \t]+\{ ?"resource[SL])|(?=\{"resource(?:Spans|Logs)":)')
_LOOKAHEAD = 32
_ANY_VALUE = Decoder(Raw)

# The standard parser is the one that tells where a value ends. `len` discards each object as it is built.
_parse = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len).raw_decode


class Scanner:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.line = 1
        self._last_size = 0

    def next_byte(self) -> bytes:
        """Pass white space, and return the byte after it without consuming it."""
        cursor, start = self.cursor, self.cursor.offset
        while cursor.fill(_LOOKAHEAD):
            space = _SPACE.match(cursor.data, cursor.position)
            if not space or space.end() == cursor.position:
                break
            self.advance(space.end() - cursor.position)
            if cursor.offset - start > MAX_RECORD_BYTES:
                cursor.abandon(TOO_LARGE)
        return cursor.peek(1)

    def advance(self, size: int) -> None:
        cursor = self.cursor
        self.line += cursor.data.count(b"\n", cursor.position, cursor.position + size)
        cursor.position += size

    def expect(self, allowed: bytes) -> bytes:
        """Consume the next byte, which must be one of these."""
        if not (found := self.next_byte()):
            raise Damage("the JSON is cut short")
        if found not in allowed:
            raise Damage(f"not valid JSON (Expecting {allowed[:1].decode()!r} delimiter)")
        self.advance(1)
        return found

    def entries(self, closing: bytes) -> Iterator[None]:
        """Stops at the start of each entry of the array or object that opens here."""
        self.advance(1)
        if self.next_byte() == closing:
            self.advance(1)
            return
        while True:
            self.next_byte()
            yield
            if self.expect(b"," + closing) == closing:
                return

    def line_end(self, limit: int) -> int | None:
        """The index in the cursor's data at which this line ends, unless it is longer than `limit`."""
        cursor = self.cursor
        while (end := cursor.data.find(b"\n", cursor.position, cursor.position + limit)) < 0:
            held = len(cursor.data) - cursor.position
            if held >= limit:
                return None
            if cursor.fill(2 * held + 1) == held:
                return len(cursor.data)
        return end

    def pass_line(self, end: int) -> None:
        self.cursor.position = min(end + 1, len(self.cursor.data))
        self.line += end < len(self.cursor.data)

    def take_line_value(self, length: int) -> bytes:
        """Consume the value that starts here, which must end within `length` bytes."""
        return self._take(_value_size(self.cursor.peek(length).decode("latin-1"), final=True))

    def take_value(self, limit: int) -> bytes:
        """Consume the value that starts here. One of more than `limit` bytes, or a crowded one, is left: b""."""
        cursor = self.cursor
        wanted = min(2 * self._last_size + 256, MIB, limit)
        while True:
            held = min(cursor.fill(wanted + _LOOKAHEAD), wanted + _LOOKAHEAD)
            size, crowded = _size_within(memoryview(cursor.data)[cursor.position :][:held], final=held < wanted)
            if size or crowded or wanted >= limit:
                self._last_size = size
                return self._take(size) if size <= limit else b""
            wanted = min(wanted * (8 if wanted < MIB else 2), limit)

    def guess_line(self, end: int) -> bytes:
        """Consume this line, if it is one value. Far quicker than take_value."""
        value = self.cursor.data[self.cursor.position : end]
        return self._take(len(value)) if _is_json(value) else b""

    def guess_document(self) -> bytes:
        """Consume a pretty-printed value, if it ends at the first unindented brace. Also quick."""
        cursor = self.cursor
        end = cursor.data.find(b"\n}", cursor.position, cursor.position + SPARSE_BYTES) + 2
        value = cursor.data[cursor.position : end]
        return self._take(len(value)) if _is_json(value) else b""

    def guess_items(self, size: int) -> bytes:
        """Consume up to `size` bytes of an array's items, if a later one begins like the first. Also quick."""
        window = self.cursor.peek(size)
        first_key = window[: window.find(b":", 0, 256) + 1]
        end = window.rfind(first_key)
        for _ in range(2 if first_key else 0):
            items = window[: window.rfind(b",", 0, end) + 1][:-1]
            if _is_json(b"[%b]" % items):
                return self._take(len(items))
            end = _outside_lists(window, first_key, end)
        return b""

    def _take(self, size: int) -> bytes:
        value = self.cursor.take(size)
        self.line += value.count(b"\n")
        return value

    def pass_damage(self, start: int) -> None:
        """Move on to where another top-level value may begin, after the one that began at offset `start`."""
        cursor = self.cursor
        if cursor.offset == start:
            self.advance(1)
        while (held := cursor.fill(2 * _LOOKAHEAD)) > 0:
            # Two plain searches rule out a long stretch far sooner than the pattern can.
            may_hold_one = any(cursor.data.find(byte, cursor.position) >= 0 for byte in b"\n{")
            if may_hold_one and (found := _RESTART.search(cursor.data, cursor.position)):
                self.advance(found.end() - cursor.position)
                return
            self.advance(held if cursor.ended else held - _LOOKAHEAD)
            if cursor.offset - start > MAX_DAMAGED_BYTES:
                cursor.abandon(TOO_LARGE)


def _is_json(data: bytes) -> bool:
    try:
        _ANY_VALUE.decode(data)
    except (ValueError, RecursionError):
        return False
    return True


def _size_within(window: memoryview, *, final: bool) -> tuple[int, bool]:
    """The size of the value that starts the window, or 0, and whether the window is too crowded to search whole."""
    length = sparse_length(window)
    crowded = length < len(window)
    return _value_size(str(window[:length], "latin-1"), final=final and not crowded), crowded


def _value_size(text: str, *, final: bool) -> int:
    """0 when the value runs past the text and more may come. The text is Latin-1, so that a character is a byte."""
    try:
        end = _parse(text)[1]
    except RecursionError:
        raise Damage(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if final or not (error.msg.startswith("Unterminated") or error.pos > len(text) - _LOOKAHEAD):
            raise Damage(syntax_cause(error)) from None
        return 0
    # A number at the very end may have more digits to come.
    return end if final or end < len(text) - 2 else 0


def _outside_lists(window: bytes, opening: bytes, end: int) -> int:
    """The last `opening` up to `end` with as many ] as [ before it. A Jaeger trace begins just as its spans do."""
    depth = window.count(b"[", 0, end) - window.count(b"]", 0, end)
    while depth and end > 0:
        start = max(window.rfind(opening, 0, end), 0)
        depth -= window.count(b"[", start, end) - window.count(b"]", start, end)
        end = start
    return end
