"""Running evaluators on executions: what is skipped, what counts as an error, and what runs at the same time."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice, tee
from threading import Semaphore
from time import monotonic
from typing import Any, TypeAlias

from msgspec import structs

from tracegrade.evaluators import Evaluator, EvaluatorLike, JudgeUnavailable, as_evaluator, fingerprint
from tracegrade.evaluators.dependencies import redact
from tracegrade.evaluators.evidence import NO_ANSWER
from tracegrade.grading.conversations import link_conversations
from tracegrade.grading.executions import Execution, case_result
from tracegrade.grading.timing import OutOfTime, TimeLimits, in_thread
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, EvalResult, Trial

_RUN_FAILED = "The run failed."
_EXECUTIONS_AT_ONCE = 64
"""A check that goes through several in a row stays in the processor's cache. Users' checks get one at a time."""

_Started: TypeAlias = EvalResult | Callable[[], EvalResult]
"""A result, or the way to wait for it."""
_Begun: TypeAlias = tuple[Execution, list[_Started]]


class Grader:
    """A list of evaluators at work. It can be pickled whenever they can."""

    def __init__(self, evaluators: Iterable[EvaluatorLike], limits: TimeLimits | None = None) -> None:
        self.evaluators = [as_evaluator(evaluator) for evaluator in evaluators]
        if not self.evaluators:
            raise InputError("There is nothing to grade with. Add an evaluator.")
        self.fingerprints: dict[str, Any] = {evaluator.name: fingerprint(evaluator) for evaluator in self.evaluators}
        """For the report's `tracegrade.evaluators`, taken before grading can change an evaluator's state."""
        self.reads_conversations = any(each.needs_history or each.whole_conversation for each in self.evaluators)
        self._limits = limits
        self._prepared = False

    def prepare(self) -> None:
        """Only a wrong setting stops the suite: `evaluate` never depends on the warm-up."""
        for evaluator in () if self._prepared else self.evaluators:
            try:
                evaluator.prepare()
            except InputError:
                raise
            except Exception as error:
                warnings.warn(f"{evaluator.name} could not prepare: {describe(error)}", stacklevel=2)
        self._prepared = True

    def grade(self, execution: Execution, settled: Mapping[int, EvalResult] | None = None) -> Trial:
        """In this thread. `settled` holds, by evaluator's position, results that need not be asked for again."""
        [begun] = self._begin([execution], self._evaluate, settled)
        return _finish(*begun)

    async def grade_async(self, execution: Execution, settled: Mapping[int, EvalResult]) -> Trial:
        results = []
        for position, evaluator in enumerate(self.evaluators):
            if not (result := settled.get(position) or _skip(evaluator, execution)):
                try:
                    result = _checked(await evaluator.aevaluate(_case_for(evaluator, execution), execution.output))
                except (Exception, SystemExit) as error:
                    result = _error_result(evaluator, error)
            results.append(_unless_failed(result, evaluator, execution))
        return execution.record(results)

    def grade_all(self, executions: Iterable[Execution]) -> Iterator[Trial]:
        """Lazily and in order. Remote evaluators work ahead, in threads."""
        self.prepare()
        threads = sum(getattr(evaluator, "max_concurrency", 8) for evaluator in self.evaluators if evaluator.remote)
        start = partial(self._start, Semaphore(threads)) if threads else self._evaluate
        are_quick = all(evaluator.built_in and not evaluator.remote for evaluator in self.evaluators)
        coming, waiting = iter(executions), deque[_Begun]()
        while some := list(islice(coming, _EXECUTIONS_AT_ONCE if are_quick else 1)):
            waiting += self._begin(some, start)
            while len(waiting) > 8 * threads:
                yield _finish(*waiting.popleft())
        while waiting:
            yield _finish(*waiting.popleft())

    def grade_cases(self, cases: Iterable[list[Execution]]) -> Iterator[CaseResult]:
        """Each list holds the executions of one case, ordered by attempt and then by run."""
        ahead, behind = tee(cases)
        trials = self.grade_all(execution for executions in ahead for execution in executions)
        return (case_result(list(islice(trials, len(executions)))) for executions in behind)

    def grade_recorded(self, cases: Iterable[list[Execution]]) -> Iterator[CaseResult]:
        """As `grade_cases`, for runs that were not brought together by conversation. That holds them all in memory."""
        if self.reads_conversations:
            cases = list(cases)
            link_conversations([each for executions in cases for each in executions if each.attempt == 1])
        return self.grade_cases(cases)

    def regrade(self, saved: Iterable[CaseResult]) -> Iterator[CaseResult]:
        """Each case keeps its runs and attempts."""
        ahead, behind = tee(saved)
        results = self.grade_recorded(list(Execution.of_saved(old)) for old in ahead)
        for index, old in enumerate(behind):
            if not old.trials:
                raise InputError(
                    f"cases[{index}] has no saved trials, so it cannot be regraded. Grade its source again."
                )
            new = next(results)
            # Keeping the old counts lets a policy still see that a trial is missing.
            new.runs, new.retry_attempts = max(old.runs, new.runs), old.retry_attempts
            new.evidence_error = old.evidence_error or new.evidence_error
            yield new

    def _begin(
        self,
        executions: list[Execution],
        start: Callable[[Evaluator, Execution], _Started],
        settled: Mapping[int, EvalResult] | None = None,
    ) -> list[_Begun]:
        begun: list[_Begun] = [(execution, []) for execution in executions]
        try:
            for position, evaluator in enumerate(self.evaluators):
                for execution, started in begun:
                    if settled and position in settled:
                        started.append(settled[position])
                    elif (
                        evaluator.whole_conversation and (ending := execution.ending or execution).verdicts is not None
                    ):
                        if position not in ending.verdicts:
                            ending.verdicts[position] = start(evaluator, ending)
                        verdict = ending.verdicts[position]
                        started.append(verdict if ending is execution else partial(_shared, verdict))
                    else:
                        started.append(start(evaluator, execution))
        finally:
            TimeLimits.rest()
        return begun

    def _start(self, slots: Semaphore, evaluator: Evaluator, execution: Execution) -> _Started:
        if not evaluator.remote:
            return self._evaluate(evaluator, execution)
        limit_s = self._limits.seconds_for(evaluator) if self._limits else None
        slots.acquire(timeout=limit_s)  # a call that is stuck never gives its slot back
        future, began = in_thread(partial(self._evaluate, evaluator, execution)), monotonic()
        future.add_done_callback(lambda _: slots.release())

        def result() -> EvalResult:
            from concurrent.futures import wait

            if limit_s and not wait([future], max(0, began + limit_s - monotonic())).done:
                return _error_result(evaluator, OutOfTime(limit_s))
            return future.result()

        return result

    def _evaluate(self, evaluator: Evaluator, execution: Execution) -> EvalResult:
        """Never raises for the evaluator's sake: a crash or an outage becomes an error result."""
        if skipped := _skip(evaluator, execution):
            return skipped
        case, output = _case_for(evaluator, execution), execution.output
        try:
            limits = self._limits
            result = _checked(limits.evaluate(evaluator, case, output) if limits else evaluator.evaluate(case, output))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            result = _error_result(evaluator, error)
        return _unless_failed(result, evaluator, execution)


