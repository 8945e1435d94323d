"""What grading yields: an evaluator's result, one graded execution, and a case with all its executions."""

from collections.abc import Sequence
from enum import Enum
from math import fsum
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta, Struct, field, structs

from tracegrade.model.cases import AgentStep, EvalCase, Snapshot
from tracegrade.model.runs import AgentRun, ModelCall

Outcome: TypeAlias = Literal["pass", "fail", "skipped", "error"]
Origin: TypeAlias = Literal["execution", "import", "regrade", "inspect"]
Status: TypeAlias = Literal[
    "passed", "failed_quality", "model_error", "judge_error", "evaluator_error", "timeout", "skipped"
]
Score: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Milliseconds: TypeAlias = Annotated[float, Meta(ge=0)]
Ordinal: TypeAlias = Annotated[int, Meta(ge=1)]
_ONLY_RUN = {1: [1]}


class _Word(str, Enum):
    """Text in every way, that also has the `value` and `name` which programs for multivon-eval read."""

    __str__, __repr__, __format__ = str.__str__, str.__repr__, str.__format__  # type: ignore[assignment]


_StatusWord: Any = _Word("_StatusWord", {word.upper(): word for word in get_args(Status)})  # type: ignore[call-overload]
STATUSES: dict[str, Status] = {word.value: word for word in _StatusWord}


class EvalResult(Struct, rename={"evaluator": "name"}):
    """One evaluator's verdict. For a skip or an error, `score` and `passed` are placeholders: see `outcome`."""

    evaluator: str
    score: Score
    passed: bool
    reason: str = ""
    metadata: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return self.evaluator

    @property
    def outcome(self) -> Outcome:
        if self.metadata:
            if self.metadata.get("skipped"):
                return "skipped"
            if self.metadata.get("error_kind"):
                return "error"
        return "pass" if self.passed else "fail"

    @property
    def measured(self) -> bool:
        return self.outcome in ("pass", "fail")

    @property
    def judge_call(self) -> ModelCall | None:
        """The request that a judge paid for. Any evaluator may write the key, so one that is unreadable is unpriced."""
        if not (spend := self.metadata.get("judge_cost")):
            return None
        try:
            return msgspec.convert(spend, ModelCall)
        except msgspec.ValidationError:
            return ModelCall()


class Errors(Struct, kw_only=True):
    """What kept a trial or a case from being measured, by who was at fault."""

    model_error: str | None = None
    judge_error: str | None = None
    evaluator_error: str | None = None

    @property
    def error_kind(self) -> Status | None:
        if self.model_error is not None:
            return "model_error"
        if self.judge_error is not None:
            return "judge_error"
        return None if self.evaluator_error is None else "evaluator_error"


