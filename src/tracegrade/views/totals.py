"""The table of `tracegrade runs --by`."""

from collections.abc import Callable

from rich.cells import cell_len

from tracegrade.analysis.totals import Group, Totals
from tracegrade.model.words import UNKNOWN, count, dollars, duration, whole
from tracegrade.views.screen import Screen

_LINES_AROUND = 6
_NARROWEST_KEY = 12


def _tokens(totals: Totals, tokens: int | None) -> str:
    return UNKNOWN if tokens is None else f"{tokens:,}{'+' if totals.runs_without_usage else ''}"


_FIGURES: dict[str, Callable[[Totals], str]] = {
    "Runs": lambda totals: whole(totals.runs),
    "Failed": lambda totals: whole(totals.failed),
    "Tokens in": lambda totals: _tokens(totals, totals.input_tokens),
    "Tokens out": lambda totals: _tokens(totals, totals.output_tokens),
    "Cost": lambda totals: dollars(totals.cost_usd),
    "Per run": lambda totals: dollars(totals.cost_per_run_usd),
    "Unpriced": lambda totals: whole(totals.unpriced_runs),
    "p50": lambda totals: duration(totals.latency_p50_ms),
    "p95": lambda totals: duration(totals.latency_p95_ms),
    "p99": lambda totals: duration(totals.latency_p99_ms),
}
_FIRST_TO_GO = ("p99", "Per run", "Tokens out", "Tokens in")


def print_totals(groups: list[Group], overall: Totals, limit: int | None) -> None:
    screen, keys = Screen(), list(groups[0].by)
    shown = groups[: max(5, screen.lines_left - _LINES_AROUND) if limit is None else limit]
    names = {key: [key, *(group.by[key] or "(none)" for group in shown), "All" * (key == keys[0])] for key in keys}
    figures = {
        heading: [heading, *(cell(group.totals) for group in shown), cell(overall)]
        for heading, cell in _FIGURES.items()
        if heading != "Unpriced" or overall.unpriced_runs
    }
    widths = [max(map(cell_len, column)) for column in names.values()]

    def room() -> int:
        return screen.width - sum(max(map(len, column)) + 2 for column in figures.values()) - 2 * (len(keys) - 1)

    for heading in _FIRST_TO_GO:
        if room() < sum(min(width, 3 * _NARROWEST_KEY) for width in widths):
            del figures[heading]
    widest = min(max(widths), screen.width)
    while widest > _NARROWEST_KEY and sum(min(width, widest) for width in widths) > room():
        widest -= 1
    columns = [
        [screen.fit(name, min(w, widest)) for name in its] for its, w in zip(names.values(), widths, strict=True)
    ]
    columns += [[figure.rjust(width) for figure in its] for its in figures.values() if (width := max(map(len, its)))]
    head, *rows, total = map("  ".join, zip(*columns, strict=True))
    for line in (screen.paint(head, bold=True), *rows):
        screen.line(line)
    if left_out := len(groups) - len(shown):
        screen.line(f"... and {count(left_out, 'more row')}. Add --limit all to see them.")
    screen.line(screen.paint(total, bold=True))
    if overall.unpriced_runs:
        screen.wrap(f"Cost leaves out {count(overall.unpriced_runs, 'unpriced run')}. `tracegrade runs` says why.")
    if sum(group.totals.runs for group in groups) > overall.runs:
        screen.wrap("A run that called several models counts under each, with the tokens and cost of those calls.")
