"""What a summary and its cases say, as plain text that the terminal, Markdown and HTML each lay out."""

from collections import Counter
from typing import NamedTuple

from tracegrade.model.gaps import REMEDIES
from tracegrade.model.results import CaseResult, EvalResult, Trial
from tracegrade.model.words import UNKNOWN, count, dollars, percent
from tracegrade.report.costs import Costs
from tracegrade.report.format import Header
from tracegrade.report.summary import CheckSummary, FailureKind, Summary, standing

_NO_MODEL_CALL = " (no model call was recorded)"
_SOURCE_COUNTS = {
    "runs": "run",
    "ignored_traces": "ignored trace",
    "matched_runs": "matched run",
    "unmatched_runs": "unmatched run",
    "golden_cases": "golden case",
    "cases_without_runs": "unmatched golden case",
}


class Table(NamedTuple):
    """The first column is a name; the others are figures."""

    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]


class Gap(NamedTuple):
    code: str
    runs: int
    remedy: str


def totals(summary: Summary) -> str:
    return f"{count(summary.total, 'case')}: {summary.headline}" + (
        f"; {summary.flaky:,} flaky" if summary.flaky else ""
    )


def sources(header: Header) -> str:
    """Such as `40 runs, 2 ignored traces`. Empty when the report does not say."""
    counts = header.tracegrade.get("sources")
    if not isinstance(counts, dict):
        return ""
    stated = ((counts.get(key), noun) for key, noun in _SOURCE_COUNTS.items())
    return ", ".join(count(number, noun) for number, noun in stated if isinstance(number, int) and number)


def interval(check: CheckSummary) -> str:
    return " to ".join(map(percent, check.interval)) if check.measured else "-"


def checks(summary: Summary) -> Table:
    rows: list[tuple[str, ...]] = [
        (c.name, f"{c.passed:,}/{c.measured:,}", percent(c.pass_rate), interval(c), percent(c.coverage))
        for c in summary.checks
    ]
    return Table(("Check", "Passed", "Rate", "95% interval", "Coverage"), rows)


def total_cost(costs: Costs) -> str:
    if costs.total_cost_usd is None and costs.recorded_cost_usd:
        return f"{UNKNOWN} (at least {dollars(costs.recorded_cost_usd)})"
    return dollars(costs.total_cost_usd)


def total_cost_explained(costs: Costs) -> str:
    """No gap says why, when the traces hold no model call."""
    return total_cost(costs) + ("" if costs.models or costs.total_cost_usd is not None else _NO_MODEL_CALL)


def models(costs: Costs) -> Table:
    rows: list[tuple[str, ...]] = []
    for spend in costs.by_model:
        name = spend.model if spend.provider == UNKNOWN else f"{spend.provider}/{spend.model}"
        # A sum of nothing is no count.
        tokens = [
            UNKNOWN if not number else f">={number:,}" if spend.uncounted_calls else f"{number:,}"
            for number in (spend.input_tokens, spend.output_tokens)
        ]
        partial = spend.unpriced_calls and spend.recorded_cost_usd
        cost = f">={dollars(spend.recorded_cost_usd)}" if partial else dollars(spend.cost_usd)
        rows.append((name, f"{spend.calls:,}", *tokens, cost))
    return Table(("Model", "Calls", "Tokens in", "Tokens out", "Cost"), rows)


def problem(found: FailureKind) -> str:
    if found.kind == "model_error":
        return "the run ended in an error"
    what = f"{found.check} failed" if found.kind == "fail" else f"{found.check}: {found.kind.replace('_', ' ')}"
    return f"{what} ({found.cause})" if found.cause else what


def gaps(runs: Counter[str], capture_hints: set[str]) -> list[Gap]:
    """The commonest first. The producers' own settings go with the first gap that they would close."""
    found = []
    hints = sorted(capture_hints)
    for code, number in sorted(runs.items(), key=lambda item: (-item[1], item[0])):
        remedy = REMEDIES.get(code, "")
        if code == "content_not_recorded" or (code == "tool_calls_not_recorded" and "content_not_recorded" not in runs):
            remedy = " ".join([remedy, *hints])
        found.append(Gap(code, number, remedy))
    return found


def reasons(graded: CaseResult | Trial) -> list[str]:
    """Errors, then failed checks. Skips count only where nothing else explains the status."""
    errors = [f"The run ended in an error: {graded.model_error}"] if graded.model_error is not None else []
    errors += explained(graded.results, "error")
    if not errors:  # Other tools may record an error on the case alone.
        errors = [error for error in (graded.judge_error, graded.evaluator_error) if error]
    found = errors + explained(graded.results, "fail")
    if found or standing(graded) == "passed":
        return found
    if graded.status == "passed":
        return [f"Not measured: {skip}" for skip in explained(graded.results, "skipped")]
    if isinstance(graded, CaseResult) and graded.status == "failed_quality" and graded.runs > 1:
        return [f"Passed {graded.pass_count} of {graded.runs} runs."]
    skips = dict.fromkeys(result.reason for result in graded.results if result.outcome == "skipped" and result.reason)
    return list(skips) or ["No check measured this case."]


def explained(results: list[EvalResult], outcome: str) -> list[str]:
    return [
        f"{result.name}: {result.reason or f'scored {result.score:g}'}"
        for result in results
        if result.outcome == outcome
    ]