def _finish(execution: Execution, started: list[_Started]) -> Trial:
    return execution.record([each() if callable(each) else each for each in started])


def _shared(verdict: _Started) -> EvalResult:
    return paid_for(verdict() if callable(verdict) else verdict)


def paid_for(result: EvalResult) -> EvalResult:
    """The result for use in a further trial. What it cost is counted in the first."""
    return structs.replace(result, metadata={key: it for key, it in result.metadata.items() if key != "judge_cost"})


def _case_for(evaluator: Evaluator, execution: Execution) -> Any:
    return execution.case if evaluator.built_in else execution.public_case()


def _skip(evaluator: Evaluator, execution: Execution) -> EvalResult | None:
    if reason := execution.case.not_run:
        return evaluator._skipped(str(reason))
    if execution.model_error is not None and (evaluator.needs_output or evaluator.remote):
        return evaluator._skipped(_RUN_FAILED)
    return evaluator._skipped(NO_ANSWER) if evaluator.needs_output and not execution.answered else None


def _unless_failed(result: EvalResult, evaluator: Evaluator, execution: Execution) -> EvalResult:
    """A failed run passes nothing, but a forbidden call that it made still counts against it."""
    return evaluator._skipped(_RUN_FAILED) if execution.model_error is not None and result.outcome != "fail" else result


def _checked(result: object) -> EvalResult:
    if not isinstance(result, EvalResult):
        raise TypeError(f"evaluate returned {type(result).__name__}, not an EvalResult.")
    if not 0 <= result.score <= 1:
        raise ValueError(f"A score must be between 0 and 1, not {result.score}.")
    texts = isinstance(result.evaluator, str) and isinstance(result.reason, str)
    if not (texts and result.passed in (True, False) and isinstance(result.metadata, dict)):
        raise TypeError("An EvalResult needs a name and a reason as text, passed as a bool and metadata as a dict.")
    return result


def _error_result(evaluator: Evaluator, error: BaseException) -> EvalResult:
    if isinstance(error, JudgeUnavailable):
        metadata = {**getattr(error, "metadata", {}), "error_kind": "judge_error"}
        return EvalResult(evaluator.name, 0.0, False, redact(str(error)) or "The judge is unavailable.", metadata)
    return EvalResult(evaluator.name, 0.0, False, describe(error), {"error_kind": "evaluator_error"})


def describe(error: BaseException) -> str:
    """For a report, so without any key that the message quotes."""
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))
