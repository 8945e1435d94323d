"""Recording trials, with their digests, and gathering them into a case's result."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import datetime, timezone
from hashlib import sha256
from math import fsum
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tracegrade.model.cases import EvalCase
from tracegrade.model.digest import canonical, encode_sorted, json_copy
from tracegrade.model.results import CaseResult, EvalResult, Origin, Trial

TRIAL_SCHEMA = "multivon.trial/v1"

_decode_case = msgspec.json.Decoder(EvalCase).decode


class Snapshot(Struct, frozen=True):
    """A copy of a case that later changes cannot reach, with its identity and its stored form."""

    case: EvalCase
    digest: str
    stored: bytes
    stored_trace: bytes
    evidence_error: str | None

    @property
    def case_id(self) -> str:
        return self.case.case_id or f"sha256:{self.digest}"


def snapshot(case: EvalCase) -> Snapshot:
    """Take it before the case runs. Values that JSON cannot hold are left out, and named in `evidence_error`."""
    copy, error = None, None
    with suppress(TypeError, ValueError, RecursionError, OverflowError):
        stored = canonical(case)
        copy = _decode_case(stored)
    if copy is None or copy != case:
        copy, error = _salvage(case)
        stored = canonical(copy)
    trace = canonical(copy.agent_trace)
    # The digest leaves out the second of the sorted keys. Cutting it is quicker than encoding again.
    start = len(b'{"agent_trace":') + len(trace)
    end = start + len(b',"case_id":') + len(encode_sorted(copy.case_id))
    return Snapshot(copy, sha256(stored[:start] + stored[end:]).hexdigest(), stored, trace, error)


def _salvage(case: EvalCase) -> tuple[EvalCase, str | None]:
    kept: dict[str, Any] = {"input": _writable(str(case.input))}
    lost: list[str] = []
    for name in (field.name for field in fields(EvalCase)):
        value = getattr(case, name)
        try:
            if name == "metadata":
                value = _holdable(value, "metadata", lost)
            elif name == "agent_trace" and value is not None:
                value = [asdict(step) for step in value]
            kept[name] = getattr(msgspec.convert({"input": "", name: json_copy(value)}, EvalCase), name)
        except (AttributeError, TypeError, ValueError):
            lost.append(name)
    return EvalCase(**kept), _left_out(lost)


def _holdable(metadata: Mapping[str, Any], place: str, lost: list[str]) -> dict[str, Any]:
    kept = {}
    for key, value in metadata.items():
        try:
            kept.update(json_copy({key: value}))
        except ValueError:
            lost.append(f"{place}[{key!r}]")
    return kept


def _left_out(lost: list[str]) -> str | None:
    return _writable(f"Left out, because a report cannot hold the value: {', '.join(lost)}.") if lost else None


def _writable(text: str) -> str:
    """Half of a surrogate pair, as a cut stream leaves it, has no UTF-8 form."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def record_trial(
    case: Snapshot,
    evaluation_case: Snapshot,
    output: str,
    results: Iterable[EvalResult],
    *,
    origin: Origin,
    model_error: str | None = None,
    latency_ms: float | None = None,
    attempt: int = 1,
    run_index: int = 1,
    evidence_gaps: Sequence[str] = (),
    extra: Mapping[str, Any] | None = None,
) -> Trial:
    """Seal one graded execution. `extra` holds further keys for the stored trial, as JSON data."""
    lost: list[str] = []
    entries = [_storable(result, lost) for result in results]
    errors = [entry for entry in entries if entry.outcome == "error"]
    trial = Trial(
        case_id=case.case_id,
        case_digest=case.digest,
        case=case.case,
        evaluation_case=evaluation_case.case,
        output=_writable(output),
        results=entries,
        attempt=attempt,
        run_index=run_index,
        origin=origin,
        recorded_at=datetime.now(timezone.utc).isoformat(),
        latency_ms=latency_ms,
        agent_trace=evaluation_case.case.agent_trace,
        evidence_gaps=list(evidence_gaps),
        evidence_error=case.evidence_error or evaluation_case.evidence_error or _left_out(lost),
        model_error=model_error and _writable(model_error),
    )
    for error in reversed(errors):
        kind = "judge_error" if error.metadata["error_kind"] == "judge_error" else "evaluator_error"
        setattr(trial, kind, f"{error.evaluator}: {error.reason}")
    body = encode_sorted(_stored(trial, case, evaluation_case, extra or {}))
    trial.digest = sha256(body).hexdigest()
    trial.record = with_digest(body, trial.digest)
    return trial


