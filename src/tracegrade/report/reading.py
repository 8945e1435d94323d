"""Reading a report case by case, whoever wrote it and however it is laid out."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import DecodeError, Raw
from msgspec.json import Decoder, decode

from tracegrade.files.kinds import FILE_KINDS, START_BYTES
from tracegrade.files.writing import keep_private
from tracegrade.model.digest import NOT_JSON
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.cursor import Cursor
from tracegrade.otlp.problems import TOO_DEEP, Damage
from tracegrade.report.format import Header, check_version, decode_case, read_header
from tracegrade.sources.unpacking import unwrapped

_CHUNK = 1 << 18
_split = Decoder(list[Raw]).decode


class ReportReader:
    """Iterating gives the checked cases, reading the file afresh each time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        keep_private([self.path])

    @cached_property
    def header(self) -> Header:
        """Ask after the cases: it may follow them in the file, so asking first costs a pass of its own."""
        for _ in self.stored_cases():
            pass
        return self.header

    def __iter__(self) -> Iterator[CaseResult]:
        return (self.decode(index, data) for index, data in enumerate(self.stored_cases()))

    def decode(self, index: int, data: Raw) -> CaseResult:
        with self._naming_file():
            return decode_case(data, f"cases[{index}]")

    def stored_cases(self) -> Iterator[Raw]:
        """The JSON of each case, which `decode` checks."""
        with self._naming_file(), self.path.open("rb") as file:
            scanner = Scanner(_text_of(file))
            try:
                yield from self._scan(scanner)
            except Damage as damage:
                raise InputError(f"line {scanner.line}: {scanner.cursor.failure or damage}.") from None
            except RecursionError:
                raise InputError(f"line {scanner.line}: {TOO_DEEP}.") from None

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

    def _scan(self, scanner: Scanner) -> Iterator[Raw]:
        if (first := scanner.next_byte()) != b"{":
            raise InputError("not a report: it is not a JSON object in UTF-8." if first else "the file is empty.")
        envelope: dict[str, Any] = {}
        for _ in scanner.entries(b"}"):
            key = _strictly(decode, _take(scanner), "report")
            if not isinstance(key, str) or key in envelope:
                raise InputError("a key of the report is repeated or is not text.")
            scanner.expect(b":")
            if scanner.next_byte() == b"[" and key == "cases":
                envelope[key] = []
                count = 0
                for items in _items(scanner):
                    cases = _strictly(_split, b"[%b]" % items, f"cases[{count}]")
                    count += len(cases)
                    yield from cases
            else:
                envelope[key] = _strictly(decode, _take(scanner), "report")
            if key == "schema":
                check_version(envelope[key])
        if "cases" not in envelope:
            raise InputError("not a report: it has no cases.")
        if scanner.next_byte():
            raise InputError("there is more text after the report.")
        if scanner.cursor.failure:
            raise Damage(scanner.cursor.failure)
        self.header = read_header(envelope)


def _text_of(file: BinaryIO) -> Cursor:
    return unwrapped(Cursor(iter(partial(file.read, _CHUNK), b"")))


def _items(scanner: Scanner) -> Iterator[bytes]:
    """Those of the array that opens here, several at a time where that is quick."""
    return (scanner.guess_items(_CHUNK) or _take(scanner) for _ in scanner.entries(b"]"))


def _take(scanner: Scanner) -> bytes:
    """The next value. One that is too crowded for the scanner, as a run of many calls is, is taken part by part."""
    opening = scanner.next_byte()
    if value := scanner.take_value(sys.maxsize):
        return value
    if opening == b"[":
        return b"[%b]" % b",".join(_items(scanner))
    if opening != b"{":
        raise Damage("not valid JSON")
    return b"{%b}" % b",".join(_take(scanner) + scanner.expect(b":") + _take(scanner) for _ in scanner.entries(b"}"))


def _strictly(decoder: Callable[[bytes], Any], data: bytes, place: str) -> Any:
    """The scanner lets through what Python's own JSON does, such as NaN."""
    try:
        return decoder(data)
    except DecodeError:
        raise InputError(f"{place} {NOT_JSON}.") from None


def open_report(path: str | os.PathLike[str]) -> ReportReader:
    return ReportReader(path)


def is_report(path: str | os.PathLike[str]) -> bool:
    """Whether a local file starts as a report does, rather than as traces."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return FILE_KINDS["report"].begins(_text_of(file).peek(START_BYTES))
