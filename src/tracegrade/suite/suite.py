"""A named set of cases and evaluators."""

import sys
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from tracegrade.evaluators import Evaluator, EvaluatorLike, as_evaluator
from tracegrade.grading import Execution, Grader
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.tracer import AgentTracer
from tracegrade.pricing import PriceList
from tracegrade.report import EvalReport, ReportReader
from tracegrade.suite.live import JudgeRetry, LiveRun


class BelowThreshold(Exception, SystemExit):
    """A report missed `fail_threshold`. It can be caught as an Exception, and ends a script without a traceback."""

    def __init__(self, message: str, report: EvalReport, threshold: float) -> None:
        SystemExit.__init__(self, message)
        self.report, self.pass_rate, self.threshold = report, report.pass_rate, threshold


class EvalSuite:
    def __init__(self, name: str, model_id: str = "") -> None:
        self.name = name
        self.model_id = model_id
        self.cases: list[EvalCase] = []
        self.evaluators: list[Evaluator] = []

    def add_case(self, case: EvalCase) -> "EvalSuite":
        return self.add_cases([case])

    def add_cases(self, cases: Iterable[EvalCase]) -> "EvalSuite":
        given = [cases] if isinstance(cases, EvalCase) else list(cases)
        if not all(isinstance(case, EvalCase) for case in given):
            raise TypeError('add_cases takes EvalCase objects, as in [EvalCase("Total?", "42")].')
        self.cases += given
        return self

    def add_evaluator(self, evaluator: EvaluatorLike) -> "EvalSuite":
        return self.add_evaluators(evaluator)

    def add_evaluators(self, *evaluators: EvaluatorLike) -> "EvalSuite":
        for evaluator in map(as_evaluator, evaluators):
            if any(evaluator.name == other.name for other in self.evaluators):
                message = f"Two evaluators are named {evaluator.name}, so no policy can measure it. Use .named(...)."
                warnings.warn(message, stacklevel=2)
            self.evaluators.append(evaluator)
        return self

    def run_on_cases(
        self,
        pairs: Iterable[tuple[EvalCase, str]],
        verbose: bool = True,
        fail_threshold: float | None = None,
        *,
        latencies_ms: Iterable[float | None] | None = None,
    ) -> EvalReport:
        """Grade saved outputs. A latency that is neither given nor in the case's run record is unknown."""
        pairs = list(pairs)
        if pairs and isinstance(pairs[0], EvalCase):
            raise TypeError('run_on_cases takes pairs, as in [(case, case.metadata["_output"]) for case in cases].')
        latencies = [None] * len(pairs) if latencies_ms is None else list(latencies_ms)
        if len(latencies) != len(pairs):
            raise InputError(f"latencies_ms has {len(latencies)} entries for {len(pairs)} cases.")
        grader = Grader(self.evaluators)
        executions = (
            Execution.of(case, output, latency_ms=latency)
            for (case, output), latency in zip(pairs, latencies, strict=True)
        )
        results = list(grader.grade_recorded([execution] for execution in executions))
        report = EvalReport(self.name, results, self.model_id, tracegrade={"evaluators": grader.fingerprints})
        return _finished(report, (case for case, _ in pairs), verbose, fail_threshold)

    def run(
        self,
        fn: Callable[..., str],
        *,
        workers: int = 1,
        runs: int = 1,
        tracer: AgentTracer | None = None,
        judge_retry: JudgeRetry | None = None,
        timeout_s: float | None = None,
        prices: Mapping[str, Mapping[str, Any]] | None = None,
        verbose: bool = True,
        fail_threshold: float | None = None,
    ) -> EvalReport:
        """Call `fn` with each case's input, `runs` times, and grade what it returns. Ctrl-C keeps what finished."""
        from tracegrade.suite.scheduling import Schedule
        from tracegrade.suite.targets import Target

        target = Target(fn, tracer, timeout_s)
        live = LiveRun(fn, self.cases, Grader(self.evaluators), runs, PriceList(prices))
        interrupted = Schedule(live, target, workers, "workers", judge_retry, verbose).run()
        return _finished(
            live.report(self.name, self.model_id, interrupted=interrupted), self.cases, verbose, fail_threshold
        )

    async def run_async(
        self,
        fn: Callable[..., Awaitable[str] | str],
        *,
        concurrency: int | None = None,
        runs: int = 1,
        tracer: AgentTracer | None = None,
        judge_retry: JudgeRetry | None = None,
        timeout_s: float | None = None,
        prices: Mapping[str, Mapping[str, Any]] | None = None,
        verbose: bool = True,
        fail_threshold: float | None = None,
    ) -> EvalReport:
        """Like `run`, in tasks: 8 at a time by default, or one with a tracer that has shared state."""
        from tracegrade.suite.scheduling import Schedule
        from tracegrade.suite.targets import Target

        target = Target(fn, tracer, timeout_s)
        live = LiveRun(fn, self.cases, Grader(self.evaluators), runs, PriceList(prices))
        if concurrency is None:
            concurrency = 1 if target.shares_trace else 8
        interrupted = await Schedule(live, target, concurrency, "concurrency", judge_retry, verbose).run_async()
        return _finished(
            live.report(self.name, self.model_id, interrupted=interrupted), self.cases, verbose, fail_threshold
        )


def regrade(report: EvalReport | ReportReader, suite: EvalSuite) -> EvalReport:
    """A new report of the same executions, graded by the suite's evaluators."""
    grader = Grader(suite.evaluators)
    results = list(grader.regrade(report))
    return EvalReport.of(report.header.regraded(suite.name, grader.fingerprints), results)


def _finished(report: EvalReport, cases: Iterable[EvalCase], verbose: bool, threshold: float | None) -> EvalReport:
    """Cases from a partial import pass its issues on to the report."""
    report.evidence_issues += {issue: None for case in cases for issue in case.evidence_issues}
    if verbose:
        _print_totals(report)
    if threshold is None:
        return report
    standings = report.summary.standings
    measured = min(report.evaluated, standings["passed"] + standings["failed"])
    if report.evidence_issues or not 0 < measured == report.total:
        evaluated = f"{measured} of {report.total} cases passed every check or failed one."
        raise BelowThreshold(
            " ".join(["The pass rate is unknown:", evaluated, *report.evidence_issues]), report, threshold
        )
    if not report.pass_rate >= threshold:
        raise BelowThreshold(
            f"{report.passed} of {report.total} cases passed, under {threshold:.1%}.", report, threshold
        )
    return report


def _print_totals(report: EvalReport) -> None:
    summary = report.summary
    checks = map(
        "  {0.name}: {0.passed} passed, {0.failed} failed, {0.skipped} skipped, {0.errors} errored".format,
        summary.checks,
    )
    print(f"{report.suite_name}: {summary.headline}", *checks, sep="\n", file=sys.stderr)
