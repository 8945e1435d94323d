"""A report, a decision or a comparison on one screen."""

from tracegrade.acceptance import AcceptanceResult, Comparison
from tracegrade.model.words import count
from tracegrade.report import Header, Summary
from tracegrade.views import overview, tables
from tracegrade.views.screen import Screen

_COLOURS = {"accept": "green", "reject": "red", "indeterminate": "yellow"}
_FAILURES_SHOWN = 4
_EXAMPLES_SHOWN = 2
_FLIPS_SHOWN = 5


def print_summary(
    header: Header, summary: Summary, decision: AcceptanceResult | None = None, comparison: Comparison | None = None
) -> None:
    screen = Screen()
    if ruling := overview.ruling(decision, comparison):
        _print_ruling(screen, ruling, brief=True)
        screen.line()
    screen.wrap(f"Suite {header.suite}, {tables.totals(summary)}")
    if sources := tables.sources(header):
        screen.wrap(f"Traces: {sources}")
    for caveat in overview.caveats(header, summary, decision):
        screen.wrap(caveat)
    if checks := summary.checks:
        colours = ["red" if check.failed else "yellow" if check.coverage < 1 else None for check in checks]
        screen.table(tables.checks(summary), colours)
        for check in checks if not summary.gaps else ():  # gaps explain their own skips
            if check.skip_reason:
                screen.wrap(
                    f"{check.name} skipped {count(check.skipped, 'case')}, as in: {check.skip_reason}", max_lines=2
                )
    if comparison:
        _print_changes(screen, comparison)
    _print_costs(screen, summary)
    _print_failures(screen, summary)
    screen.gaps(tables.gaps(summary.gaps, summary.capture_hints))
    _keep_in_sight(screen, ruling)


def print_decision(decision: AcceptanceResult) -> None:
    _print_ruling(Screen(), overview.ruling(decision))


def print_comparison(comparison: Comparison) -> None:
    screen = Screen()
    ruling = overview.ruling(None, comparison)
    _print_ruling(screen, ruling)
    _print_changes(screen, comparison)
    screen.table(overview.measures(comparison))
    if comparison.flips:
        screen.heading(f"Flipped: {overview.flipped(comparison)}")
        for flip in comparison.flips[:_FLIPS_SHOWN]:
            screen.wrap(f"{flip.direction} {flip.case_id} {flip.check}: {flip.reason or flip.input}", "  - ", 3)
        screen.more(overview.flip_count(comparison), _FLIPS_SHOWN, "flip")
    _keep_in_sight(screen, ruling)


def _print_headline(screen: Screen, ruling: overview.Ruling) -> None:
    screen.wrap(ruling.meaning, screen.paint(ruling.decision.upper(), _COLOURS[ruling.decision], bold=True) + "  ")


def _keep_in_sight(screen: Screen, ruling: overview.Ruling | None) -> None:
    if ruling and screen.lines_left < 0:
        screen.line()
        _print_headline(screen, ruling)


def _print_ruling(screen: Screen, ruling: overview.Ruling | None, *, brief: bool = False) -> None:
    assert ruling
    _print_headline(screen, ruling)
    shown = ruling.leading if brief else ruling.findings
    for finding in shown:
        screen.wrap(finding.message, "  - ")
    screen.more(len(ruling.findings), len(shown), "finding")


def _print_changes(screen: Screen, comparison: Comparison) -> None:
    colours = [None if check.decision == "accept" else _COLOURS[check.decision] for check in comparison.checks]
    screen.table(overview.changes(comparison), colours)
    screen.wrap(overview.pairing(comparison))
    screen.table(overview.rises(comparison))


def _print_costs(screen: Screen, summary: Summary) -> None:
    screen.models(tables.models(summary.costs))
    if summary.costs.recorded:
        if not summary.costs.models:
            screen.line()
        screen.line(f"Total cost: {tables.total_cost_explained(summary.costs)}")
    if summary.judge_costs.recorded:
        screen.line(f"Cost of judging: {tables.total_cost(summary.judge_costs)}")


def _print_failures(screen: Screen, summary: Summary) -> None:
    failures = summary.failures
    if failures:
        screen.heading("Commonest failures")
    examples = _EXAMPLES_SHOWN if screen.lines_left > 7 * len(failures[:_FAILURES_SHOWN]) else 1
    for failure in failures[:_FAILURES_SHOWN]:
        screen.wrap(f"{count(failure.cases, 'case')}: {tables.problem(failure.problem)}", "  ")
        for example in failure.examples[:examples]:
            screen.wrap(f"{example.id} {example.reason}", "  - ", max_lines=3)
    screen.more(len(failures), _FAILURES_SHOWN, "kind")
