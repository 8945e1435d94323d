"""Walking through a large JSON document one value at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

import msgspec

from tracegrade.model.errors import InputError
from tracegrade.report.format import checked_copy

_CHUNK = 1 << 18
_LONGEST_TOKEN = 32
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_decode_prefix = json.JSONDecoder().raw_decode


class Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._dropped = 0

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found.group()

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._broken(self._at)
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[int]:
        """Step through an object or array. The caller reads each member."""
        self.expect(opening)
        index = 0
        while self.peek() != closing:
            if index:
                self.expect(",")
            yield index
            index += 1
        self._at += 1

    def value(self, place: str) -> Any:
        if self.peek() == "{" and (end := self._text.find("\n", self._at, self._at + _CHUNK)) > 0:
            line = self._text[self._at : end].rstrip(",")
            with suppress(ValueError, RecursionError):  # The quick way, for an object that fills its line.
                value = msgspec.json.decode(line)
                self._at += len(line)
                return value
        return checked_copy(self._any_value(), place)

    def _any_value(self) -> Any:
        while True:
            try:
                value, end = _decode_prefix(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_TOKEN
                if not (cut and self._read_more()):
                    raise self._broken(len(self._text) if "Unterminated" in error.msg else error.pos) from None
            except (ValueError, RecursionError):
                raise self._broken(self._at) from None
            else:
                if len(self._text) - end >= _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._dropped += self._at
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _broken(self, position: int) -> InputError:
        if position >= len(self._text):
            return InputError("the file ends in the middle of the report.")
        return InputError(f"not valid JSON at character {self._dropped + position + 1}.")
