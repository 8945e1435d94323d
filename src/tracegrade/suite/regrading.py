"""Applying other evaluators to saved trials, without traces or a target."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, tee

import msgspec

from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report import EvalReport, Header, ReportReader, case_result, snapshot
from tracegrade.suite.grading import Execution, Grader
from tracegrade.suite.suite import EvalSuite


def regrade(report: EvalReport | ReportReader, suite: EvalSuite) -> EvalReport:
    """A new report of the same executions, graded by the suite's evaluators."""
    grader = Grader(suite.evaluators)
    results = list(regrade_cases(report, grader))
    return EvalReport.of(regraded_header(report.header, grader, suite.name), results)


def regraded_header(header: Header, grader: Grader, name: str) -> Header:
    """What was wrong with the evidence stays wrong, so its issues are kept."""
    additions = {**header.tracegrade, "evaluators": grader.fingerprints()}
    return Header(name, header.model, list(header.evidence_issues), additions)


def regrade_cases(results: Iterable[CaseResult], grader: Grader) -> Iterator[CaseResult]:
    """Lazily and in order. Each case keeps its runs and attempts, and each trial names its `parent_trial`."""
    ahead, behind = tee(results)
    trials = grader.grade_all(execution for old in ahead for execution in _executions(old))
    for index, old in enumerate(behind):
        if not old.trials:
            raise InputError(f"cases[{index}] has no saved trials, so it cannot be regraded. Grade its source again.")
        new = case_result(list(islice(trials, len(old.trials))))
        # Keeping the old counts lets a policy still see that a trial is missing.
        yield msgspec.structs.replace(
            new,
            runs=max(old.runs, new.runs),
            retry_attempts=old.retry_attempts,
            evidence_error=old.evidence_error or new.evidence_error,
        )


def _executions(result: CaseResult) -> Iterator[Execution]:
    for trial in result.trials:
        case = trial.evaluation_case
        if trial.agent_trace is not None:
            case = replace(case, agent_trace=trial.agent_trace)
        execution = Execution.of(
            case,
            trial.output,
            defined=snapshot(trial.case),
            latency_ms=trial.latency_ms,
            model_error=trial.model_error,
            origin="regrade",
            attempt=trial.attempt,
            run_index=trial.run_index,
            extra={"parent_trial": trial.digest},
        )
        execution.gaps = trial.evidence_gaps
        yield execution
