"""A policy's decision and a comparison with a baseline, as plain text for every view."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from tracegrade.acceptance import AcceptanceResult, Comparison, Finding
from tracegrade.acceptance.comparison import CheckComparison, Side
from tracegrade.acceptance.decision import Decision
from tracegrade.views.tables import Table
from tracegrade.views.words import UNKNOWN, count, dollars, duration, percent, whole

_OF_POLICY = {
    "accept": "The policy is met.",
    "reject": "The policy is not met.",
    "indeterminate": "There is too little evidence to apply the policy.",
}
_OF_COMPARISON = {
    "accept": "No pass rate fell by more than {} from the baseline.",
    "reject": "A pass rate fell by more than {} from the baseline.",
    "indeterminate": "A fall of more than {} from the baseline is neither shown nor ruled out.",
}
_LEADING_FINDINGS = 6
_WORST_FIRST: tuple[Decision, ...] = ("reject", "indeterminate", "accept")
_MEASURES: dict[str, Callable[[Side], str]] = {
    "Cases": lambda side: whole(side.cases),
    "Errors": lambda side: f"{side.errors:,} ({percent(side.error_rate)})",
    "Cost per run": lambda side: dollars(side.cost_per_run_usd),
    "Median latency": lambda side: duration(side.latency_p50_ms),
    "95th percentile": lambda side: duration(side.latency_p95_ms),
}


class Verdict(NamedTuple):
    decision: Decision
    meaning: str
    findings: list[Finding]
    """Those that reject come first."""

    @property
    def leading(self) -> list[Finding]:
        """All of a few; of many, the first that made the decision."""
        if len(self.findings) <= _LEADING_FINDINGS:
            return self.findings
        deciding = [found for found in self.findings if found.kind == "quality"] or self.findings
        return deciding[:_LEADING_FINDINGS]


def verdict(decision: AcceptanceResult | None, comparison: Comparison | None = None) -> Verdict | None:
    """With both, the worse one decides. The decision may hold the comparison's findings already."""
    if decision and comparison:
        own = tuple(finding for finding in decision.findings if finding not in comparison.findings)
        decision = replace(decision, findings=own)
    meanings = [_OF_POLICY[decision.decision]] if decision else []
    if comparison:
        meanings.append(_OF_COMPARISON[comparison.decision].format(margin(comparison)))
    if not (parts := [part for part in (decision, comparison) if part]):
        return None
    findings = sorted((found for part in parts for found in part.findings), key=lambda found: found.kind != "quality")
    return Verdict(min((part.decision for part in parts), key=_WORST_FIRST.index), " ".join(meanings), findings)


def margin(comparison: Comparison) -> str:
    return f"{comparison.max_drop * 100:g} {'point' if comparison.max_drop == 0.01 else 'points'}"


def points(change: float | None) -> str:
    return UNKNOWN if change is None else f"{change * 100:+.1f}" if change else "0.0"


def change_interval(check: CheckComparison) -> str:
    return " to ".join(map(points, check.interval)) if check.interval else "-"


def pairing(comparison: Comparison) -> str:
    if comparison.paired_cases:
        return f"{count(comparison.paired_cases, 'case')} paired by id. Changes are in percentage points."
    return "No ids match, so these are two samples. Changes are in percentage points."


def changes(comparison: Comparison) -> Table:
    rows: list[tuple[str, ...]] = []
    for check in comparison.checks:
        rates = percent(check.baseline.pass_rate), percent(check.candidate.pass_rate)
        rows.append((check.name, *rates, points(check.change), change_interval(check), check.decision))
    return Table(("Check", "Before", "After", "Change", "Interval", "Decision"), rows)


def measures(comparison: Comparison) -> Table:
    """Coverage is listed only where it changed."""
    rows: list[tuple[str, ...]] = [
        (name, show(comparison.baseline), show(comparison.candidate)) for name, show in _MEASURES.items()
    ]
    rows += [
        (f"Coverage of {check.name}", percent(check.baseline.coverage), percent(check.candidate.coverage))
        for check in comparison.checks
        if check.baseline.coverage != check.candidate.coverage
    ]
    return Table(("Measure", "Before", "After"), rows)


def flip_totals(comparison: Comparison) -> tuple[int, int]:
    """The verdicts that regressed and that were fixed, listed or not."""
    return sum(check.regressed for check in comparison.checks), sum(check.fixed for check in comparison.checks)
