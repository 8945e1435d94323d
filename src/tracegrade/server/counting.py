"""What live grading adds to the metrics and forwards. It runs in the workers, and takes effect once it is stored."""

import faulthandler
from dataclasses import dataclass
from math import inf
from time import monotonic

from msgspec import Struct, structs

from tracegrade.batch.claims import Checking, ClaimGrading
from tracegrade.evaluators import with_detectors
from tracegrade.model.annotations import Annotation, as_given
from tracegrade.model.results import EvalResult, Trial
from tracegrade.model.runs import AgentRun
from tracegrade.store.backlog import Claim, Settlement
from tracegrade.store.stored_runs import Counted, StoredRun
from tracegrade.telemetry.evaluation.metrics import Measurements
from tracegrade.telemetry.evaluation.signals import Disclosure, TrialSignals, trial_signals

_SLACK_S = 10


class Takings(Struct):
    """What a worker made of some claims."""

    settled: list[tuple[Claim, Settlement]]
    measurements: Measurements
    signals: list[TrialSignals] = []
    regraded: int = 0


@dataclass
class LiveGrading(ClaimGrading):
    disclosure: Disclosure | None = None
    """None when results are not forwarded."""

    def take(self, claims: list[Claim]) -> Takings:
        self._takings, self._watched_at = Takings([], Measurements(self.rules.importing.tags)), -inf
        try:
            self._takings.settled = self.settle(claims)
        finally:
            faulthandler.cancel_dump_traceback_later()
        return self._takings

    def check(self, checking: Checking) -> None:
        """No time limit can stop a check that is stuck in native code, so then the process ends."""
        if monotonic() > self._watched_at + 1:
            local = (each for each in with_detectors(self.rules.evaluators) if not each.remote)
            limit_s = sum(self.rules.time_limits.seconds_for(each) or 0 for each in local)
            faulthandler.dump_traceback_later(limit_s + _SLACK_S, exit=True)
            self._watched_at = monotonic()
        super().check(checking)

    def observe(self, stored: StoredRun, earlier: StoredRun | None, trial: Trial, fresh: list[EvalResult]) -> None:
        measurements, run, was = self._takings.measurements, stored.run, stored.counted
        measurements.add_judge_costs(run, fresh)
        if earlier and not was:  # history, of which only new feedback is live
            measurements.add_feedback(run, _new(run.annotations, earlier.run.annotations))
            return
        if earlier is None:
            measurements.add_calls(run)
            measurements.add_profile(run, trial.latency_ms)
        elif structs.replace(earlier.run, annotations=run.annotations) != run:
            self._takings.regraded += 1
            measurements.add_late_calls(run, earlier.run)
            _add_late_profile(measurements, run, earlier.run, trial.latency_ms)
        was = was or Counted(structs.replace(run, annotations=[]), None, [], [])
        measurements.add_feedback(run, _new(run.annotations, was.run.annotations))
        # Until something is counted, a late root may still bring the run's labels.
        labelled = structs.replace(was.run, annotations=run.annotations) if was.status or was.results else run
        status, results, detections = was.status, was.results, was.detections
        if not (stored.may_change and trial.status in ("passed", "skipped")):
            measurements.add_results(labelled, trial.results, results)
            measurements.add_detections(labelled, [*trial.results, *stored.detections], [*results, *detections])
            results, detections = _updated(results, trial.results), _updated(detections, stored.detections)
            if not stored.awaits_judges:
                measurements.add_status(labelled, trial.status, status)
                if self.disclosure and status is None:
                    self._takings.signals.append(trial_signals(trial, run, self.rules.name, self.disclosure))
                status = trial.status
        stored.counted = Counted.of(labelled, status, results, detections)


def _new(annotations: list[Annotation], counted: list[Annotation]) -> list[Annotation]:
    known = set(map(as_given, counted))
    return [annotation for annotation in annotations if as_given(annotation) not in known]


def _updated(counted: list[EvalResult], results: list[EvalResult]) -> list[EvalResult]:
    """A judge's earlier result stays counted while the judge is asked again."""
    return list({result.evaluator: result for result in (*counted, *results)}.values()) if counted else results


def _add_late_profile(measurements: Measurements, run: AgentRun, earlier: AgentRun, latency_ms: float | None) -> None:
    """What was unknown when the run was first counted."""
    cost_usd = run.cost_usd if earlier.cost_usd is None else None
    news = structs.replace(run, cost_usd=cost_usd, gaps=[gap for gap in run.gaps if gap not in earlier.gaps])
    measurements.add_profile(news, latency_ms if earlier.latency_ms is None else None)
