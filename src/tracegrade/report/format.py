"""The parts of a `multivon.report/v2` file, to and from JSON. Errors give the place, never the user's text."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import IO, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType, structs

from tracegrade.model.cases import AgentStep, EvalCase, Snapshot
from tracegrade.model.digest import canonical, encode_sorted, json_copy, writable
from tracegrade.model.errors import InputError
from tracegrade.model.results import (
    CaseResult,
    Errors,
    EvalResult,
    Milliseconds,
    Ordinal,
    Origin,
    Score,
    Status,
    Trial,
)
from tracegrade.report.trimming import trim_results

REPORT_SCHEMA = "multivon.report/v2"
LEGACY_SCHEMA = "multivon.report/v1"
TRIAL_SCHEMA = "multivon.trial/v1"

_GAP = b"\0"
"""JSON never holds this byte, so it can keep the place of a part that is too large to copy in."""
_LARGE = Raw(_GAP)

T = TypeVar("T")


class Header(Struct):
    """All of a report but its cases and their summary."""

    suite: str
    model: str = ""
    evidence_issues: list[str] = []
    """Any one of them blocks acceptance."""
    tracegrade: dict[str, Any] = {}
    """Our additions, as JSON data: `evaluators`, `pricing`, `sources` and the like."""

    def regraded(self, name: str, fingerprints: dict[str, Any]) -> "Header":
        """What was wrong with the evidence stays wrong, so its issues are kept."""
        return Header(name, self.model, list(self.evidence_issues), {**self.tracegrade, "evaluators": fingerprints})


class _Envelope(Struct):
    model: str
    summary: dict[str, Any]
    cases: list[Any]
    suite_lock: Any = None


class _StoredCase(CaseResult, kw_only=True):
    """With what a stored case says of itself, and the fields that may be left out but not null."""

    stated_status: Status | UnsetType = msgspec.field(default=UNSET, name="status")
    stated_passed: bool | UnsetType = msgspec.field(default=UNSET, name="passed")
    stated_score: Score | UnsetType = msgspec.field(default=UNSET, name="score")
    latency_ms: Milliseconds | UnsetType = UNSET  # type: ignore[assignment]
    trials: list[Raw] = msgspec.field(default_factory=list)  # type: ignore[assignment]


class _StoredTrial(Errors, kw_only=True):
    schema: Literal["multivon.trial/v1"]
    digest: str
    status: Status
    case_id: str
    case_digest: str
    case: Raw
    evaluation_case: Raw
    output: str
    results: list[EvalResult] = msgspec.field(name="evaluators")
    attempt: Ordinal
    run_index: Ordinal
    origin: Origin
    recorded_at: str
    latency_ms: Milliseconds | None = None
    agent_trace: list[AgentStep] | None = None
    evidence_gaps: list[str] = msgspec.field(default_factory=list)
    evidence_error: str | None = None


def write_report(file: IO[bytes], cases: Iterable[bytes], header: Header, summary: dict[str, Any]) -> None:
    """Ordinary JSON with one encoded case a line."""
    file.write(b'{"schema":"%b","cases":[\n' % REPORT_SCHEMA.encode())
    for number, case in enumerate(cases):
        file.write(b",\n" if number else b"")
        file.write(case)
    rest = msgspec.json.encode(_in_utf8({**structs.asdict(header), "summary": summary}))
    file.write(b"\n],%b\n" % msgspec.json.format(rest).removeprefix(b"{"))


def _in_utf8(value: Any) -> Any:
    """A suite's name or an evaluator's settings may hold half of a surrogate pair."""
    if isinstance(value, dict):
        return {_in_utf8(key): _in_utf8(item) for key, item in value.items()}
    return list(map(_in_utf8, value)) if isinstance(value, list) else writable(value) if type(value) is str else value


def seal(result: CaseResult) -> None:
    """Give a result that was just graded its digests, and its trials their stored form."""
    trim_results(result)
    for trial in result.trials:
        if trial.record:
            continue
        stored: dict[str, Any] = {
            "agent_trace": _LARGE,
            "attempt": trial.attempt,
            "case": _LARGE,
            "case_digest": trial.case_digest,
            "case_id": trial.case_id,
            "evaluation_case": _LARGE,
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
        for key, value in trial.extra.items():
            stored.setdefault(key, Raw(canonical(value)))
        first, second, third, last = encode_sorted(stored).split(_GAP)
        body = (first, trial.seen.stored_trace, second, trial.defined.stored, third, trial.seen.stored, last)
        digest = sha256()
        for piece in body:
            digest.update(piece)
        trial.digest = digest.hexdigest()
        trial.record = _with_digest(body, trial.digest)
        result.case_digest = trial.case_digest


def _with_digest(body: Sequence[bytes], digest: str) -> Sequence[bytes]:
    return *body[:-1], body[-1][:-1], b',"digest":"%b"}' % digest.encode()


def encode_case(result: CaseResult) -> bytes:
    """One case as one line of JSON, without the line break."""
    seal(result)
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
        "trials": [_LARGE] * len(result.trials),
    }
    if result.latency_ms is None:
        del stored["latency_ms"]
    pieces = msgspec.json.encode(stored).split(_GAP)
    line = pieces[:1]
    for trial, after in zip(result.trials, pieces[1:], strict=True):
        line += *trial.record, after
    return b"".join(line)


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
    data = msgspec.json.encode(envelope)
    header, lock = _decode(data, Header, "report"), _decode(data, _Envelope, "report").suite_lock
    if isinstance(lock, dict) and isinstance(lock.get("evaluators"), list):  # multivon-eval's fingerprints
        locked = {str(entry.get("name")): entry for entry in lock["evaluators"] if isinstance(entry, dict)}
        header.tracegrade.setdefault("evaluators", locked)
    return header


def decode_case(data: bytes | Raw, place: str = "case") -> CaseResult:
    """The reverse of `encode_case`, with every check that loading a report makes."""
    stored = _decode(data, _StoredCase, place)
    fields = structs.asdict(stored)
    del fields["stated_status"], fields["stated_passed"], fields["stated_score"]
    fields["latency_ms"] = None if stored.latency_ms is UNSET else stored.latency_ms
    fields["trials"] = [_decode_trial(trial, f"{place}.trials[{index}]") for index, trial in enumerate(stored.trials)]
    result = CaseResult(**fields)
    status = result.status
    if stored.stated_status not in (UNSET, status) or stored.stated_passed not in (UNSET, status == "passed"):
        raise InputError(f"{place}: the stated status or passed contradicts its fields, which give {status}.")
    if result.pass_count > result.runs:
        raise InputError(f"{place}: pass_count is greater than runs.")
    return result


def _decode_trial(data: Raw, place: str) -> Trial:
    stored = _decode(data, _StoredTrial, place)
    if not (body := _covered(stored.digest, data, ("digest", stored.digest), place)):
        raise InputError(f"{place}: the digest does not match, so the trial was changed after it was recorded.")
    defined = seen = Snapshot(_decode(stored.case, EvalCase, f"{place}.case"))
    if stored.evaluation_case != stored.case:
        seen = Snapshot(_decode(stored.evaluation_case, EvalCase, f"{place}.evaluation_case"))
    defined.digest = stored.case_digest
    has_digest = _covered(stored.case_digest, stored.case, ("case_id", defined.case.case_id), place)
    if not has_digest or stored.case_id != defined.case_id:
        raise InputError(f"{place}: the case identity (case_id and case_digest) does not match its case.")
    fields = structs.asdict(stored)
    for name in ("schema", "status", "case_id", "case_digest", "case", "evaluation_case"):
        del fields[name]
    return Trial(defined=defined, seen=seen, record=_with_digest([body], stored.digest), **fields)


def _covered(digest: str, data: Raw, without: tuple[str, object], place: str) -> bytes | None:
    """The canonical form of an object without one member, if it has this digest."""
    key, value = without
    # We write that form, so cutting the member out is enough unless another tool wrote or reformatted the file.
    body = bytes(data).replace(b',"%b":%b' % (key.encode(), encode_sorted(value)), b"", 1)
    if sha256(body).hexdigest() == digest:
        return body
    body = canonical({name: item for name, item in _decode(data, dict, place).items() if name != key})
    return body if sha256(body).hexdigest() == digest else None


def _decode(data: bytes | Raw, kind: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        problem, found, path = str(error).rpartition(" - at `$")
        if not found:
            problem, path = str(error), ""
        if problem.startswith("Invalid enum value"):  # The only message that quotes the value.
            problem = "Unknown value"
        raise InputError(f"{place}{path.rstrip('`')}: {problem}.") from None
    except RecursionError:
        raise InputError(f"{place} is nested too deeply.") from None
