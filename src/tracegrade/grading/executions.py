"""What the engine takes and gives: an execution becomes a trial, and a case's trials become its result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from math import fsum, inf
from typing import Any

import msgspec
from msgspec import Struct

from tracegrade.importing.cases import traced_case
from tracegrade.model.cases import EvalCase, Snapshot, TracedCase, snapshot
from tracegrade.model.digest import holdable, left_out, writable
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, EvalResult, Origin, Trial
from tracegrade.model.runs import AgentRun


class Execution(Struct, kw_only=True):
    """One output of one case, ready to grade. Make one with `of_run` or `of`."""

    defined: Snapshot
    seen: Snapshot
    case: EvalCase
    """What our own evaluators get. They change nothing, so they share the typed run."""
    given: EvalCase | None = None
    """The user's own object, or else a copy that is made for the first of the user's evaluators."""
    output: str
    answered: bool
    model_error: str | None
    latency_ms: float | None
    gaps: list[str]
    origin: Origin = "import"
    attempt: int = 1
    run_index: int = 1
    extra: dict[str, Any] = {}
    ending: "Execution | None" = None
    """The turn at which its conversation is graded as a whole, if that is another."""
    verdicts: dict[int, Any] | None = None
    """On such a turn, by evaluator's position: the results that the other turns share."""

    @classmethod
    def of_run(
        cls, run: AgentRun, case: TracedCase | None = None, defined: Snapshot | None = None, run_index: int = 1
    ) -> "Execution":
        """An imported run, as a case of its own or else as the `case` that a golden one makes of it."""
        case = case or traced_case(run)
        seen = Snapshot(case)
        return cls(
            defined=defined or seen,
            seen=seen,
            case=case,
            output=run.output or "",
            answered=run.output is not None,
            model_error=run.error,
            latency_ms=_latency_of(run),
            gaps=run.gaps,
            run_index=run_index,
        )

    @classmethod
    def of(
        cls,
        case: EvalCase,
        output: str,
        *,
        defined: Snapshot | None = None,
        latency_ms: float | None = None,
        model_error: str | None = None,
        **position: Any,
    ) -> "Execution":
        """A user's case, with this execution's trace and run record; `defined` is the case before it ran.

        The latency and error default to the run record's. `position` sets origin, attempt, run_index and extra.
        """
        if not isinstance(output, str):
            raise InputError(f"An output must be text, not {type(output).__name__}.")
        if latency_ms is not None and not 0 <= latency_ms < inf:
            raise InputError(f"A latency must be a finite number of milliseconds, 0 or more, not {latency_ms}.")
        seen = snapshot(case)
        defined = defined or seen
        try:
            run = seen.run or case.run
        except msgspec.ValidationError as error:
            raise InputError(f'metadata["_run"] is not a run record: {error}.') from None
        if run and latency_ms in (None, run.latency_ms):
            latency_ms = _latency_of(run)
        elif latency_ms is not None:
            case = case.noting(latency_ms=(latency_ms := float(latency_ms)))
            seen = snapshot(case)
        return cls(
            defined=defined,
            seen=seen,
            case=case.with_run(run) if run else case,
            given=case,
            output=output,
            answered=bool(output) or run is None or run.output is not None,
            model_error=run.error if run and model_error is None else model_error,
            latency_ms=latency_ms,
            gaps=run.gaps if run else [],
            **position,
        )

    @classmethod
    def not_run(cls, case: EvalCase, reason: str, defined: Snapshot | None = None, **position: Any) -> "Execution":
        """Stands in for a case that has no execution, so that it stays in the report with every check skipped."""
        return cls.of(case.noting(not_run=reason), "", defined=defined or snapshot(case), **position)

    @classmethod
    def of_saved(cls, result: CaseResult) -> Iterator["Execution"]:
        """The executions of a saved case, to grade again. Each names its `parent_trial`."""
        for trial in result.trials:
            case = trial.evaluation_case
            if trial.agent_trace not in (None, case.agent_trace):
                case = replace(case, agent_trace=trial.agent_trace)
            execution = cls.of(
                case,
                trial.output,
                defined=None if case is trial.case else snapshot(trial.case),
                latency_ms=trial.latency_ms,
                model_error=trial.model_error,
                origin="regrade",
                attempt=trial.attempt,
                run_index=trial.run_index,
                extra={"parent_trial": trial.digest},
            )
            execution.gaps = trial.evidence_gaps
            yield execution

    def add_history(self, run: AgentRun) -> None:
        """Show evaluators `run`, which is this one with a longer history. What is stored stays as it was."""
        if (known := self.case.run) and known.history != run.history:
            self.case = self.case.with_run(run)
            self.case.conversation = run.conversation
            self.given = Snapshot(self.case).copy()

    def public_case(self) -> EvalCase:
        self.given = self.given or self.seen.copy()
        return self.given

    def record(self, results: Iterable[EvalResult]) -> Trial:
        lost: list[str] = []
        entries = [_storable(result, lost) for result in results]
        trial = Trial(
            defined=self.defined,
            seen=self.seen,
            output=writable(self.output),
            results=entries,
            attempt=self.attempt,
            run_index=self.run_index,
            origin=self.origin,
            recorded_at=datetime.now(timezone.utc).isoformat(),
            latency_ms=self.latency_ms,
            agent_trace=self.seen.case.agent_trace,
            evidence_gaps=self.gaps,
            evidence_error=self.defined.evidence_error or self.seen.evidence_error or left_out(lost),
            model_error=self.model_error and writable(self.model_error),
            extra=self.extra,
        )
        for error in reversed([entry for entry in entries if entry.metadata and entry.outcome == "error"]):
            kind = "judge_error" if error.metadata["error_kind"] == "judge_error" else "evaluator_error"
            setattr(trial, kind, f"{error.evaluator}: {error.reason}")
        return trial


