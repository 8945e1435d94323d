"""Saved reports as the commands read them: with progress, and with a next step when the file is something else."""

from collections.abc import Iterator
from contextlib import contextmanager

from tracegrade.cli.progress import counted, status_line
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report import Header, ReportReader, is_report


class SavedReport(ReportReader):
    def __iter__(self) -> Iterator[CaseResult]:
        with self._advising():
            yield from counted(super().__iter__(), "Cases read")

    def open(self) -> Header:
        """The header ahead of the cases, which takes a pass over the file."""
        with self._advising(), status_line(at_once=True) as show:
            show("Opening the report")
            return self.header

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if is_report(self.path):
                raise
            raise InputError(f"{error} To make a report, run tracegrade grade SOURCE --report FILE.") from None
