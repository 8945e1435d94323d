"""Finds where JSON values end, and keeps count of lines."""

import json
import re

from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import MAX_RECORD_BYTES, MIB, TOO_DEEP, TOO_LARGE, Damage
from tracegrade.otlp.shapes.decoding import syntax_cause

_SPACE = re.compile(rb"[ \t\r\n]*(?:\xef\xbb\xbf[ \t\r\n]*)?")
_RESTART = re.compile(rb'\n(?=[^\s}\]"])|\n(?=[ \t]+\{ ?"resource[SL])|(?=\{"resource(?:Spans|Logs)":)')
_LOOKAHEAD = 32

# The standard parser is the one that tells where a value ends. `len` discards each object as it is built.
_parse = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len).raw_decode


class Scanner:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.line = 1
        self._text_of = b""
        self._text = ""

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

    def take_value(self, limit: int, *, or_fail: bool = False) -> bytes:
        """Consume the value that starts here. One of more than about `limit` bytes is left, and gives b""."""
        cursor = self.cursor
        while True:
            held = len(cursor.data) - cursor.position
            if size := self._value_size(limit if or_fail else None):
                value = cursor.data[cursor.position : cursor.position + size]
                self.advance(size)
                return value
            if held >= limit:
                return b""
            cursor.fill(min(4 * held + MIB, limit))

    def _value_size(self, within: int | None) -> int | None:
        """None when the value runs past the bytes at hand and more may come."""
        cursor = self.cursor
        # Latin-1 keeps an index in the text equal to the index in the bytes.
        if within:
            text, start, final = cursor.data[cursor.position : cursor.position + within].decode("latin-1"), 0, True
        else:
            if self._text_of is not cursor.data:
                self._text_of, self._text = cursor.data, cursor.data.decode("latin-1")
            text, start, final = self._text, cursor.position, cursor.ended
        try:
            end = _parse(text, start)[1]
        except RecursionError:
            raise Damage(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            if final or not (error.msg.startswith("Unterminated") or error.pos > len(text) - _LOOKAHEAD):
                raise Damage(syntax_cause(error)) from None
            return None
        return end - start if final or end < len(text) - 2 else None

    def pass_damage(self) -> None:
        """Move on to where another top-level value may begin."""
        cursor, start = self.cursor, self.cursor.offset
        while (held := cursor.fill(2 * _LOOKAHEAD)) > 0:
            if found := _RESTART.search(
                cursor.data, cursor.position + (cursor.offset == start and cursor.peek(1) != b"\n")
            ):
                self.advance(found.end() - cursor.position)
                return
            self.advance(held if cursor.ended else held - _LOOKAHEAD)
            if cursor.offset - start > 4 * MAX_RECORD_BYTES:
                cursor.abandon(TOO_LARGE)
