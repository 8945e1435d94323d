"""Reading a report case by case, whoever wrote it and however it is laid out."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tracegrade.files.kinds import FILE_KINDS, START_BYTES
from tracegrade.files.writing import keep_private
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import Damage
from tracegrade.report.format import Header, check_version, checked_copy, decode_case, read_header
from tracegrade.sources.unpacking import unwrapped

_CHUNK = 1 << 18
_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode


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
            for _ in self.stored_cases():
                pass
        assert self._header is not None
        return self._header

    def __iter__(self) -> Iterator[CaseResult]:
        return (self.decode(index, data) for index, data in enumerate(self.stored_cases()))

    def decode(self, index: int, data: bytes) -> CaseResult:
        with self._naming_file():
            return decode_case(data, f"cases[{index}]")

    def stored_cases(self) -> Iterator[bytes]:
        """The JSON of each case, which `decode` checks."""
        with self._naming_file(), self.path.open("rb") as file:
            scanner = Scanner(_text_of(file))
            try:
                yield from self._scan(scanner)
            except Damage as damage:
                raise InputError(f"line {scanner.line}: {scanner.cursor.failure or damage}.") from None

    @contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not a report: it is not UTF-8 text.") from None
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _scan(self, scanner: Scanner) -> Iterator[bytes]:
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
                    yield _whole_line(scanner) or msgspec.json.encode(_value(scanner, f"cases[{index}]"))
            else:
                envelope[key] = _value(scanner, "report")
            if key == "schema":
                check_version(envelope[key])
        if "cases" not in envelope:
            raise InputError("not a report: it has no cases.")
        if scanner.next_byte():
            raise InputError("there is more text after the report.")
        if scanner.cursor.failure:
            raise Damage(scanner.cursor.failure)
        self._header = read_header(envelope)


def _text_of(file: BinaryIO) -> Cursor:
    return unwrapped(Cursor(iter(partial(file.read, _CHUNK), b"")))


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


def _whole_line(scanner: Scanner) -> bytes | None:
    """The quick way, for an object that fills its line."""
    cursor = scanner.cursor
    if scanner.next_byte() == b"{" and (end := scanner.line_end(_CHUNK)):
        line = cursor.data[cursor.position : end].rstrip(b",\r")
        with suppress(ValueError, RecursionError):
            _check_syntax(line)
            cursor.position += len(line)
            return line
    return None


def _value(scanner: Scanner, place: str) -> Any:
    scanner.next_byte()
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
        return FILE_KINDS["report"].begins(_text_of(file).peek(START_BYTES))
