"""Supplying the engine with the runs of a store's claims. It only reads, so it can be killed at any moment."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from sqlite3 import Connection, OperationalError
from time import monotonic
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from tracegrade.batch.assembling import AT_ONCE
from tracegrade.evaluators import Evaluator, with_detectors
from tracegrade.grading import Execution, Grader, describe
from tracegrade.grading.conversations import completed_history
from tracegrade.grading.golden import Golden
from tracegrade.grading.timing import TimeLimits
from tracegrade.importing import ImportSettings, Trace
from tracegrade.importing.failures import Routes
from tracegrade.model.annotations import on_its_scale
from tracegrade.model.results import EvalResult, Trial
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.model.spans import KIND_CONSUMER, KIND_SERVER
from tracegrade.pricing import PriceList
from tracegrade.report.summary import standing
from tracegrade.sources.store import STORE_FILE, open_for_reading, transaction
from tracegrade.store.backlog import Claim, Settlement
from tracegrade.store.inbox import stored_records
from tracegrade.store.joins import has_strays, known_routes
from tracegrade.store.scales import wide_scales
from tracegrade.store.stored_runs import StoredRun, import_digest, runs_of_traces
from tracegrade.store.turns import EarlierTurns
from tracegrade.store.writer import rows_of

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

_TURN_S = 5
"""Claims that slow checks have not come to by then are given back, so that results keep appearing."""
_NO_CASES = Golden([])


@dataclass(frozen=True)
class Rules:
    """The part of a config file that grading needs."""

    name: str
    evaluators: list[Evaluator]
    prices: PriceList
    importing: ImportSettings
    golden: Golden | None
    time_limits: TimeLimits = field(default_factory=TimeLimits)


class Checking(Struct):
    """A run on its way through the detectors and the checks."""

    stored: StoredRun
    earlier: StoredRun | None
    for_checks: Execution
    for_detectors: Execution


class _Settling(Struct):
    """A claim on its way to being settled."""

    claim: Claim
    settlement: Settlement
    runs: list[tuple[AgentRun, StoredRun | None]] = []
    """Each with what was stored of it before."""
    graded: list[StoredRun] = []
    checking: list[Checking] = []
    """Those of `graded` whose results are still to be filled in."""


@dataclass
class ClaimGrading:
    """Checks run first. Judges wait on the network, so their claims come apart, and complete the stored results."""

    folder: Path
    rules: Rules
    judge_sample: float = 1
    judges_again: bool = False
    """Whether the judges' results are dropped even where the run has not changed."""
    selecting: tuple[Selection, int] | None = None
    """A selection, and the last trace to which it does not apply, having been in the store before."""

    def settle(self, claims: list[Claim]) -> list[tuple[Claim, Settlement]]:
        """The claims are all for checks or all for judges. Some may be left unsettled."""
        with open_for_reading(self.folder / STORE_FILE) as db:
            if claims and claims[0].kind == "judging":
                return self._judge(db, claims)
            self.prepare(remote=False)
            batch = [_Settling(claim, Settlement()) for claim in claims]
            with transaction(db, "DEFERRED"):
                _step(partial(self._import, db, known_routes(db), wide_scales(db)), batch)
            replaced = {trace for each in batch if each.runs for trace in each.claim.traces}
            turns = EarlierTurns(db, (run for each in batch for run, _ in each.runs), replaced)
            _step(partial(self._detect, turns), batch)
            end = monotonic() + _TURN_S
            for done, each in enumerate(batch, 1):
                _step(self._check_runs, [each])
                if monotonic() > end:
                    del batch[done:]
                    break
            _step(_make_rows, batch)
            return [(each.claim, each.settlement) for each in batch]

    def prepare(self, remote: bool) -> None:
        """Raises InputError for a wrong setting of the judges, or else of the checks."""
        for grader in filter(None, [self._judges] if remote else [self._checks, self._detectors]):
            grader.prepare()

    def observe(self, stored: StoredRun, earlier: StoredRun | None, trial: Trial, fresh: list[EvalResult]) -> None:
        """For a subclass: called with each run before it is packed. `fresh` are the results that were just made."""

    def share_among(self, processes: "BaseContext") -> None:
        for evaluator in self.rules.evaluators:
            evaluator.share_among(processes)

    def _import(self, db: Connection, routes: Routes, scales: set[str], some: list[_Settling]) -> None:
        records = [list(stored_records(db, trace)) for each in some for trace in each.claim.traces]
        read, placed = iter(Trace.read_all(records, self.rules.importing)), []
        for each in some:
            trace = Trace.join(islice(read, len(each.claim.traces)))
            if self.selecting and min(each.claim.traces) > self.selecting[1]:
                trace.settings = replace(trace.settings, selection=self.selecting[0])
            if alone := _placed(db, routes, trace, each):
                placed.append((each, alone))
        for (each, trace), runs in zip(placed, Trace.runs_of_each([trace for _, trace in placed]), strict=True):
            self._note_runs(each, trace, runs, scales)
            each.runs = _paired(db, each.claim, runs)

    def _note_runs(self, each: _Settling, trace: Trace, runs: list[AgentRun], scales: set[str]) -> None:
        claim, settlement = each.claim, each.settlement
        for run in runs:
            self.rules.prices.price_run(run)
            run.annotations = [on_its_scale(annotation, scales) for annotation in run.annotations]
        has_ended = all(run.all_calls_seen for run in runs) and (claim.kind == "group" or _has_top(trace))
        settlement.runs = []
        settlement.may_change = bool(runs) and (claim.is_growing or (claim.may_go_on and not has_ended))
        if len(runs) == len(trace.scopes) and (self.rules.golden or _NO_CASES).keep_unmatched:
            settlement.imported_with = self._import_digest

    def _detect(self, turns: EarlierTurns, some: list[_Settling]) -> None:
        for each in some:
            each.graded, each.checking = [], []
            for run, earlier in each.runs:
                if known := self.already_graded(run):
                    each.graded.append(known)
                elif checking := self._begin(run, earlier, each.settlement.may_change, turns):
                    each.graded.append(checking.stored)
                    each.checking.append(checking)
        if self._detectors:
            begun = [checking for each in some for checking in each.checking]
            for checking, trial in zip(begun, self._detectors.grade_all(it.for_detectors for it in begun), strict=True):
                checking.stored.detections = trial.results

    def already_graded(self, run: AgentRun) -> StoredRun | None:
        """For a subclass: what to store of a run in place of grading it."""
        return None

    def _begin(
        self, run: AgentRun, earlier: StoredRun | None, may_change: bool, turns: EarlierTurns
    ) -> Checking | None:
        golden = self.rules.golden or _NO_CASES
        match = golden.match(run) if golden.cases else None
        if match is None and not golden.keep_unmatched:
            return None
        before = turns.before(run)
        stored = StoredRun(run=run, results=[], standing="partly_checked", graded_at="", earlier_runs=len(before))
        stored.golden_case, stored.may_change = None if match is None else golden.cases[match], may_change
        if earlier:
            stored.id, stored.counted = earlier.id, earlier.counted
        in_conversation = _with_history(run, before)
        execution = stored.execution(in_conversation if self._needs_history else run)
        seen = execution if execution.case.run is in_conversation else Execution.of_run(in_conversation)
        return Checking(stored, earlier, execution, seen)

    def _check_runs(self, some: list[_Settling]) -> None:
        for each in some:
            for checking in each.checking:
                self.check(checking)

    def check(self, checking: Checking) -> None:
        stored, earlier, execution = checking.stored, checking.earlier, checking.for_checks
        fresh = self._checks.grade(execution).results if self._checks else []
        verdicts = self._verdicts(stored, earlier, has_checks=bool(fresh))
        stored.awaits_judges = verdicts is None
        self._conclude(stored, earlier, execution, fresh + (verdicts or []), fresh)

    def _verdicts(self, stored: StoredRun, earlier: StoredRun | None, *, has_checks: bool) -> list[EvalResult] | None:
        """The judges' results as far as they are known without asking. None if they are to be asked."""
        if not self._judges:
            return []
        judges, run = self._judges.evaluators, stored.run
        if earlier and not (self.judges_again or earlier.awaits_judges):
            is_same = structs.replace(earlier.run, annotations=run.annotations) == run
            kept = [result for result in earlier.results for judge in judges if result.evaluator == judge.name]
            if kept and is_same and (earlier.earlier_runs == stored.earlier_runs or not self._needs_history):
                return kept
        if self.judge_sample and Selection(sample=self.judge_sample).samples(run.trace_id):
            return None
        if has_checks and self.judge_sample:
            return []
        return [judge._skipped("Not in the judges' sample.") for judge in judges]

    def _judge(self, db: Connection, claims: list[Claim]) -> list[tuple[Claim, Settlement]]:
        with transaction(db, "DEFERRED"):
            found = [runs_of_traces(db, claim.traces) for claim in claims]
            waiting, turns = [stored for runs in found for stored in runs if stored.awaits_judges], EarlierTurns(db)
            executions = [
                stored.execution(_with_history(stored.run, turns.before(stored.run)) if self._needs_history else None)
                for stored in waiting
            ]
        # The config may have lost its judges since these runs were stored.
        trials = self._judges.grade_all(executions) if self._judges else (each.record([]) for each in executions)
        for stored, execution, judged in zip(waiting, executions, trials, strict=True):
            earlier, stored.awaits_judges = structs.replace(stored), False
            self._conclude(stored, earlier, execution, stored.results + judged.results, judged.results)
        return [(claim, Settlement(list(map(rows_of, runs)))) for claim, runs in zip(claims, found, strict=True)]

    def _conclude(
        self,
        stored: StoredRun,
        earlier: StoredRun | None,
        execution: Execution,
        results: list[EvalResult],
        fresh: list[EvalResult],
    ) -> None:
        trial = execution.record(sorted(results, key=lambda result: self._order.get(result.evaluator, 0)))
        stored.results, stored.graded_at, stored.standing = trial.results, trial.recorded_at, standing(trial)
        if stored.standing == "passed" and (stored.awaits_judges or stored.may_change):
            stored.standing = "partly_checked"
        self.observe(stored, earlier, trial, fresh)

    def _grader(self, evaluators: list[Evaluator]) -> Grader | None:
        return Grader(evaluators, self.rules.time_limits) if evaluators else None

    @cached_property
    def _checks(self) -> Grader | None:
        return self._grader([evaluator for evaluator in self.rules.evaluators if not evaluator.remote])

    @cached_property
    def _judges(self) -> Grader | None:
        return self._grader([evaluator for evaluator in self.rules.evaluators if evaluator.remote])

    @cached_property
    def _detectors(self) -> Grader | None:
        return self._grader(with_detectors(self.rules.evaluators)[len(self.rules.evaluators) :])

    @cached_property
    def _needs_history(self) -> bool:
        """As in `grade`, the config's evaluators see earlier runs only if one of them asks to."""
        return any(each.needs_history or each.whole_conversation for each in self.rules.evaluators)

    @cached_property
    def _order(self) -> dict[str, int]:
        return {evaluator.name: position for position, evaluator in enumerate(self.rules.evaluators)}

    @cached_property
    def _import_digest(self) -> int:
        return import_digest(self.rules.importing)


