"""Grading executions into trials. Saved outputs, live runs and regrading all come through here."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from typing import Any

import msgspec
from msgspec import Struct

from tracegrade.evaluators import Evaluator, EvaluatorLike, JudgeUnavailable, as_evaluator, fingerprint
from tracegrade.evaluators.dependencies import redact
from tracegrade.evaluators.evidence import LATENCY_KEY, NO_ANSWER
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import NOT_RUN_KEY, CaseResult, EvalResult, Origin, Trial
from tracegrade.report.trials import Snapshot, case_result, record_trial, snapshot

_RUN_FAILED = "The run failed."


class Execution(Struct, kw_only=True):
    """One output of one case, ready to grade. Make one with `Execution.of`."""

    defined: Snapshot
    seen: Snapshot
    case: EvalCase
    """What the evaluators get: the original of `seen`."""
    output: str
    answered: bool
    model_error: str | None
    latency_ms: float | None
    gaps: list[str]
    origin: Origin = "import"
    attempt: int = 1
    run_index: int = 1
    extra: dict[str, Any] | None = None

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
        """`case` holds this execution's trace and run record; `defined` is the case before it ran, if that differs.

        The latency and error default to the run record's. `position` sets origin, attempt, run_index and extra.
        """
        if not isinstance(output, str):
            raise InputError(f"An output must be text, not {type(output).__name__}.")
        if latency_ms is not None and not 0 <= latency_ms < inf:
            raise InputError(f"A latency must be a finite number of milliseconds, 0 or more, not {latency_ms}.")
        try:
            run = case.run
        except msgspec.ValidationError as error:
            raise InputError(f'metadata["_run"] is not a run record: {error}.') from None
        seen = snapshot(case)
        defined = defined or seen
        if run and latency_ms in (None, run.latency_ms):
            latency_ms = run.latency_ms if (run.latency_ms or 0) >= 0 else None  # Clocks can disagree.
        elif latency_ms is not None:
            latency_ms = float(latency_ms)
            case = replace(case, metadata={**case.metadata, LATENCY_KEY: latency_ms})
            seen = snapshot(case)
        return cls(
            defined=defined,
            seen=seen,
            case=case,
            output=output,
            answered=bool(output) or run is None or run.output is not None,
            model_error=run.error if run and model_error is None else model_error,
            latency_ms=latency_ms,
            gaps=run.gaps if run else [],
            **position,
        )

    @classmethod
    def not_run(cls, case: EvalCase, reason: str) -> "Execution":
        """Stands in for a case that has no execution, so that it stays in the report with every check skipped."""
        marked = replace(case, metadata={**case.metadata, NOT_RUN_KEY: reason})
        return cls.of(marked, "", defined=snapshot(case))

    def record(self, results: Iterable[EvalResult]) -> Trial:
        return record_trial(
            self.defined,
            self.seen,
            self.output,
            results,
            origin=self.origin,
            model_error=self.model_error,
            latency_ms=self.latency_ms,
            attempt=self.attempt,
            run_index=self.run_index,
            evidence_gaps=self.gaps,
            extra=self.extra,
        )


class Grader:
    """A list of evaluators at work. It can be pickled whenever they can."""

    def __init__(self, evaluators: Iterable[EvaluatorLike]) -> None:
        self.evaluators = [as_evaluator(evaluator) for evaluator in evaluators]
        if not self.evaluators:
            raise InputError("There is nothing to grade with. Add an evaluator.")

    def fingerprints(self) -> dict[str, Any]:
        """What goes under the report's `tracegrade.evaluators`."""
        return {evaluator.name: fingerprint(evaluator) for evaluator in self.evaluators}

    def prepare(self) -> None:
        """Only a wrong setting stops the suite: `evaluate` never depends on the warm-up."""
        for evaluator in self.evaluators:
            try:
                evaluator.prepare()
            except InputError:
                raise
            except Exception as error:
                warnings.warn(f"{evaluator.name} could not prepare: {describe(error)}", stacklevel=2)

    def grade(self, execution: Execution) -> Trial:
        """Run every evaluator in this thread."""
        return execution.record([run_evaluator(evaluator, execution) for evaluator in self.evaluators])

    def grade_all(self, executions: Iterable[Execution]) -> Iterator[Trial]:
        """Prepare, then grade lazily and in order. Remote evaluators work ahead in threads."""
        self.prepare()
        if any(evaluator.remote for evaluator in self.evaluators):
            return self._grade_concurrently(executions)
        return map(self.grade, executions)

    def grade_cases(self, cases: Iterable[EvalCase]) -> Iterator[CaseResult]:
        """Grade imported cases, which carry their output in `metadata["_output"]`."""
        trials = self.grade_all(Execution.of(case, case.metadata["_output"]) for case in cases)
        return (case_result([trial]) for trial in trials)

    def _grade_concurrently(self, executions: Iterable[Execution]) -> Iterator[Trial]:
        from concurrent.futures import Future, ThreadPoolExecutor

        threads = sum(getattr(evaluator, "max_concurrency", 8) for evaluator in self.evaluators if evaluator.remote)
        pool = ThreadPoolExecutor(threads, thread_name_prefix="tracegrade-judge")
        waiting: deque[tuple[Execution, list[EvalResult | Future[EvalResult]]]] = deque()

        def start(evaluator: Evaluator, execution: Execution) -> EvalResult | Future[EvalResult]:
            if evaluator.remote:
                return pool.submit(run_evaluator, evaluator, execution)
            return run_evaluator(evaluator, execution)

        def finish_oldest() -> Trial:
            execution, results = waiting.popleft()
            return execution.record([result.result() if isinstance(result, Future) else result for result in results])

        try:
            for execution in executions:
                waiting.append((execution, [start(evaluator, execution) for evaluator in self.evaluators]))
                if len(waiting) > 8 * threads:
                    yield finish_oldest()
            while waiting:
                yield finish_oldest()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def run_evaluator(evaluator: Evaluator, execution: Execution) -> EvalResult:
    """Never raises for the evaluator's sake: a crash or an outage becomes an error result."""
    if reason := reason_to_skip(evaluator, execution):
        return evaluator._skipped(reason)
    try:
        result = checked_result(evaluator.evaluate(execution.case, execution.output))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        result = error_result(evaluator, error)
    # A failed run passes nothing, but a forbidden call that it made still counts against it.
    if execution.model_error is not None and result.outcome != "fail":
        return evaluator._skipped(_RUN_FAILED)
    return result


