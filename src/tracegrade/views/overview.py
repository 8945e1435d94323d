"""What every file view is given: the cases one by one, then the overview."""

from typing import NamedTuple, Protocol
from urllib.parse import quote

from tracegrade.acceptance import AcceptanceResult
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report import Header, Summary


class Overview(NamedTuple):
    header: Header
    summary: Summary
    decision: AcceptanceResult | None


class View(Protocol):
    def add(self, result: CaseResult) -> None: ...

    def finish(self, overview: Overview) -> None: ...


class TraceLinks:
    """Addresses of traces in the user's own backend."""

    def __init__(self, template: str | None) -> None:
        if template is not None and not (
            template.lower().startswith(("http://", "https://")) and "{trace_id}" in template
        ):
            raise InputError("The trace URL must start with http:// or https:// and hold {trace_id}.")
        self._template = template

    def to(self, trace_id: str) -> str | None:
        return self._template and self._template.replace("{trace_id}", quote(trace_id, safe=""))
