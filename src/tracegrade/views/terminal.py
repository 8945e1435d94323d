"""A report, a decision or a comparison on one screen."""

from tracegrade.acceptance import AcceptanceResult, Comparison
from tracegrade.report import Header, Summary
from tracegrade.views import tables, verdicts
from tracegrade.views.screen import Screen
from tracegrade.views.words import count

_COLOURS = {"accept": "green", "reject": "red", "indeterminate": "yellow"}
_FAILURES_SHOWN = 4
_EXAMPLES_SHOWN = 2
_FLIPS_SHOWN = 5


def print_summary(
    header: Header, summary: Summary, decision: AcceptanceResult | None = None, comparison: Comparison | None = None
) -> None:
    screen = Screen()
    if verdict := verdicts.verdict(decision, comparison):
        _print_verdict(screen, verdict, brief=True)
        screen.line()
    screen.wrap(f"Suite {header.suite}, {tables.totals(summary)}")
    if sources := tables.sources(header):
        screen.wrap(f"Traces: {sources}")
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
    _keep_in_sight(screen, verdict)


def print_decision(decision: AcceptanceResult) -> None:
    _print_verdict(Screen(), verdicts.verdict(decision))


def print_comparison(comparison: Comparison) -> None:
    screen = Screen()
    verdict = verdicts.verdict(None, comparison)
    _print_verdict(screen, verdict)
    _print_changes(screen, comparison)
    screen.table(verdicts.measures(comparison))
    if comparison.flips:
        regressed, fixed = verdicts.flip_totals(comparison)
        screen.heading(f"Flipped: {regressed:,} regressed, {fixed:,} fixed")
        for flip in comparison.flips[:_FLIPS_SHOWN]:
            screen.wrap(f"{flip.direction} {flip.case_id} {flip.check}: {flip.reason or flip.input}", "  - ", 3)
        screen.more(regressed + fixed, _FLIPS_SHOWN, "flip")
    _keep_in_sight(screen, verdict)


def _print_headline(screen: Screen, verdict: verdicts.Verdict) -> None:
    screen.wrap(verdict.meaning, screen.paint(verdict.decision.upper(), _COLOURS[verdict.decision], bold=True) + "  ")


def _keep_in_sight(screen: Screen, verdict: verdicts.Verdict | None) -> None:
    if verdict and screen.lines_left < 0:
        screen.line()
        _print_headline(screen, verdict)


def _print_verdict(screen: Screen, verdict: verdicts.Verdict | None, *, brief: bool = False) -> None:
    assert verdict
    _print_headline(screen, verdict)
    shown = verdict.leading if brief else verdict.findings
    for finding in shown:
        screen.wrap(finding.message, "  - ")
    screen.more(len(verdict.findings), len(shown), "finding")


def _print_changes(screen: Screen, comparison: Comparison) -> None:
    colours = [None if check.decision == "accept" else _COLOURS[check.decision] for check in comparison.checks]
    screen.table(verdicts.changes(comparison), colours)
    screen.wrap(verdicts.pairing(comparison))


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