def reason_to_skip(evaluator: Evaluator, execution: Execution) -> str | None:
    if NOT_RUN_KEY in execution.case.metadata:
        return str(execution.case.metadata[NOT_RUN_KEY])
    if execution.model_error is not None and (evaluator.needs_output or evaluator.remote):
        return _RUN_FAILED
    return NO_ANSWER if evaluator.needs_output and not execution.answered else None


def checked_result(result: object) -> EvalResult:
    if not isinstance(result, EvalResult):
        raise TypeError(f"evaluate returned {type(result).__name__}, not an EvalResult.")
    if not 0 <= result.score <= 1:
        raise ValueError(f"A score must be between 0 and 1, not {result.score}.")
    texts = isinstance(result.evaluator, str) and isinstance(result.reason, str)
    if not (texts and result.passed in (True, False) and isinstance(result.metadata, dict)):
        raise TypeError("An EvalResult needs a name and a reason as text, passed as a bool and metadata as a dict.")
    return result


def error_result(evaluator: Evaluator, error: BaseException) -> EvalResult:
    if isinstance(error, JudgeUnavailable):
        metadata = {**getattr(error, "metadata", {}), "error_kind": "judge_error"}
        return EvalResult(evaluator.name, 0.0, False, redact(str(error)) or "The judge is unavailable.", metadata)
    return EvalResult(evaluator.name, 0.0, False, describe(error), {"error_kind": "evaluator_error"})


def describe(error: BaseException) -> str:
    """For a report, so without any key that the message quotes."""
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))
