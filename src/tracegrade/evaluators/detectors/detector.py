"""What every detector reads, and what it reports."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import (
    NO_ANSWER,
    NO_TOOL_CALLS,
    PARTLY_RECORDED,
    answer_unrecorded,
    tool_history,
)
from tracegrade.evaluators.wording import excerpt
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import ModelCall, OfferedTool, ToolUse, Turn


class Fault(NamedTuple):
    cause: str
    """Groups like failures. It holds a tool's name at most, never content."""
    summary: str
    """A sentence that is true of every failure with this cause."""
    evidence: str
    span_id: str | None
    minor: bool = False


class Unrecorded(Exception):
    """The evidence that a detector needs is missing. What it found before raising this still counts."""


class Transcript:
    """One run with its conversation so far, whether the case came from a trace or was written by hand."""

    __slots__ = ("_answer", "_tools", "case", "run")

    def __init__(self, case: EvalCase, output: str) -> None:
        self.case, self.run = case, case.run
        self._answer = None if answer_unrecorded(case, output) else output
        self._tools = tool_history(case)

    @property
    def answered(self) -> bool:
        return self._answer is not None

    @property
    def answer(self) -> str:
        if self._answer is None:
            raise Unrecorded(NO_ANSWER)
        return self._answer

    @property
    def calls(self) -> list[ToolUse]:
        if self._tools is None:
            raise Unrecorded(NO_TOOL_CALLS)
        return self._tools.calls

    @property
    def seen_calls(self) -> list[ToolUse]:
        """For a rule that can do without them."""
        return self._tools.calls if self._tools else []

    def require_all_calls(self) -> None:
        """Only a whole record shows that something did not happen."""
        if self._tools is None or not self._tools.complete:
            raise Unrecorded(PARTLY_RECORDED if self._tools else NO_TOOL_CALLS)

    @property
    def turns(self) -> list[Turn]:
        if self.run:
            return self.run.history
        return [Turn(role=turn.get("role", ""), content=turn.get("content", "")) for turn in self.case.earlier_turns]

    @property
    def earlier_calls(self) -> list[ToolUse]:
        return [call for turn in self.run.history for call in turn.get("tool_calls", ())] if self.run else []

    @property
    def documents(self) -> list[str]:
        given = self.case.context
        return [given] if isinstance(given, str) else given or (self.run.documents if self.run else [])

    @property
    def offered(self) -> list[OfferedTool]:
        return (self.run.tools_offered or []) if self.run else []

    @property
    def gaps(self) -> list[str]:
        return self.run.gaps if self.run else []

    @property
    def answering_call(self) -> ModelCall | None:
        for call in reversed(self.run.llm_calls) if self.run else ():
            if not (call.side or call.embedding or call.refused):
                return call
        return None

    @property
    def span_id(self) -> str | None:
        return self.run.span_id if self.run else None

    @property
    def answer_span_id(self) -> str | None:
        call = self.answering_call
        return call.span_id if call else None


class Detector(Evaluator):
    """Reports the first major fault, or else the first minor one."""

    def __init__(self, ignore_minor: bool = False) -> None:
        super().__init__(1.0)
        self.ignore_minor = ignore_minor

    @property
    def operational_settings(self) -> tuple[str, ...]:
        """The default stays out of the fingerprint, so that a baseline which lacks the setting still compares."""
        return () if self.ignore_minor else ("ignore_minor",)

    @abstractmethod
    def _find(self, transcript: Transcript) -> Iterator[Fault]: ...

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        transcript, worst = Transcript(case, output), None
        try:
            for fault in self._find(transcript):
                if not fault.minor:
                    worst = fault
                    break
                worst = worst or (None if self.ignore_minor else fault)
        except Unrecorded as missing:
            if worst is None:
                return self._skipped(str(missing))
        if worst is None:
            return EvalResult(self.name, 1.0, True)
        evidence = excerpt(" ".join(worst.evidence[:1000].split()))
        return self._result(
            0,
            f"{worst.summary[:-1]}: {evidence}" if evidence else worst.summary,
            cause=worst.cause,
            severity="minor" if worst.minor else "major",
            summary=worst.summary,
            span_id=worst.span_id or transcript.span_id,
            evidence=evidence,
        )
