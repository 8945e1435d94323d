"""The state of a live run: the work that is left, and the trials so far. `scheduling` decides when work happens."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from tracegrade.evaluators import fingerprint
from tracegrade.grading import Execution, Grader, case_result, describe
from tracegrade.grading.engine import paid_for
from tracegrade.model.cases import EvalCase, Snapshot, snapshot
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, EvalResult, Trial
from tracegrade.pricing import PriceList, pricing_record
from tracegrade.report import EvalReport
from tracegrade.suite.observations import Observation, undelivered


@dataclass
class PlannedRun:
    """One run of one case. The target is called once for it, however often it is graded."""

    case: EvalCase
    defined: Snapshot
    run_index: int
    execution: Execution | None = None
    trials: list[Trial] = field(default_factory=list)
    """One for each attempt."""

    def next_attempt(self, execution: Execution) -> tuple[Execution, dict[int, EvalResult]]:
        """The execution, and by evaluator's position the results that a retry keeps."""
        self.execution, execution.attempt = execution, len(self.trials) + 1
        earlier = enumerate(self.trials[-1].results if self.trials else ())
        return execution, {at: paid_for(it) for at, it in earlier if it.metadata.get("error_kind") != "judge_error"}


def require_count(name: str, value: int) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")


@dataclass(frozen=True)
class JudgeRetry:
    """Retries judges that gave no verdict. `max_attempts` counts the first; waits are in seconds."""

    max_attempts: int = 3
    base_backoff: float = 1.0
    factor: float = 2.0
    jitter: float = 0.1
    max_backoff: float = 60.0

    def __post_init__(self) -> None:
        require_count("max_attempts", self.max_attempts)
        for name, low, high in (
            ("base_backoff", 0, inf),
            ("factor", 1, inf),
            ("jitter", 0, 1),
            ("max_backoff", 0, inf),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} must be between {low} and {high}, not {value}.")

    def waits(self) -> Iterator[float]:
        """The wait before each attempt after the first."""
        wait = self.base_backoff
        for _ in range(self.max_attempts - 1):
            wait = min(wait, self.max_backoff)
            yield min(wait * random.uniform(1 - self.jitter, 1 + self.jitter), self.max_backoff)
            wait *= self.factor


class LiveRun:
    def __init__(
        self,
        fn: Callable[..., Any],
        cases: Sequence[EvalCase],
        grader: Grader,
        runs: int,
        prices: PriceList,
    ) -> None:
        require_count("runs", runs)
        if not cases:
            raise InputError("There is nothing to run. Add cases with add_cases.")
        self.grader = grader
        self._fn = fn
        self._additions = {"evaluators": self.grader.fingerprints, "target": fingerprint(fn)}
        self._prices = prices
        self._cases = [
            [PlannedRun(case, defined, run_index) for run_index in range(1, runs + 1)]
            for case, defined in zip(cases, map(snapshot, cases), strict=True)
        ]

    def planned(self) -> list[PlannedRun]:
        return [run for runs in self._cases for run in runs]

    def retries(self) -> list[PlannedRun]:
        """Every run of each case that lacks a verdict, because an attempt in a report holds all of its case's runs."""
        return [run for runs in self._cases if any(each.trials[-1].judge_error for each in runs) for run in runs]

    def known_execution(self, run: PlannedRun) -> Execution | None:
        """What to grade without calling the target: an earlier attempt's, a replayed one, or one that cannot be run."""
        if run.execution:
            return run.execution
        if replay := getattr(self._fn, "for_case", None):
            try:
                return Execution.of(run.case, replay(run.case), defined=run.defined, run_index=run.run_index)
            except InputError as error:
                return self.execution(run, Observation(error=describe(error)))
        reason = undelivered(run.case, self._fn)
        return self.execution(run, Observation(not_run=reason)) if reason else None

    def execution(self, run: PlannedRun, observed: Observation) -> Execution:
        return observed.execution(run.case, self._prices, defined=run.defined, run_index=run.run_index)

    def report(self, name: str, model_id: str, *, interrupted: bool) -> EvalReport:
        issues = ["The run was interrupted before it finished."] if interrupted else []
        additions = {**self._additions, "pricing": pricing_record(dict(self._prices.rates_used))}
        results = [self._result(runs) for runs in self._cases]
        return EvalReport(name, results, model_id, evidence_issues=issues, tracegrade=additions)

    def _result(self, runs: list[PlannedRun]) -> CaseResult:
        """After an interruption, an unfinished run counts as skipped, and an unfinished retry is left out."""
        unfinished = Observation(not_run="The run was interrupted.")
        by_run = [list(run.trials) or [self.grader.grade(self.execution(run, unfinished))] for run in runs]
        return case_result([trial for attempt in zip(*by_run, strict=False) for trial in attempt])
