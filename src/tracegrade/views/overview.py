"""What every file view is given: the cases one by one, then the overview."""

from typing import NamedTuple, Protocol

from tracegrade.acceptance import AcceptanceResult
from tracegrade.model.results import CaseResult
from tracegrade.report import Header, Summary


class Overview(NamedTuple):
    header: Header
    summary: Summary
    decision: AcceptanceResult | None


class View(Protocol):
    def add(self, result: CaseResult) -> None: ...

    def finish(self, overview: Overview) -> None: ...
