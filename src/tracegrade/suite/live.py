"""The state of a live run: the work that is left, and the trials so far. `scheduling` decides when work happens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tracegrade.evaluators import Evaluator, fingerprint
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, EvalResult, Trial
from tracegrade.pricing import PriceList, pricing_record
from tracegrade.report import EvalReport, case_result, snapshot
from tracegrade.report.trials import Snapshot
from tracegrade.suite.grading import Execution, Grader, describe
from tracegrade.suite.live_case import live_case
from tracegrade.suite.retry import require_count
from tracegrade.suite.targets import Outcome


@dataclass
class Job:
    """One run of one case. The target is called once for it, however often it is graded."""

    case: EvalCase
    defined: Snapshot
    run_index: int
    execution: Execution | None = None
    trials: list[Trial] = field(default_factory=list)
    """One for each attempt."""

    def settled(self) -> dict[int, EvalResult]:
        """By evaluator's position: the results that a retry keeps. What they cost is counted in the earlier trial."""
        return {
            index: msgspec.structs.replace(result, metadata=_without(result.metadata, "judge_cost"))
            for index, result in enumerate(self.trials[-1].results if self.trials else ())
            if result.metadata.get("error_kind") != "judge_error"
        }

    def record(self, execution: Execution, results: list[EvalResult]) -> None:
        execution.attempt = len(self.trials) + 1
        self.execution = execution
        self.trials.append(execution.record(results))


def _without(metadata: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if name != key}


class LiveRun:
    def __init__(
        self,
        fn: Callable[[str], Any],
        cases: Sequence[EvalCase],
        evaluators: Sequence[Evaluator],
        runs: int,
        prices: Mapping[str, Mapping[str, Any]] | None,
    ) -> None:
        require_count("runs", runs)
        if not cases:
            raise InputError("There is nothing to run. Add cases with add_cases.")
        self.grader = Grader(evaluators)
        self._replay = getattr(fn, "for_case", None)
        self._additions = {"evaluators": self.grader.fingerprints(), "target": fingerprint(fn)}
        self._prices = PriceList(prices)
        self._cases = [
            [Job(case, defined, run_index) for run_index in range(1, runs + 1)]
            for case, defined in zip(cases, map(snapshot, cases), strict=True)
        ]

    def jobs(self) -> list[Job]:
        return [job for jobs in self._cases for job in jobs]

    def retries(self) -> list[Job]:
        """Every run of each case that lacks a verdict, because an attempt in a report holds all of its case's runs."""
        return [job for jobs in self._cases if any(each.trials[-1].judge_error for each in jobs) for job in jobs]

    def known_execution(self, job: Job) -> Execution | None:
        """The execution to grade without calling the target: an earlier attempt's, or one that the target replays."""
        if job.execution or self._replay is None:
            return job.execution
        try:
            return Execution.of(job.case, self._replay(job.case), defined=job.defined, run_index=job.run_index)
        except InputError as error:
            return self.execution(job, Outcome(error=describe(error)))

    def execution(self, job: Job, outcome: Outcome) -> Execution:
        return Execution.of(
            live_case(job.case, outcome, self._prices),
            outcome.output,
            defined=job.defined,
            latency_ms=outcome.latency_ms,
            model_error=outcome.error,
            origin="execution",
            run_index=job.run_index,
        )

    def report(self, name: str, model_id: str, *, interrupted: bool) -> EvalReport:
        issues = ["The run was interrupted before it finished."] if interrupted else []
        additions = {**self._additions, "pricing": pricing_record(dict(self._prices.rates_used))}
        results = [self._result(jobs) for jobs in self._cases]
        return EvalReport(name, results, model_id, evidence_issues=issues, tracegrade=additions)

    def _result(self, jobs: list[Job]) -> CaseResult:
        """After an interruption, an unfinished run counts as skipped, and an unfinished retry is left out."""
        by_run = [list(job.trials) or [self._unfinished(job)] for job in jobs]
        return case_result([trial for attempt in zip(*by_run, strict=False) for trial in attempt])

    def _unfinished(self, job: Job) -> Trial:
        execution = Execution.not_run(live_case(job.case, Outcome(), self._prices), "The run was interrupted.")
        execution.defined, execution.origin, execution.run_index = job.defined, "execution", job.run_index
        return self.grader.grade(execution)
