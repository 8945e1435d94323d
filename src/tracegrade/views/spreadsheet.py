"""CSV: a row per run, with an outcome and a score for each check. An empty cell is unknown."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, TypeAlias

import msgspec

from tracegrade.files.cells import quote_formula, sheet_writer
from tracegrade.model.results import CaseResult, Trial
from tracegrade.model.words import clip, visible
from tracegrade.report.summary import executions, standing
from tracegrade.views.overview import Overview
from tracegrade.views.tables import reasons

Cell: TypeAlias = str | int | float | None

_COLUMNS = (
    *("case_id", "run", "status", "standing", "reasons", "input", "output", "expected_output", "tags", "latency_ms"),
    *("trace_id", "started_at", "cost_usd", "input_tokens", "output_tokens", "gaps"),
)
_CELL_LIMIT = 32_000  # Excel holds 32,767 characters.


class CSVView:
    def __init__(self) -> None:
        self._checks: set[str] = set()

    def add(self, result: CaseResult) -> bytes:
        rows = []
        for graded in executions(result):
            checks = {entry.name: (entry.outcome, entry.score if entry.measured else None) for entry in graded.results}
            self._checks.update(checks)
            rows.append([_cells(result, graded), checks])
        return msgspec.json.encode(rows)

    def merge(self, other: "CSVView") -> None:
        self._checks |= other._checks

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        # The byte order mark is what makes Excel read UTF-8.
        writer = sheet_writer(file)
        names = sorted(self._checks)
        writer.writerow(map(inert, [*_COLUMNS, *(title for name in names for title in (name, f"{name} score"))]))
        for cells, checks in chain.from_iterable(map(msgspec.json.decode, rows)):
            row = [cells.get(column) for column in _COLUMNS]
            writer.writerow(map(inert, row + [cell for name in names for cell in checks.get(name, (None, None))]))


def _cells(result: CaseResult, graded: Trial | CaseResult) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "case_id": result.case_id,
        "status": graded.status,
        "standing": standing(graded),
        "reasons": "\n".join(reasons(graded)),
        "input": result.case_input,
        "output": result.actual_output,
        "tags": ", ".join(result.tags),
        "latency_ms": graded.latency_ms or None,
    }
    if isinstance(graded, Trial):
        cells.update(run=graded.run_index, output=graded.output, expected_output=graded.defined.case.expected_output)
        if run := graded.run:
            cells.update(trace_id=run.trace_id, started_at=run.started_at, gaps=", ".join(run.gaps))
            if run.all_calls_seen:
                usage = run.usage
                cells.update(cost_usd=run.cost_usd, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
    return cells


def inert(cell: Cell) -> Cell:
    return quote_formula(clip(visible(cell), _CELL_LIMIT)) if isinstance(cell, str) else cell