def with_digest(body: bytes, digest: str) -> bytes:
    return b'%b,"digest":"%b"}' % (body[:-1], digest.encode())


def _storable(result: EvalResult, lost: list[str]) -> EvalResult:
    metadata = _holdable(result.metadata, f"{result.evaluator}'s metadata", lost)
    entry = EvalResult(result.evaluator, float(result.score), bool(result.passed), _writable(result.reason), metadata)
    if metadata and not entry.measured:
        entry.score, entry.passed = 0.0, False
    return entry


def _stored(trial: Trial, case: Snapshot, evaluation_case: Snapshot, extra: Mapping[str, Any]) -> dict[str, Any]:
    stored = {key: Raw(canonical(value)) for key, value in extra.items()}
    return stored | {
        "agent_trace": Raw(evaluation_case.stored_trace),
        "attempt": trial.attempt,
        "case": Raw(case.stored),
        "case_digest": trial.case_digest,
        "case_id": trial.case_id,
        "evaluation_case": Raw(evaluation_case.stored),
        "evaluator_error": trial.evaluator_error,
        "evaluators": Raw(canonical(trial.results)),
        "evidence_gaps": trial.evidence_gaps,
        "judge_error": trial.judge_error,
        "latency_ms": Raw(canonical(trial.latency_ms)),
        "model_error": trial.model_error,
        "origin": trial.origin,
        "output": trial.output,
        "recorded_at": trial.recorded_at,
        "run_index": trial.run_index,
        "schema": TRIAL_SCHEMA,
        "status": trial.status,
    }


def case_result(trials: Sequence[Trial]) -> CaseResult:
    """The result of one case from all its trials, ordered by attempt and then by run. The last attempt decides."""
    last = trials[-1]
    result = CaseResult(
        case_input=last.case.input,
        actual_output=last.output,
        results=last.results,
        case_id=last.case_id,
        case_digest=last.case_digest,
        agent_trace=last.agent_trace,
        tags=last.case.tags,
        latency_ms=last.latency_ms,
        model_error=last.model_error,
        judge_error=last.judge_error,
        evaluator_error=last.evaluator_error,
        evidence_error=last.evidence_error,
        retry_attempts=last.attempt - 1,
        trials=list(trials),
    )
    if len(trials) > 1:
        result.evidence_error = _first_error(trials, "evidence_error")
        retried = {trial.attempt: trial.judge_error for trial in trials if trial.judge_error}
        result.retry_errors = [error for attempt, error in retried.items() if attempt < last.attempt]
        if len(runs := result.final_trials) > 1:
            _combine_runs(result, runs)
    result.skipped = result.status == "skipped"
    return result


def _combine_runs(result: CaseResult, runs: list[Trial]) -> None:
    statuses = [run.status for run in runs]
    result.runs, result.pass_count = len(runs), statuses.count("passed")
    result.all_scores = [run.score for run in runs if run.status in ("passed", "failed_quality")]
    # A run that nothing measured must not make the case a failure.
    result.skipped = "skipped" in statuses and set(statuses) <= {"passed", "skipped"}
    for kind in ("model_error", "judge_error", "evaluator_error"):
        setattr(result, kind, _first_error(runs, kind))
    latencies = [run.latency_ms for run in runs if run.latency_ms is not None]
    result.latency_ms = fsum(latencies) / len(runs) if len(latencies) == len(runs) else None
    by_name: dict[str, list[EvalResult]] = {}
    for entry in (entry for run in runs for entry in run.results):
        by_name.setdefault(entry.evaluator, []).append(entry)
    result.results = [_combine_entries(entries) for entries in by_name.values()]


def _first_error(trials: Sequence[Trial], kind: str) -> str | None:
    return next((error for trial in trials if (error := getattr(trial, kind)) is not None), None)


def _combine_entries(entries: list[EvalResult]) -> EvalResult:
    """One check over several runs: a failure if any failed, else unmeasured if any was."""
    failed = [entry for entry in entries if entry.outcome == "fail"]
    scores = [entry.score for entry in entries if entry.measured]
    if not failed and len(scores) < len(entries):
        return next(entry for entry in entries if not entry.measured)
    reason = f"Passed {len(scores) - len(failed)} of {len(entries)} runs. {failed[0].reason if failed else ''}"
    return EvalResult(entries[0].evaluator, fsum(scores) / len(scores), not failed, reason.strip())
