"""The decision on each check, and what stands in the way of one."""

from collections.abc import Iterator
from math import inf

from tracegrade.acceptance.comparison.estimates import Evidence, verdict
from tracegrade.acceptance.comparison.pairing import Graded, Pairing
from tracegrade.acceptance.comparison.result import CheckComparison, CheckSide, Comparison
from tracegrade.acceptance.comparison.rises import rise_between, rise_finding
from tracegrade.acceptance.decision import Finding
from tracegrade.model.errors import InputError
from tracegrade.model.gaps import REMEDIES
from tracegrade.model.words import dollars, duration
from tracegrade.report import EvalReport, ReportReader

_ROUNDING = 1e-12
_FINGERPRINT_PARTS = {"declared": "declared dependencies"}


def compare(
    baseline: EvalReport | ReportReader | Graded,
    candidate: EvalReport | ReportReader | Graded,
    *,
    max_drop: float = 0.02,
    max_cost_rise: float | None = None,
    max_latency_rise: float | None = None,
) -> Comparison:
    """Decide for each check whether its pass rate fell by more than `max_drop`: 0.02 is two percentage points.

    With a `max_cost_rise` or `max_latency_rise`, decide also whether the mean of a run rose by more: 0.2 is 20%.
    """
    if not 0 <= max_drop < 1:
        raise InputError(f"max_drop must be at least 0 and below 1 (0.02 is two percentage points), not {max_drop}.")
    for name, margin in {"max_cost_rise": max_cost_rise, "max_latency_rise": max_latency_rise}.items():
        if margin is not None and not 0 <= margin < inf:
            raise InputError(f"{name} must be 0 or more (0.2 is 20%), not {margin}.")
    earlier, later = (side if isinstance(side, Graded) else Graded.of_report(side) for side in (baseline, candidate))
    pairing = Pairing(earlier, later)
    old, new = _check_sides(pairing.baseline), _check_sides(pairing.candidate)
    findings = [Finding("evidence", code, "all", message) for code, message in _report_obstacles(pairing, max_drop)]
    comparable = not findings
    checks = []
    for name in sorted(old.keys() | new.keys()):
        sides = old.get(name, CheckSide()), new.get(name, CheckSide())
        evidence = Evidence(pairing, name)
        obstacles = [*_evaluator_changes(pairing, name), *_coverage_losses(name, *sides, evidence, max_drop)]
        findings += [Finding("evidence", code, f"check:{name}", message) for code, message in obstacles]
        decidable = comparable and not obstacles
        checks.append(check := _compare_check(name, *sides, evidence, max_drop if decidable else None))
        if decidable and check.decision != "accept":
            findings.append(_finding(check, max_drop))
    cost = rise_between(earlier.costs, later.costs, max_cost_rise, decidable=comparable)
    latency = rise_between(earlier.latencies, later.latencies, max_latency_rise, decidable=comparable)
    for name, rise, show in (("cost", cost, dollars), ("latency", latency, duration)):
        if comparable and rise.decision not in (None, "accept"):
            findings.append(rise_finding(name, rise, show))
    if any(finding.code in ("coverage_fell", "not_measured") for finding in findings):
        findings += [*_gaps(pairing.candidate, "candidate"), *_gaps(pairing.baseline, "baseline")]
    findings.sort(key=lambda finding: (finding.kind != "quality", finding.code == "inconclusive"))
    flips = (*pairing.regressed, *pairing.fixed)
    totals = pairing.baseline.side(), pairing.candidate.side()
    return Comparison(max_drop, *totals, pairing.paired_cases, tuple(checks), tuple(findings), flips, cost, latency)


def _check_sides(side: Graded) -> dict[str, CheckSide]:
    return {it.name: CheckSide(it.measured, it.passed, it.pass_rate, it.coverage) for it in side.summary.checks}


def _compare_check(
    name: str, old: CheckSide, new: CheckSide, evidence: Evidence, max_drop: float | None
) -> CheckComparison:
    """Without a margin, the change is shown but not judged."""
    estimate = evidence.estimate() if evidence.cases else None
    decision = verdict(estimate, max_drop) if estimate and max_drop is not None else "indeterminate"
    return CheckComparison(
        name,
        decision,
        old,
        new,
        evidence.design,
        change=estimate.change if estimate else None,
        interval=(estimate.low, estimate.high) if estimate else None,
        more_cases=evidence.more_cases(max_drop) if decision == "indeterminate" and max_drop is not None else None,
        regressed=evidence.regressed,
        fixed=evidence.fixed,
    )


