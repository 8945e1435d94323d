"""Why a case or a trial did not pass, in words."""

from collections.abc import Sequence

from tracegrade.model.results import CaseResult, EvalResult, Status, Trial

STATES: dict[Status, str] = {
    "failed_quality": "failed",
    "model_error": "error",
    "judge_error": "error",
    "evaluator_error": "error",
    "timeout": "error",
    "skipped": "unmeasured",
    "passed": "passed",
}


def executions(result: CaseResult) -> Sequence[Trial | CaseResult]:
    """The runs of the last attempt. In an old report, which has no trials, the case stands for its run."""
    return result.final_trials or [result]


def reasons(graded: CaseResult | Trial) -> list[str]:
    """Errors, then failed checks. Skips count only where nothing else explains the status."""
    errors = [f"The run ended in an error: {graded.model_error}"] if graded.model_error is not None else []
    errors += explained(graded.results, "error")
    if not errors:  # Other tools may record an error on the case alone.
        errors = [error for error in (graded.judge_error, graded.evaluator_error) if error]
    found = errors + explained(graded.results, "fail")
    if found or graded.status == "passed":
        return found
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