def _step(step: Callable[[list[_Settling]], None], batch: list[_Settling], size: int = AT_ONCE) -> None:
    """Several claims at a time. When that fails each is tried alone, so that an odd trace costs only itself."""
    sound = [each for each in batch if not each.settlement.failure]
    for start in range(0, len(sound), size):
        try:
            step(some := sound[start : start + size])
        except (OperationalError, OSError):
            raise
        except Exception as error:
            if len(some) > 1:
                _step(step, some, 1)
            else:
                settlement, some[0].runs = some[0].settlement, []
                settlement.runs, settlement.imported_with, settlement.failure = None, None, describe(error)


def _placed(db: Connection, routes: Routes, trace: Trace, each: _Settling) -> Trace | None:
    """None when it waits for others."""
    if each.claim.kind != "trace":
        return trace
    trace, fragment = _alone(trace, routes, each.settlement), each.settlement.fragment
    return None if fragment and (fragment.until_ns is None or has_strays(db, *each.claim.traces)) else trace


def _paired(db: Connection, claim: Claim, runs: list[AgentRun]) -> list[tuple[AgentRun, StoredRun | None]]:
    """A late root changes a run's span, so those that are left pair up in order."""
    earlier = runs_of_traces(db, claim.traces) if runs else ()
    by_span = {(stored.run.trace_id, stored.run.span_id): stored for stored in earlier}
    same = [(run, by_span.pop((run.trace_id, run.span_id), None)) for run in runs]
    others = iter(by_span.values())
    return [(run, match or next(others, None)) for run, match in same]


