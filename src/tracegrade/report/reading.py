"""Reading a report case by case, whoever wrote it and however it is laid out."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from tracegrade.files.writing import keep_private
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import Damage
from tracegrade.report.format import Header, check_version, checked_copy, read_case, read_header

_CHUNK = 1 << 18
_REPORT_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:schema"\s*:\s*"multivon\.report/|(?:suite|cases|evidence_issues)"\s*:)'
)


class ReportReader:
    """Iterating gives the checked cases, reading the file afresh each time."""

    def __init__(self, path: str | os.PathLike[str], header: Header | None = None) -> None:
        """Whoever just wrote the file can give its header, and so save a pass."""
        self.path = Path(path)
        self._header = header
        keep_private([self.path])

    @property
    def header(self) -> Header:
        """Ask after the cases: it may follow them in the file, so asking first costs a pass of its own."""
        if self._header is None:
            for _ in self._read(check_cases=False):
                pass
        assert self._header is not None
        return self._header

    def __iter__(self) -> Iterator[CaseResult]:
        return self._read(check_cases=True)

    def _read(self, *, check_cases: bool) -> Iterator[CaseResult]:
        try:
            with self.path.open("rb") as file:
                scanner = Scanner(Cursor(iter(partial(file.read, _CHUNK), b"")))
                for place, stored in self._stored_cases(scanner):
                    if check_cases:
                        yield read_case(stored, place)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not a report: it is not UTF-8 text.") from None
        except Damage as damage:
            raise InputError(f"{self.path}: line {scanner.line}: {damage}.") from None
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _stored_cases(self, scanner: Scanner) -> Iterator[tuple[str, Any]]:
        if (first := scanner.next_byte()) != b"{":
            raise InputError("not a report: it is not a JSON object in UTF-8." if first else "the file is empty.")
        envelope: dict[str, Any] = {}
        for _ in _members(scanner, b"{", b"}"):
            key = _value(scanner, "report")
            if not isinstance(key, str) or key in envelope:
                raise InputError("a key of the report is repeated or is not text.")
            _expect(scanner, b":")
            if key == "cases" and scanner.next_byte() == b"[":
                envelope[key] = []
                for index in _members(scanner, b"[", b"]"):
                    yield f"cases[{index}]", _value(scanner, f"cases[{index}]")
            else:
                envelope[key] = _value(scanner, "report")
            if key == "schema":
                check_version(envelope[key])
        if "cases" not in envelope:
            raise InputError("not a report: it has no cases.")
        if scanner.next_byte():
            raise InputError("there is more text after the report.")
        self._header = read_header(envelope)


def _members(scanner: Scanner, opening: bytes, closing: bytes) -> Iterator[int]:
    """Step through an object or array. The caller reads each member."""
    _expect(scanner, opening)
    index = 0
    while scanner.next_byte() != closing:
        if index:
            _expect(scanner, b",")
        yield index
        index += 1
    scanner.advance(1)


def _expect(scanner: Scanner, byte: bytes) -> None:
    if (found := scanner.next_byte()) != byte:
        raise Damage("not valid JSON" if found else "the file ends in the middle of the report")
    scanner.advance(1)


def _value(scanner: Scanner, place: str) -> Any:
    cursor = scanner.cursor
    if scanner.next_byte() == b"{" and (end := scanner.line_end(_CHUNK)):
        line = cursor.data[cursor.position : end].rstrip(b",\r")
        with suppress(ValueError, RecursionError):  # The quick way, for an object that fills its line.
            value = msgspec.json.decode(line)
            cursor.position += len(line)
            return value
    try:
        return checked_copy(json.loads(scanner.take_value(sys.maxsize).decode()), place)
    except (json.JSONDecodeError, RecursionError):
        raise Damage("not valid JSON") from None


def open_report(path: str | os.PathLike[str]) -> ReportReader:
    return ReportReader(path)


def is_report(path: str | os.PathLike[str]) -> bool:
    """Whether a local file starts as a report does, rather than as traces."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return _REPORT_START.match(file.read(1024)) is not None
