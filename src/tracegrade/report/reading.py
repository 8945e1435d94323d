"""Reading a report case by case, whoever wrote it and however it is laid out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report.format import Header, check_version, read_case, read_header
from tracegrade.report.scanner import Scanner

_REPORT_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:schema"\s*:\s*"multivon\.report/|(?:suite|cases|evidence_issues)"\s*:)'
)


class ReportReader:
    """Iterating gives the checked cases, reading the file afresh each time."""

    def __init__(self, path: str | os.PathLike[str], header: Header | None = None) -> None:
        """Whoever just wrote the file can give its header, and so save a pass."""
        self.path = Path(path)
        self._header = header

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
            with self.path.open(encoding="utf-8-sig") as file:
                for place, stored in self._stored_cases(Scanner(file)):
                    if check_cases:
                        yield read_case(stored, place)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not a report: it is not UTF-8 text.") from None
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _stored_cases(self, scanner: Scanner) -> Iterator[tuple[str, Any]]:
        if scanner.peek() != "{":
            raise InputError("not a report: it is not a JSON object." if scanner.peek() else "the file is empty.")
        envelope: dict[str, Any] = {}
        for _ in scanner.members("{", "}"):
            key = scanner.value("report")
            if not isinstance(key, str) or key in envelope:
                raise InputError("a key of the report is repeated or is not text.")
            scanner.expect(":")
            if key == "cases" and scanner.peek() == "[":
                envelope[key] = []
                for index in scanner.members("[", "]"):
                    yield f"cases[{index}]", scanner.value(f"cases[{index}]")
            else:
                envelope[key] = scanner.value("report")
            if key == "schema":
                check_version(envelope[key])
        if "cases" not in envelope:
            raise InputError("not a report: it has no cases.")
        if scanner.peek():
            raise InputError("there is more text after the report.")
        self._header = read_header(envelope)


def open_report(path: str | os.PathLike[str]) -> ReportReader:
    return ReportReader(path)


def is_report(path: str | os.PathLike[str]) -> bool:
    """Whether a local file starts as a report does, rather than as traces."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return _REPORT_START.match(file.read(1024)) is not None
