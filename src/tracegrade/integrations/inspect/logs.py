"""An Inspect log as a report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from math import isnan
from pathlib import Path
from typing import Any

import msgspec
from inspect_ai.event import Event
from inspect_ai.log import EvalLog, EvalRetryError, EvalSample, read_eval_log, resolve_sample_attachments
from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, Score

from tracegrade.evaluators.dependencies import redact
from tracegrade.grading import case_result
from tracegrade.integrations.inspect.observing import observation_of
from tracegrade.integrations.inspect.samples import case_of
from tracegrade.integrations.inspect.scoring import DEPENDENCIES_KEY, NOTE_KEY
from tracegrade.model.cases import Snapshot, snapshot
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, EvalResult, Trial
from tracegrade.pricing import PriceList, pricing_record
from tracegrade.report import EvalReport

_GRADES = {CORRECT: 1.0, PARTIAL: 0.5, INCORRECT: 0.0, NOANSWER: 0.0}


def from_inspect_log(log: EvalLog | str | os.PathLike[str]) -> EvalReport:
    """A case per sample. Its epochs are the runs of the last attempt, and what was retried is in earlier ones."""
    log = log if isinstance(log, EvalLog) else _read(Path(log))
    samples = [resolve_sample_attachments(sample) for sample in log.samples or ()]
    epochs: dict[int | str, list[EvalSample]] = {}
    for sample in sorted(samples, key=lambda sample: sample.epoch):
        epochs.setdefault(sample.id, []).append(sample)
    prices = PriceList()
    results = [_case_result(group, prices) for group in epochs.values()]
    scorers = (scorer for scorer in log.eval.scorers or () if NOTE_KEY in (scorer.metadata or {}))
    additions = {
        "evaluators": {scorer.name: (scorer.metadata or {})[NOTE_KEY] for scorer in scorers},
        "inspect": {"eval_id": log.eval.eval_id, "dependencies": (log.eval.metadata or {}).get(DEPENDENCIES_KEY)},
        "pricing": pricing_record(prices.rates_used),
    }
    issues = list(_evidence_issues(log, samples))
    return EvalReport(log.eval.task, results, log.eval.model, evidence_issues=issues, tracegrade=additions)


def _read(path: Path) -> EvalLog:
    try:
        return read_eval_log(path.absolute())
    except Exception as error:
        raise InputError(f"Cannot read {path} as an Inspect log ({type(error).__name__}).") from error


def _evidence_issues(log: EvalLog, samples: list[EvalSample]) -> Iterator[str]:
    if log.status != "success":
        yield f"The Inspect log's status is {log.status}, not success."
    if log.invalidated or any(sample.invalidation for sample in samples):
        yield "Samples in the Inspect log were marked as invalid."
    planned = len(log.eval.dataset.sample_ids or ()) * (log.eval.config.epochs or 1)
    if len(samples) < planned:
        yield f"The Inspect log holds {len(samples)} of its {planned} planned samples."
    declared = {digest(sample.store.get(DEPENDENCIES_KEY)) for sample in samples if sample.error is None}
    if declared - {digest((log.eval.metadata or {}).get(DEPENDENCIES_KEY))}:
        yield "Samples were retried under other dependencies than the task first declared. Run it afresh."
    notes = ((name, _note(score)) for sample in samples for name, score in (sample.scores or {}).items())
    versions = {(name, note["fingerprint"]) for name, note in notes if note}
    if len(versions) > len(dict(versions)):
        yield "An evaluator changed between the samples of the Inspect log. Run the task afresh."


def _case_result(epochs: list[EvalSample], prices: PriceList) -> CaseResult:
    first = epochs[0]
    # Solvers may change a sample's metadata, and the definition is what it began with.
    began = next(
        (event.sample.metadata or {} for event in first.events if event.event == "sample_init"), first.metadata
    )
    defined = snapshot(case_of(first.id, first.input, first.target, began))
    retries = ([(sample, retry) for retry in sample.error_retries or ()] for sample in epochs)
    attempts = [*zip_longest(*retries), [(sample, None) for sample in epochs]]
    return case_result(
        [
            _trial(defined, sample, retry, prices, attempt=attempt, run_index=index)
            for attempt, runs in enumerate(attempts, 1)
            for index, (sample, retry) in enumerate(filter(None, runs), 1)
        ]
    )


def _trial(
    defined: Snapshot, sample: EvalSample, retry: EvalRetryError | None, prices: PriceList, **position: Any
) -> Trial:
    failure, events = (retry, retry.events or []) if retry else (sample.error, sample.events)
    output, messages = ("", None) if retry else (sample.output.completion, sample.messages)
    scores = _scores_in(events) if retry else sample.scores or {}
    results = [_result(name, score) for name, score in scores.items()]
    error = redact(failure.message) if failure else None
    if error is not None and (scoring_error := _scoring_error(events, error)):
        results, error = [*results, scoring_error], None
    observed = observation_of(output, messages, events, error)
    extra = {"inspect": {"sample_id": sample.id, "epoch": sample.epoch}}
    return observed.execution(defined.case, prices, defined=defined, origin="inspect", extra=extra, **position).record(
        results or [EvalResult("inspect", 0.0, False, "The sample was not scored.", {"skipped": True})]
    )


def _scores_in(events: Sequence[Event]) -> Mapping[str, Score]:
    return {e.scorer: e.score for e in events if e.event == "score" and e.scorer and not e.intermediate}


def _scoring_error(events: Sequence[Event], message: str) -> EvalResult | None:
    """The failure as a result, when it was a scorer's and not the agent's."""
    for event in reversed(events):
        if event.event == "info" and event.source == NOTE_KEY and isinstance(event.data, dict):
            return msgspec.convert(event.data["result"], EvalResult)
        if event.event == "score" and not event.intermediate:
            break
        if event.event == "span_begin" and event.type == "scorer":
            return EvalResult(event.name, 0.0, False, message, {"error_kind": "evaluator_error"})
    return None


def _note(score: Score) -> dict[str, Any] | None:
    return None if score.history else (score.metadata or {}).get(NOTE_KEY)


def _result(name: str, score: Score) -> EvalResult:
    """Our own result, unless the score was edited since. Any other passes only with full marks."""
    if note := _note(score):
        return msgspec.convert(note["result"] | {"name": name}, EvalResult)
    value = _GRADES.get(score.value) if isinstance(score.value, str) else score.value
    if isinstance(value, int | float) and 0 <= value <= 1:
        return EvalResult(name, float(value), value == 1, score.explanation or "")
    unscored = isinstance(value, float) and isnan(value)
    reason = score.explanation or "Unscored." if unscored else "The score is neither a grade nor a number from 0 to 1."
    return EvalResult(name, 0.0, False, reason, {"skipped": True})