class Trial(Errors, kw_only=True, eq=False):
    """One graded execution. A report seals it; changing a field after that does not change `record`."""

    defined: Snapshot
    """The case before it ran."""
    seen: Snapshot
    """The case as the evaluators saw it."""
    output: str
    results: list[EvalResult]
    attempt: Ordinal
    run_index: Ordinal
    origin: Origin
    recorded_at: str
    latency_ms: Milliseconds | None = None
    agent_trace: list[AgentStep] | None = None
    evidence_gaps: list[str] = []
    evidence_error: str | None = None
    """What JSON could not hold, and so was left out."""
    extra: dict[str, Any] = {}
    """Further keys for the stored trial, as JSON data."""
    digest: str = ""
    record: Sequence[bytes] = ()
    """Once it is sealed: the trial as a report stores it, with any keys that other tools added, in pieces."""

    def __eq__(self, other: object) -> bool:
        """The digest stands for the record, however that is cut."""
        return isinstance(other, Trial) and structs.astuple(self)[:-1] == structs.astuple(other)[:-1]

    __ne__ = object.__ne__

    @property
    def case(self) -> EvalCase:
        return self.defined.public

    @property
    def evaluation_case(self) -> EvalCase:
        return self.seen.public

    @property
    def case_id(self) -> str:
        return self.defined.case_id

    @property
    def case_digest(self) -> str:
        return self.defined.digest

    @property
    def status(self) -> Status:
        return self.error_kind or _verdict(self.results)

    @property
    def score(self) -> float:
        return _mean_score(self.results)

    @property
    def run(self) -> AgentRun | None:
        """The run record of this execution, if it was traced."""
        return self.seen.run

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the stored form."""
        return msgspec.json.decode(b"".join(self.record), type=dict[str, Any])


class CaseResult(Errors, kw_only=True, rename={"case_input": "input", "actual_output": "output"}):
    """A case with its trials. Old reports have no identity and no trials."""

    case_input: str
    actual_output: str
    results: list[EvalResult] = field(default_factory=list, name="evaluators")
    case_id: str | None = None
    case_digest: str | None = None
    """Worked out when a report seals the trials."""
    skipped: bool = False
    evidence_error: str | None = None
    agent_trace: list[AgentStep] | None = None
    tags: list[str] = []
    latency_ms: Milliseconds | None = None
    runs: Ordinal = 1
    pass_count: Annotated[int, Meta(ge=-1)] = -1
    """How many of several runs passed; -1 for a single run."""
    all_scores: list[Score] = []
    retry_attempts: Annotated[int, Meta(ge=0)] = 0
    retry_errors: list[str] = []
    trials: list[Trial] = []

    @property
    def status(self) -> Status:
        status = "skipped" if self.skipped else self.error_kind or _verdict(self.results)
        if self.runs > 1 and self.pass_count >= 0 and status in ("passed", "failed_quality"):
            status = "passed" if self.pass_count == self.runs else "failed_quality"
        return STATUSES[status]

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def score(self) -> float:
        """The mean of the measured scores. A placeholder unless the status is passed or failed_quality."""
        return fsum(self.all_scores) / len(self.all_scores) if self.all_scores else _mean_score(self.results)

    @property
    def is_flaky(self) -> bool:
        """Whether some runs passed and others failed. A run that could not be measured is neither."""
        if self.runs == 1:
            return False
        if not self.trials:
            return 0 < self.pass_count < self.runs
        return {"passed", "failed_quality"} <= {trial.status for trial in self.final_trials}

    @property
    def final_trials(self) -> list[Trial]:
        """The runs of the last attempt."""
        if len(self.trials) < 2:
            return self.trials
        last = max(trial.attempt for trial in self.trials)
        return [trial for trial in self.trials if trial.attempt == last]

    @property
    def agrees_with_trials(self) -> bool:
        """False when a trial is missing, or is of another case or output. True when there are none at all."""
        stated = (self.case_id, self.case_input, self.tags)
        indexes: dict[int, list[int]] = {}
        for trial in self.trials:
            case = trial.defined.case
            if (trial.case_id, case.input, case.tags) != stated or (
                trial.record and trial.case_digest != self.case_digest
            ):
                return False
            indexes.setdefault(trial.attempt, []).append(trial.run_index)
        return not indexes or (
            self.actual_output == self.trials[-1].output
            and len(indexes) == max(indexes) == self.retry_attempts + 1
            and (
                indexes == _ONLY_RUN or all(sorted(runs) == list(range(1, len(runs) + 1)) for runs in indexes.values())
            )
            and len(indexes[max(indexes)]) == self.runs
        )

    @property
    def source_id(self) -> str | None:
        return self.trials[0].defined.case.source_id if self.trials else None

    @property
    def has_identity(self) -> bool:
        return bool(self.case_id and (self.case_digest or (self.trials and not self.trials[0].record)))


def check_outcome(name: str, trials: Sequence[Trial | CaseResult]) -> Outcome:
    """How a case fared on one check. It is measured only when each trial has one measured result of that name."""
    if len(trials) != 1:
        outcomes = {check_outcome(name, [trial]) for trial in trials}
        if len(outcomes) == 1:
            return outcomes.pop()
        return "error" if "error" in outcomes else "fail" if outcomes == {"pass", "fail"} else "skipped"
    if trials[0].model_error is not None:
        return "error"
    outcome: Outcome | None = None
    for result in trials[0].results:
        if result.evaluator == name:
            outcome = "error" if outcome else result.outcome
    return outcome or "skipped"


def _verdict(results: Sequence[EvalResult]) -> Status:
    status: Status = "skipped" if results else "failed_quality"
    for result in results:
        if (result.passed and not result.metadata) or (outcome := result.outcome) == "pass":
            status = "passed"
        elif outcome != "skipped":
            return "failed_quality"
    return status


def _mean_score(results: Sequence[EvalResult]) -> float:
    scores = [result.score for result in results if not result.metadata or result.measured]
    return fsum(scores) / len(scores) if scores else 0.0
