"""A report, a decision or a comparison on one screen."""

from tracegrade.acceptance import AcceptanceResult
from tracegrade.report import Header, Summary
from tracegrade.views import tables
from tracegrade.views.screen import Screen
from tracegrade.views.words import count, one_line

_COLOURS = {"accept": "green", "reject": "red", "indeterminate": "yellow"}
_FINDINGS_SHOWN = 6
_FAILURES_SHOWN = 4
_EXAMPLES_SHOWN = 2


def print_summary(header: Header, summary: Summary, decision: AcceptanceResult | None = None) -> None:
    screen = Screen()
    if decision:
        _print_findings(screen, decision, _FINDINGS_SHOWN)
        screen.line()
    screen.wrap(f"{header.suite}: {tables.totals(summary)}")
    if sources := tables.sources(header):
        screen.wrap(f"Read {sources}")
    if checks := summary.checks:
        colours = ["red" if check.failed else "yellow" if check.coverage < 1 else None for check in checks]
        screen.table(tables.checks(summary), colours)
    _print_costs(screen, summary)
    _print_failures(screen, summary)
    screen.gaps(tables.gaps(summary.gaps, summary.capture_hints))


def print_decision(decision: AcceptanceResult) -> None:
    _print_findings(Screen(), decision, len(decision.findings))


def _print_verdict(screen: Screen, decision: str, meaning: str) -> None:
    screen.line(f"{screen.paint(decision.upper(), _COLOURS[decision], bold=True)}  {meaning}")


def _print_findings(screen: Screen, decision: AcceptanceResult, limit: int) -> None:
    _print_verdict(screen, decision.decision, tables.MEANINGS[decision.decision])
    for finding in sorted(decision.findings, key=lambda finding: finding.kind != "quality")[:limit]:
        screen.wrap(finding.message, "  - ")
    screen.more(len(decision.findings), limit, "finding")


def _print_costs(screen: Screen, summary: Summary) -> None:
    screen.models(tables.models(summary.costs))
    if summary.costs.recorded:
        screen.line(f"Total cost: {tables.total_cost(summary.costs)}")
    if summary.judge_costs.recorded:
        screen.line(f"Cost of judging: {tables.total_cost(summary.judge_costs)}")


def _print_failures(screen: Screen, summary: Summary) -> None:
    failures = summary.failures
    if failures:
        screen.heading("Commonest failures")
    for failure in failures[:_FAILURES_SHOWN]:
        screen.wrap(f"{count(failure.cases, 'case')}: {tables.problem(failure.problem)}", "  ")
        for example in failure.examples[:_EXAMPLES_SHOWN]:
            lead = f"  - {one_line(example.id, 80)}  "
            screen.line(lead + screen.fit(example.reason, max(20, screen.width - len(lead))))
    screen.more(len(failures), _FAILURES_SHOWN, "kind")