def _latency_of(run: AgentRun) -> float | None:
    return run.latency_ms if (run.latency_ms or 0) >= 0 else None  # Clocks can disagree.


def _storable(result: EvalResult, lost: list[str]) -> EvalResult:
    metadata = holdable(result.metadata, f"{result.evaluator}'s metadata", lost) if result.metadata else {}
    name, reason = writable(result.evaluator), writable(result.reason)
    entry = EvalResult(name, float(result.score), bool(result.passed), reason, metadata)
    if metadata and not entry.measured:
        entry.score, entry.passed = 0.0, False
    return entry


def case_result(trials: Sequence[Trial]) -> CaseResult:
    """The result of one case from all its trials, ordered by attempt and then by run. The last attempt decides."""
    last = trials[-1]
    result = CaseResult(
        case_input=last.defined.case.input,
        actual_output=last.output,
        results=last.results,
        case_id=last.case_id,
        case_digest=last.case_digest if last.record else None,
        agent_trace=last.agent_trace,
        tags=last.defined.case.tags,
        latency_ms=last.latency_ms,
        model_error=last.model_error,
        judge_error=last.judge_error,
        evaluator_error=last.evaluator_error,
        evidence_error=last.evidence_error,
        retry_attempts=last.attempt - 1,
        trials=list(trials),
    )
    if len(trials) > 1:
        result.evidence_error = _first_error(trials, "evidence_error")
        retried = {trial.attempt: trial.judge_error for trial in trials if trial.judge_error}
        result.retry_errors = [error for attempt, error in retried.items() if attempt < last.attempt]
        if len(runs := result.final_trials) > 1:
            _combine_runs(result, runs)
    result.skipped = result.status == "skipped"
    return result


def _combine_runs(result: CaseResult, runs: list[Trial]) -> None:
    statuses = [run.status for run in runs]
    result.runs, result.pass_count = len(runs), statuses.count("passed")
    result.all_scores = [run.score for run in runs if run.status in ("passed", "failed_quality")]
    # A run that nothing measured must not make the case a failure.
    result.skipped = "skipped" in statuses and set(statuses) <= {"passed", "skipped"}
    for kind in ("model_error", "judge_error", "evaluator_error"):
        setattr(result, kind, _first_error(runs, kind))
    latencies = [run.latency_ms for run in runs if run.latency_ms is not None]
    result.latency_ms = fsum(latencies) / len(runs) if len(latencies) == len(runs) else None
    by_name: dict[str, list[EvalResult]] = {}
    for entry in (entry for run in runs for entry in run.results):
        by_name.setdefault(entry.evaluator, []).append(entry)
    result.results = [_combine_entries(entries) for entries in by_name.values()]


def _first_error(trials: Sequence[Trial], kind: str) -> str | None:
    return next((error for trial in trials if (error := getattr(trial, kind)) is not None), None)


def _combine_entries(entries: list[EvalResult]) -> EvalResult:
    """One check over several runs: a failure if any failed, else unmeasured if any was."""
    failed = [entry for entry in entries if entry.outcome == "fail"]
    scores = [entry.score for entry in entries if entry.measured]
    if not failed and len(scores) < len(entries):
        return next(entry for entry in entries if not entry.measured)
    reason = f"Passed {len(scores) - len(failed)} of {len(entries)} runs. {failed[0].reason if failed else ''}"
    return EvalResult(entries[0].evaluator, fsum(scores) / len(scores), not failed, reason.strip())