def _make_rows(some: list[_Settling]) -> None:
    for each in some:
        if each.settlement.runs is not None:
            each.settlement.runs = list(map(rows_of, each.graded))


def _alone(trace: Trace, routes: Routes, settlement: Settlement) -> Trace:
    """The trace as it reads before any other is joined to it. What others need to know goes into the settlement."""
    fragment, known = trace.fragment(), len(routes.with_runs) + len(routes.without_runs)
    if not (fragment and (fragment.is_tool or fragment.repeats)):
        trace.note_routes(routes)
    if len(routes.with_runs) + len(routes.without_runs) > known:
        settlement.routes = routes
    if trace.scopes:
        settlement.fragment = fragment or trace.host(_EveryTool())[0]
    elif failed := trace.failed_routes():
        settlement.failed_request = failed, (reading := routes.judge(failed))
        if reading != "no run":
            return trace.as_failed_request(guessed=reading == "guess")
    return trace


class _EveryTool(frozenset[str]):
    """Which tools start traces of their own may show only after their run was graded."""

    def __contains__(self, name: object) -> bool:
        return True

    def __bool__(self) -> bool:
        return True


def _has_top(trace: Trace) -> bool:
    """Whether a span has ended that holds a whole request, though its caller exports elsewhere."""
    is_served = any(root.op.span.kind in (KIND_SERVER, KIND_CONSUMER) for root in trace.tree.roots)
    return is_served or all(scope.roots[0].op.kind == "agent" for scope in trace.scopes)


def _with_history(run: AgentRun, before: list[AgentRun]) -> AgentRun:
    return structs.replace(run, history=completed_history(run, before)) if before else run
