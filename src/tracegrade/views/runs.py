"""The table of `tracegrade runs`: a line per run as it arrives, then totals and gaps."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tracegrade.model.runs import AgentRun
from tracegrade.report.costs import Costs
from tracegrade.views import tables
from tracegrade.views.screen import Screen
from tracegrade.views.words import UNKNOWN, count, dollars, duration, whole


class _Column(NamedTuple):
    heading: str
    width: int
    cell: Callable[[AgentRun], str]
    figure: bool = False
    needs: int = 0
    """The narrowest screen that has room for it."""


def _sum(run: AgentRun, figure: str) -> str:
    """A plus says that more calls may have happened than were recorded."""
    return figure if run.all_calls_seen or figure == UNKNOWN else f"{figure}+"


def _tools(run: AgentRun) -> str:
    return _sum(run, whole(None if run.tool_calls is None else len(run.tool_calls)))


def _tokens(run: AgentRun) -> str:
    read, written = run.usage.input_tokens, run.usage.output_tokens
    return UNKNOWN if read is None or written is None else _sum(run, whole(read + written))


def _answer(run: AgentRun) -> str:
    return f"error: {run.error}" if run.error is not None else _content(run.output)


def _content(text: str | None) -> str:
    return "(not recorded)" if text is None else text or "(empty)"


_COLUMNS = (
    _Column("Trace", 8, lambda run: run.trace_id[:8]),
    _Column(
        "Started (UTC)", 16, lambda run: run.started_at[:16].replace("T", " ") if run.started_at else UNKNOWN, needs=115
    ),
    _Column("Agent", 14, lambda run: run.agent or run.service or UNKNOWN, needs=140),
    _Column("Time", 8, lambda run: duration(run.latency_ms), figure=True),
    _Column("Tools", 7, _tools, figure=True),
    _Column("Tokens", 7, _tokens, figure=True, needs=95),
    _Column("Cost", 10, lambda run: _sum(run, dollars(run.cost_usd)), figure=True),
    _Column("Gaps", 4, lambda run: str(len(run.gaps) or ""), figure=True),
)


class _Layout:
    """Widths come from the screen, not from the data, so that a row can be printed at once."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._columns = [column for column in _COLUMNS if column.needs <= screen.width]
        self._text_width = max(10, (screen.width - sum(column.width + 2 for column in self._columns) - 2) // 2)

    def headings(self) -> str:
        return self._screen.paint(
            self._line([column.heading for column in self._columns], "Input", "Output"), bold=True
        )

    def row(self, run: AgentRun) -> str:
        line = self._line([column.cell(run) for column in self._columns], _content(run.input), _answer(run))
        return line if run.error is None else self._screen.paint(line, "red")

    def _line(self, cells: list[str], *texts: str) -> str:
        fit = self._screen.fit
        laid_out = [
            cell.rjust(column.width) if column.figure else fit(cell, column.width)
            for column, cell in zip(self._columns, cells, strict=True)
        ]
        return "  ".join(laid_out + [fit(text, self._text_width) for text in texts]).rstrip()


def print_runs(runs: Iterable[AgentRun]) -> None:
    screen = Screen()
    layout = _Layout(screen)
    costs = Costs()
    gaps: Counter[str] = Counter()
    capture_hints: set[str] = set()
    errors = 0
    for run in runs:
        if not costs.runs:
            screen.line(layout.headings())
        screen.line(layout.row(run))
        costs.add_run(run)
        errors += run.error is not None
        gaps.update(run.gaps)
        if run.capture_hint:
            capture_hints.add(run.capture_hint)
    if not costs.runs:
        return
    screen.models(tables.models(costs))
    errored = f", {errors:,} ended in an error" if errors else ""
    screen.heading(f"{count(costs.runs, 'run')}{errored}. Total cost: {tables.total_cost_explained(costs)}")
    screen.gaps(tables.gaps(gaps, capture_hints))
