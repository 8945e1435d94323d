"""What the spans and events of an evaluation say, whichever way they travel."""

from collections import Counter
from contextlib import suppress
from typing import Any

from msgspec import Struct

from tracegrade.acceptance.decision import Decision
from tracegrade.model.results import CaseResult, EvalResult, Status, Trial
from tracegrade.model.runs import AgentRun
from tracegrade.model.times import parse_time, unix_ns

# On every span, not only the root: a batch may be imported without the others.
_OURS = {"tracegrade.ignore": True}
_CASE_STATUSES = {"passed": "pass", "failed_quality": "fail"}
_SUITE_STATUSES = {"accept": "success", "reject": "failure", "indeterminate": "aborted"}


class Disclosure(Struct, frozen=True):
    """Texts that stay at home unless the user asks."""

    reasons: bool = False
    content: bool = False


class TrialSignals(Struct):
    """One trial, as the attributes of its span and of each result's span and event."""

    status: Status
    common: dict[str, Any]
    """On all of those."""
    attributes: dict[str, Any]
    results: list[dict[str, Any]]
    graded_ids: tuple[bytes, bytes] | None
    time_ns: int | None


def trial_signals(trial: Trial | CaseResult, run: AgentRun | None, suite: str, disclosure: Disclosure) -> TrialSignals:
    """A case stands in for its trial in a report that has none."""
    status = trial.status
    common = {**_OURS, "test.suite.name": suite, "test.case.name": trial.case_id or "unnamed"}
    if run and run.response_id:
        common["gen_ai.response.id"] = run.response_id
    attributes: dict[str, Any] = {"tracegrade.status": status}
    if status in _CASE_STATUSES:
        attributes["test.case.result.status"] = _CASE_STATUSES[status]
    elif status != "skipped":
        attributes["error.type"] = status
    if isinstance(trial, Trial):
        attributes |= {"tracegrade.attempt": trial.attempt, "tracegrade.run_index": trial.run_index}
        texts, moment = (trial.defined.case.input, trial.output), (run and run.started_at) or trial.recorded_at
    else:
        texts, moment = (trial.case_input, trial.actual_output), ""
    if disclosure.content:
        attributes["tracegrade.input"], attributes["tracegrade.output"] = texts
    results = [_result_attributes(result, disclosure) for result in trial.results]
    return TrialSignals(status, common, attributes, results, _ids(run) if run else None, _nanoseconds(moment))


def suite_attributes(suite: str, statuses: Counter[Status], decision: Decision | None) -> dict[str, Any]:
    attributes = {**_OURS, "test.suite.name": suite, "tracegrade.trials": statuses.total()}
    if decision:
        return attributes | {"test.suite.run.status": _SUITE_STATUSES[decision], "tracegrade.decision": decision}
    if statuses["failed_quality"]:
        status = "failure"
    elif set(statuses) - {"passed", "skipped"}:
        status = "aborted"
    else:
        status = "success" if statuses["passed"] else "skipped"
    return attributes | {"test.suite.run.status": status}


def _result_attributes(result: EvalResult, disclosure: Disclosure) -> dict[str, Any]:
    outcome = result.outcome
    # By the outcome, the importer tells our own results from feedback when they come back.
    attributes: dict[str, Any] = {"gen_ai.evaluation.name": result.evaluator, "tracegrade.outcome": outcome}
    if outcome == "error":
        by_judge = result.metadata["error_kind"] == "judge_error"
        attributes["error.type"] = "judge_error" if by_judge else "evaluator_error"
    elif outcome != "skipped":
        attributes["gen_ai.evaluation.score.value"] = float(result.score)
        attributes["gen_ai.evaluation.score.label"] = outcome
    if disclosure.reasons and result.reason:
        attributes["gen_ai.evaluation.explanation"] = result.reason
    return attributes


def _ids(run: AgentRun) -> tuple[bytes, bytes] | None:
    with suppress(ValueError, OverflowError):
        trace_id, span_id = int(run.trace_id, 16), int(run.span_id, 16)
        if trace_id and span_id:
            return trace_id.to_bytes(16, "big"), span_id.to_bytes(8, "big")
    return None


def _nanoseconds(moment: str) -> int | None:
    with suppress(ValueError):
        if 0 < (nanoseconds := unix_ns(parse_time(moment))) < 2**63:
            return nanoseconds
    return None
