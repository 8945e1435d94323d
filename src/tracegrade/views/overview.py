"""What every view is given when all cases have been added."""

from collections.abc import Iterator
from typing import IO, NamedTuple, Protocol

from tracegrade.acceptance import AcceptanceResult, Comparison
from tracegrade.model.results import CaseResult
from tracegrade.report import Header, Summary
from tracegrade.sinks import Sink


class Overview(NamedTuple):
    header: Header
    summary: Summary
    decision: AcceptanceResult | None
    comparison: Comparison | None = None


class View(Sink[CaseResult], Protocol):
    """A sink that ends as a file."""

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None: ...
