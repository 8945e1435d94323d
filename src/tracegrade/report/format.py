"""The parts of a `multivon.report/v2` file, to and from JSON. Errors give the place, never the user's text."""

from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from tracegrade.model.digest import canonical, json_copy
from tracegrade.model.errors import InputError
from tracegrade.model.results import STATUSES, CaseResult, Score, Status, Trial
from tracegrade.report.trials import TRIAL_SCHEMA, with_digest

REPORT_SCHEMA = "multivon.report/v2"
LEGACY_SCHEMA = "multivon.report/v1"

T = TypeVar("T")


class Header(Struct):
    """All of a report but its cases and their summary."""

    suite: str
    model: str = ""
    evidence_issues: list[str] = []
    """Any one of them blocks acceptance."""
    tracegrade: dict[str, Any] = {}
    """Our additions, as JSON data: `evaluators`, `pricing`, `sources` and the like."""


class _Envelope(Struct):
    model: str
    summary: dict[str, Any]
    cases: list[Any]
    suite_lock: Any = None


class _Stated(Struct):
    """What a stored case says of itself, and the fields that may be left out but not null."""

    status: Status | UnsetType = UNSET
    passed: bool | UnsetType = UNSET
    score: Score | UnsetType = UNSET
    latency_ms: float | UnsetType = UNSET
    trials: list[dict[str, Any]] = []


def encode_case(result: CaseResult) -> bytes:
    """One case as one line of JSON, without the line break."""
    status = result.status
    stored = {
        "case_id": result.case_id,
        "case_digest": result.case_digest,
        "input": result.case_input,
        "output": result.actual_output,
        "status": status,
        "passed": status == "passed",
        "score": result.score,
        "skipped": result.skipped,
        "model_error": result.model_error,
        "judge_error": result.judge_error,
        "evaluator_error": result.evaluator_error,
        "evidence_error": result.evidence_error,
        "evaluators": result.results,
        "tags": result.tags,
        "latency_ms": result.latency_ms,
        "runs": result.runs,
        "pass_count": result.pass_count,
        "all_scores": result.all_scores,
        "retry_attempts": result.retry_attempts,
        "retry_errors": result.retry_errors,
        "agent_trace": result.agent_trace,
        "trials": [Raw(trial.record) for trial in result.trials],
    }
    if result.latency_ms is None:
        del stored["latency_ms"]
    return msgspec.json.encode(stored)


def decode_case(line: bytes) -> CaseResult:
    """The reverse of `encode_case`, with every check that loading a report makes."""
    return read_case(msgspec.json.decode(line), "case")


def checked_copy(value: object, place: str) -> Any:
    try:
        return json_copy(value)
    except ValueError as error:
        raise InputError(f"{place} {error}.") from None


def check_version(schema: object) -> None:
    if schema not in (REPORT_SCHEMA, LEGACY_SCHEMA):
        raise InputError(f"schema is not a known report version ({REPORT_SCHEMA} or {LEGACY_SCHEMA}).")


def read_header(envelope: dict[str, Any]) -> Header:
    """From JSON data of a report whose `cases` need not be filled."""
    check_version(schema := envelope.get("schema", LEGACY_SCHEMA))
    if schema == LEGACY_SCHEMA:
        envelope = {"suite": "", "model": "", "summary": {}, **envelope}
    header = _convert(envelope, Header, "report")
    lock = _convert(envelope, _Envelope, "report").suite_lock
    if isinstance(lock, dict) and isinstance(lock.get("evaluators"), list):  # multivon-eval's fingerprints
        locked = {str(entry.get("name")): entry for entry in lock["evaluators"] if isinstance(entry, dict)}
        header.tracegrade.setdefault("evaluators", locked)
    return header


def read_case(stored: Any, place: str) -> CaseResult:
    """From JSON data, of which the result keeps parts."""
    stated = _convert(stored, _Stated, place)
    result = _convert({**stored, "trials": []}, CaseResult, place)
    result.trials = [_read_trial(trial, f"{place}.trials[{index}]") for index, trial in enumerate(stated.trials)]
    status = result.status
    if stated.status not in (UNSET, status) or stated.passed not in (UNSET, status == "passed"):
        raise InputError(f"{place}: the stated status or passed contradicts its fields, which give {status}.")
    if result.pass_count > result.runs:
        raise InputError(f"{place}: pass_count is greater than runs.")
    return result


def _read_trial(stored: dict[str, Any], place: str) -> Trial:
    if stored.get("schema") != TRIAL_SCHEMA:
        raise InputError(f"{place}.schema is not {TRIAL_SCHEMA}.")
    body = canonical({key: value for key, value in stored.items() if key != "digest"})
    digest = sha256(body).hexdigest()
    if stored.get("digest") != digest:
        raise InputError(f"{place}: the digest does not match, so the trial was changed after it was recorded.")
    trial = _convert({**stored, "record": with_digest(body, digest)}, Trial, place)
    if str(stored.get("status")) not in STATUSES:
        raise InputError(f"{place}.status: Unknown value.")
    definition = canonical({key: value for key, value in stored["case"].items() if key != "case_id"})
    case_digest = sha256(definition).hexdigest()
    if (trial.case_digest, trial.case_id) != (case_digest, trial.case.case_id or f"sha256:{case_digest}"):
        raise InputError(f"{place}: the case identity (case_id and case_digest) does not match its case.")
    return trial


def _convert(value: object, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, found, path = str(error).rpartition(" - at `$")
        if not found:
            problem, path = str(error), ""
        if problem.startswith("Invalid enum value"):  # The only message that quotes the value.
            problem = "Unknown value"
        raise InputError(f"{place}{path.rstrip('`')}: {problem}.") from None
