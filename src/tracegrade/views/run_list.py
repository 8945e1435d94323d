"""What `tracegrade runs` prints: a line per run or each in full, then totals and gaps."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from tracegrade.analysis.keys import keys_of
from tracegrade.model.annotations import Annotation
from tracegrade.model.feedback import ratings
from tracegrade.model.runs import AgentRun, ModelCall, ToolUse
from tracegrade.model.words import UNKNOWN, clip, count, dollars, duration, whole
from tracegrade.report.costs import Costs
from tracegrade.views import tables
from tracegrade.views.screen import Screen

_SHORTEST_PAGE = 10
_DATA_SHOWN = 400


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


def _rating(run: AgentRun) -> str:
    if rated := ratings(run.annotations, run.output):
        return "good" if all(rated.values()) else "bad"
    return _verdict(run.annotations[-1]) if run.annotations else ""


def _verdict(annotation: Annotation) -> str:
    return annotation.label or ("comment" if annotation.score is None else f"{annotation.score:g}")


_FEEDBACK = _Column("Feedback", 8, _rating)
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

    def __init__(self, screen: Screen, *, feedback: bool) -> None:
        self._screen = screen
        self._columns = [column for column in _COLUMNS if column.needs <= screen.width] + [_FEEDBACK] * feedback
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


class Footer:
    """The sink for what is said of all the runs, however few are listed."""

    def __init__(self) -> None:
        self.costs = Costs()
        self.gaps: Counter[str] = Counter()
        self.capture_hints: set[str] = set()
        self.errors = self.annotated = 0

    def add(self, run: AgentRun) -> None:
        self.costs.add_run(run)
        self.errors += run.error is not None
        self.annotated += bool(run.annotations)
        self.gaps.update(run.gaps)
        if run.capture_hint:
            self.capture_hints.add(run.capture_hint)

    def merge(self, other: "Footer") -> None:
        self.costs.merge(other.costs)
        self.errors += other.errors
        self.annotated += other.annotated
        self.gaps.update(other.gaps)
        self.capture_hints |= other.capture_hints

    def finish(self, screen: Screen, listed: int) -> None:
        if left_out := max(0, self.costs.runs - listed):
            screen.line(f"... and {count(left_out, 'more run')}. See --limit all, --sort and --by.")
        screen.models(tables.models(self.costs))
        errored = f", {self.errors:,} ended in an error" if self.errors else ""
        cost = tables.total_cost_explained(self.costs)
        screen.heading(f"{count(self.costs.runs, 'run')}{errored}. Total cost: {cost}")
        screen.gaps(tables.gaps(self.gaps, self.capture_hints))


def print_runs(runs: Iterable[AgentRun], footer: Footer, limit: int | None = None) -> None:
    """Without a limit, a terminal gets as many as leave the footer in sight."""
    screen = Screen()
    if limit is None:
        footer_lines = 7 + min(6, len(footer.costs.models)) + (2 + 3 * len(footer.gaps) if footer.gaps else 0)
        limit = max(_SHORTEST_PAGE, screen.lines_left - footer_lines)
    layout = _Layout(screen, feedback=bool(footer.annotated))
    screen.line(layout.headings())
    for run in islice(runs, limit):
        screen.line(layout.row(run))
    footer.finish(screen, limit)


def print_in_full(runs: Iterable[AgentRun], footer: Footer, limit: int | None = None) -> None:
    screen = Screen()
    for position, run in enumerate(islice(runs, limit)):
        if position:
            screen.line()
        screen.wrap(f"of trace {run.trace_id}", screen.paint(f"Run {run.span_id} ", bold=True))
        for label, text in _details(run):
            screen.wrap(text, f"  {label:<9}")
    footer.finish(screen, footer.costs.runs if limit is None else limit)


def _details(run: AgentRun) -> Iterator[tuple[str, str]]:
    cost = _sum(run, dollars(run.cost_usd))
    yield "Started", f"{run.started_at or UNKNOWN}; time {duration(run.latency_ms)}, tokens {_tokens(run)}, cost {cost}"
    yield "Keys", ", ".join(f"{key}={value}" for key, value in keys_of(run).items())
    yield "Input", _content(run.input)
    calls: list[ModelCall | ToolUse] = [*run.llm_calls, *(run.tool_calls or ())]
    for call in sorted(calls, key=lambda call: float("inf") if call.start_ms is None else call.start_ms):
        took = duration(call.latency_ms) + (f", error: {call.error}" if call.error else "")
        if isinstance(call, ModelCall):
            usage = f"tokens in {whole(call.input_tokens)}, out {whole(call.output_tokens)}"
            yield (
                "Side" if call.side else "Model",
                f"{call.model or UNKNOWN}: {usage}, cost {dollars(call.cost_usd)}, time {took}",
            )
        else:
            yield "Tool", f"{call.name}({_data(call.arguments)}) -> {_data(call.result)}, time {took}"
    yield "Output", _answer(run)
    for each in run.annotations:
        author, comment = f" by {each.author}" if each.author else "", f": {each.comment}" if each.comment else ""
        yield "Feedback", f"{each.name} {_verdict(each)}{author}{comment}"


def _data(value: object) -> str:
    if value is None:
        return _content(None)
    return clip(value if isinstance(value, str) else msgspec.json.encode(value).decode(), _DATA_SHOWN)