def _finding(check: CheckComparison, max_drop: float) -> Finding:
    assert check.interval
    low, high = (f"{bound * 100:+.1f}" for bound in check.interval)
    rates = f"{check.name} went from {check.baseline.pass_rate:.1%} to {check.candidate.pass_rate:.1%}"
    shown, fall = f"{rates}, a change of {low} to {high} points", f"a fall of more than {max_drop * 100:g}"
    if check.decision == "reject":
        return Finding("quality", "regression", f"check:{check.name}", f"{shown}: that is {fall}.")
    advice = "The change is too near the margin for more cases to settle it."
    if check.more_cases:
        advice = f"At these rates, about {check.more_cases:,} more cases on each side would settle it."
    message = f"{shown}: {fall} is neither shown nor ruled out. {advice}"
    return Finding("evidence", "inconclusive", f"check:{check.name}", message)


def _report_obstacles(pairing: Pairing, max_drop: float) -> Iterator[tuple[str, str]]:
    """What keeps every check from a decision, as codes and messages."""
    yield from _flaws(pairing.baseline, "baseline")
    yield from _flaws(pairing.candidate, "candidate")
    if changed := pairing.changed:
        message = f"Cases changed under the same id ({len(changed):,}, such as {changed[0]!r})."
        yield "changed_cases", f"{message} Grade both sides with the same cases, or give a changed case a new id."
    old, new = pairing.baseline.summary, pairing.candidate.summary
    lost = pairing.baseline.unpaired_named - pairing.candidate.unpaired_named
    if pairing.paired_cases and lost / old.total > max_drop + _ROUNDING:
        message = f"The candidate lacks {lost:,} of the baseline's {old.total:,} cases."
        yield "missing_cases", f"{message} Grade both sides with the same cases."
    if old.total and new.total and new.errors / new.total - old.errors / old.total > max_drop + _ROUNDING:
        message = f"Errors rose from {old.errors / old.total:.1%} to {new.errors / new.total:.1%} of cases."
        yield "errors_rose", f"{message} Such cases have no verdict, so fix the errors first."


def _flaws(side: Graded, role: str) -> Iterator[tuple[str, str]]:
    for issue in side.header.evidence_issues:
        yield "report_evidence", f"In the {role}: {issue}"
    if not side.summary.checks:
        yield "nothing_to_compare", f"The {role} has no graded cases."
    if side.duplicates:
        message = f"The {role} repeats case ids ({side.duplicates:,} repeats)."
        yield "duplicate_identity", f"{message} Give each case its own case_id."
    if side.incomplete:
        message = f"The {role} has cases with values that could not be saved ({side.incomplete:,})."
        yield "incomplete_evidence", f"{message} See evidence_error in the report."
    if side.inconsistent:
        message = f"The {role} has cases whose trials are missing or disagree with them ({side.inconsistent:,})."
        yield "inconsistent_trial_evidence", f"{message} Grade again."


def _evaluator_changes(pairing: Pairing, name: str) -> Iterator[tuple[str, str]]:
    old, new = (_fingerprint(side, name) for side in (pairing.baseline, pairing.candidate))
    if old == new:
        return
    if old and new:
        parts = sorted(_FINGERPRINT_PARTS.get(key, key) for key in old | new if old.get(key) != new.get(key))
        message = f"The reports differ in the {' and '.join(parts)} of {name}."
    else:
        message = f"Only the {'baseline' if old else 'candidate'} records the evaluator {name}."
    yield "evaluator_changed", f"{message} Regrade one report with the other's evaluators."


def _fingerprint(side: Graded, name: str) -> dict[str, object]:
    recorded = side.header.tracegrade.get("evaluators")
    if not isinstance(recorded, dict):
        return {}
    # An evaluator may give its results another name than its own, and then any of them could be the one.
    found = recorded.get(name, recorded if any(check.name == name for check in side.summary.checks) else None)
    return found if isinstance(found, dict) else {}


def _coverage_losses(
    name: str, old: CheckSide, new: CheckSide, evidence: Evidence, max_drop: float
) -> Iterator[tuple[str, str]]:
    if old.coverage - new.coverage > max_drop + _ROUNDING:
        yield "coverage_fell", f"The coverage of {name} fell from {old.coverage:.1%} to {new.coverage:.1%} of cases."
    elif not (evidence.cases and old.measured and new.measured):
        yield "not_measured", f"{name} measured nothing that can be compared."


def _gaps(side: Graded, role: str) -> Iterator[Finding]:
    """The likely reasons why a check measured too little, each with its remedy."""
    for gap, runs in side.summary.gaps.most_common():
        hints = sorted(side.summary.capture_hints) if gap == "content_not_recorded" else []
        message = " ".join([f"In the {role}, {gap} ({runs:,} runs).", REMEDIES.get(gap, ""), *hints])
        yield Finding("evidence", "trace_gap", "all", message.strip())
