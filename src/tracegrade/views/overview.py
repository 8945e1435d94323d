"""What every view is given when all cases have been added, and its decision and comparison as plain text."""

from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, Protocol
from urllib.parse import quote

from msgspec.structs import replace

from tracegrade.acceptance import AcceptanceResult, Comparison, Finding
from tracegrade.acceptance.comparison import CheckComparison, Side
from tracegrade.acceptance.decision import Decision
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.model.words import UNKNOWN, count, dollars, duration, percent, whole
from tracegrade.report import Header, Summary
from tracegrade.sinks import Sink
from tracegrade.views.tables import Table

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
_OF_RISE = {
    "accept": "The {} rose by no more than {}.",
    "reject": "The {} rose by more than {}.",
    "indeterminate": "A rise in {} of more than {} is neither shown nor ruled out.",
}
_LEADING_FINDINGS = 6
_WORST_FIRST: tuple[Decision, ...] = ("reject", "indeterminate", "accept")
_MEASURES: dict[str, Callable[[Side], str]] = {
    "Cases": lambda side: whole(side.cases),
    "Errors": lambda side: f"{side.errors:,} ({percent(side.error_rate)})",
    "Median latency": lambda side: duration(side.latency_p50_ms),
    "95th percentile": lambda side: duration(side.latency_p95_ms),
}


class Overview(NamedTuple):
    header: Header
    summary: Summary
    decision: AcceptanceResult | None
    comparison: Comparison | None = None


class View(Sink[CaseResult], Protocol):
    """A sink that ends as a file."""

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None: ...


class TraceLinks:
    """To the user's own tracing backend."""

    def __init__(self, template: str | None) -> None:
        if template is not None and not (
            template.lower().startswith(("http://", "https://")) and "{trace_id}" in template
        ):
            raise InputError("The trace URL must start with http:// or https:// and hold {trace_id}.")
        self._template = template

    def to(self, trace_id: str) -> str | None:
        return self._template and self._template.replace("{trace_id}", quote(trace_id, safe=""))


class Ruling(NamedTuple):
    """The decision that a view shows, of a policy and a baseline together."""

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


def ruling(decision: AcceptanceResult | None, comparison: Comparison | None = None) -> Ruling | None:
    """With both, the worse one decides. The decision may hold the comparison's findings already."""
    if decision and comparison:
        own = tuple(finding for finding in decision.findings if finding not in comparison.findings)
        decision = replace(decision, findings=own)
    meanings = [_OF_POLICY[decision.decision]] if decision else []
    if comparison:
        rises = {"cost": comparison.cost, "latency": comparison.latency}
        # A gap in the traces only explains another finding.
        own = tuple(it for it in comparison.findings if it.scope not in rises and it.code != "trace_gap")
        of_rates = replace(comparison, findings=own)
        meanings.append(_OF_COMPARISON[of_rates.decision].format(margin(comparison)))
        for name, rise in rises.items():
            if rise.decision and rise.max_rise is not None:
                meanings.append(_OF_RISE[rise.decision].format(name, f"{rise.max_rise * 100:g}%"))
    if not (parts := [part for part in (decision, comparison) if part]):
        return None
    findings = sorted((found for part in parts for found in part.findings), key=lambda found: found.kind != "quality")
    return Ruling(min((part.decision for part in parts), key=_WORST_FIRST.index), " ".join(meanings), findings)


def caveats(header: Header, summary: Summary, decision: AcceptanceResult | None) -> list[str]:
    """What the decision did not look at."""
    found = []
    sources = header.tracegrade.get("sources")
    if isinstance(sources, dict) and isinstance(sample := sources.get("sample"), float):
        found.append(f"This is a sample of about {sample * 100:g}% of the traces (--sample). The rest were not graded.")
    if decision:
        required = {measurement["metric"] for measurement in decision.measurements}
        found += [
            f"{check.name} failed {check.failed:,} of {count(check.cases, 'case')}, "
            "but it is outside the policy and does not count towards the decision."
            for check in summary.checks
            if check.failed and check.name not in required
        ]
    return found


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


def rises(comparison: Comparison) -> Table:
    rows: list[tuple[str, ...]] = []
    for name, rise, show in (("Cost", comparison.cost, dollars), ("Latency", comparison.latency, duration)):
        if 0 < (known := min(rise.coverage)) < 1:
            name += f" (known for {percent(known)})"
        change = UNKNOWN if rise.change is None else f"{rise.change:+,.0%}"
        interval = "{:+,.0%} to {:+,.0%}".format(*rise.interval) if rise.interval else "-"
        rows.append((name, show(rise.baseline), show(rise.candidate), change, interval, rise.decision or "not judged"))
    return Table(("Mean of a run", "Before", "After", "Change", "Interval", "Decision"), rows)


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


def flip_count(comparison: Comparison) -> int:
    """Listed or not."""
    return sum(check.regressed + check.fixed for check in comparison.checks)


def flipped(comparison: Comparison) -> str:
    """Such as `12 cases regressed (14 results), 1 fixed`. One case can flip on several checks."""
    phrases = []
    for direction in ("regressed", "fixed"):
        results = sum(getattr(check, direction) for check in comparison.checks)
        listed = [flip.case_id for flip in comparison.flips if flip.direction == direction]
        cases = len(set(listed))
        phrase = f"{'at least ' if len(listed) < results else ''}{count(cases, 'case')} {direction}"
        phrases.append(phrase if cases == results else f"{phrase} ({results:,} results)")
    return ", ".join(phrases)
