"""What a worker process does with a batch of jobs. It touches no store, so it can be killed at any moment."""

from collections.abc import Iterator

from msgspec import Struct, field

from tracegrade.grading import Execution, Grader
from tracegrade.grading.golden import Golden
from tracegrade.importing import Trace
from tracegrade.model.cases import snapshot
from tracegrade.model.results import EvalResult, Trial
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.server.settings import Rules, ServerSettings
from tracegrade.server.store.backlog import Graded, Job
from tracegrade.server.store.results import StoredResult
from tracegrade.sources.store import unpack_records
from tracegrade.telemetry.evaluation.metrics import Tally
from tracegrade.telemetry.evaluation.signals import Disclosure, Verdict, verdict_of


class Batch(Struct):
    """The outcome of each job, and what is to be counted and forwarded once those are stored."""

    outcomes: list[Graded] = []
    tally: Tally = field(default_factory=Tally)
    verdicts: list[Verdict] = []
    regraded: int = 0


class _Earlier(Struct):
    row: StoredResult
    trial: Trial


class _Stage:
    def __init__(self, rules: Rules, settings: ServerSettings, *, remote: bool) -> None:
        self._rules, self._settings = rules, settings
        self._evaluators = [evaluator for evaluator in rules.evaluators if evaluator.remote == remote]
        self._grader = Grader(self._evaluators) if self._evaluators else None
        if self._grader:
            self._grader.prepare()

    def _conclude(self, run: AgentRun | None, trial: Trial, batch: Batch) -> None:
        batch.tally.add_status(run, trial.status)
        if self._settings.emit_otlp:
            disclosure = Disclosure(reasons=self._settings.emit_reasons)
            batch.verdicts.append(verdict_of(trial, run, self._rules.name, disclosure))


class Checks(_Stage):
    """From records to runs, graded by the evaluators that wait for nobody."""

    def __init__(self, rules: Rules, settings: ServerSettings) -> None:
        super().__init__(rules, settings, remote=False)
        has_judges = len(self._evaluators) < len(rules.evaluators)
        self._golden = rules.golden or Golden([])
        self._for_judges = Selection(sample=settings.judge_sample) if has_judges else None

    def __call__(self, jobs: list[Job]) -> Batch:
        batch = Batch()
        batch.outcomes = [self._grade(job, batch) for job in jobs]
        return batch

    def _grade(self, job: Job, batch: Batch) -> Graded:
        traces = [[record for chunk in chunks for record in unpack_records(chunk)] for chunks in job.chunks]
        if len(traces) > 1:
            trace = Trace.join(traces, self._rules.importing)
        else:
            trace = Trace.read(traces[0], self._rules.importing)
        if job.kind == "trace" and (piece := trace.piece()):
            return Graded(piece=piece)
        results = [self._grade_run(run, earlier, batch) for run, earlier in _paired(trace.runs(), job.earlier)]
        return Graded([result for result in results if result])

    def _grade_run(self, run: AgentRun, earlier: _Earlier | None, batch: Batch) -> StoredResult | None:
        self._rules.prices.price_run(run)
        if (execution := self._golden.execution(run)) is None:
            return None
        if earlier and snapshot(earlier.trial.evaluation_case).digest == execution.seen.digest:
            return earlier.row
        trial = self._grader.grade(execution) if self._grader else execution.record([])
        if earlier and (earlier_run := earlier.trial.run):
            batch.regraded += 1
            batch.tally.add_late_calls(run, earlier_run)
        else:
            batch.tally.add_calls(run)
            batch.tally.add_profile(run, trial.latency_ms)
            batch.tally.add_results(run, trial.results)
        batch.tally.add_judge_costs(run, trial.results)
        counted = bool(earlier and earlier.row.counted)
        if self._for_judges and self._for_judges.samples(run.trace_id):
            return StoredResult.of(trial, awaits_judges=True, counted=counted)
        if not trial.results:  # with no result at all, the run would count as failed
            trial = execution.record(judge._skipped("Not in the judges' sample.") for judge in self._rules.evaluators)
        if not counted:
            self._conclude(run, trial, batch)
        return StoredResult.of(trial, awaits_judges=False, counted=True)


class Judges(_Stage):
    """Completes stored results with the evaluators that wait on the network."""

    def __init__(self, rules: Rules, settings: ServerSettings) -> None:
        super().__init__(rules, settings, remote=True)
        self._order = {evaluator.name: position for position, evaluator in enumerate(rules.evaluators)}

    def __call__(self, jobs: list[Job]) -> Batch:
        trials = [row.load().trials[0] for job in jobs for row in job.earlier if row.awaits_judges]
        executions = [Execution.of(each.evaluation_case, each.output, defined=snapshot(each.case)) for each in trials]
        verdicts: list[list[EvalResult]] = [[] for _ in trials]
        if self._grader:  # the config may have lost its judges since these runs were stored
            verdicts = [judged.results for judged in self._grader.grade_all(executions)]
        batch, judged = Batch(), zip(trials, executions, verdicts, strict=True)
        for job in jobs:
            rows = [self._complete(row, *next(judged), batch) if row.awaits_judges else row for row in job.earlier]
            batch.outcomes.append(Graded(rows))
        return batch

    def _complete(
        self, row: StoredResult, checked: Trial, execution: Execution, verdicts: list[EvalResult], batch: Batch
    ) -> StoredResult:
        results = sorted(checked.results + verdicts, key=lambda result: self._order.get(result.evaluator, 0))
        trial, run = execution.record(results), checked.run
        batch.tally.add_judge_costs(run, verdicts)
        if not row.counted:
            batch.tally.add_results(run, verdicts)
            self._conclude(run, trial, batch)
        return StoredResult.of(trial, awaits_judges=False, counted=True)


def _paired(runs: list[AgentRun], rows: list[StoredResult]) -> Iterator[tuple[AgentRun, _Earlier | None]]:
    """Each run with its earlier result. A late root changes a run's span, so those that are left pair up in order."""
    earlier = [_Earlier(row, row.load().trials[0]) for row in rows]
    by_span = {run.span_id: each for each in earlier if (run := each.trial.run)}
    same = [by_span.pop(run.span_id, None) for run in runs]
    others = iter(by_span.values())
    return ((run, match or next(others, None)) for run, match in zip(runs, same, strict=True))
