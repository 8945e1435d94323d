"""The built-in judges. Each says what it asks and what it shows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from tracegrade.evaluators.evidence import NO_TOOL_CALLS, tool_history
from tracegrade.evaluators.judges.judge import Judge, MissingEvidence
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError


@dataclass(eq=False, repr=False)
class Rubric(Judge):
    """The answer meets criteria that you write."""

    criteria: str
    _: KW_ONLY
    name: str = "rubric"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.criteria.strip():
            raise InputError(f"{self.name}: criteria must say what a good answer is like.")

    def instructions(self) -> str:
        return self.criteria

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        known = {"reference_answer": case.expected_output, "context": _documents(case), "tool_calls": _tool_calls(case)}
        return _exchange(case, output) | {name: value for name, value in known.items() if value}


@dataclass(kw_only=True, eq=False, repr=False)
class TaskCompletion(Judge):
    """The agent did what was asked, going by its tool calls and not by its own word."""

    name: str = "task_completion"

    def instructions(self) -> str:
        return (
            "The agent accomplished what the user asked for in `request`. Go by `tool_calls` and their results: "
            "an action that `answer` claims, but that no successful call shows, was not done. "
            "A request that needs no action is accomplished by a complete answer."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        calls = _tool_calls(case)
        if calls is None:
            raise MissingEvidence(NO_TOOL_CALLS)
        _require_whole_trace(case)
        return _exchange(case, output) | {"tool_calls": calls}


@dataclass(kw_only=True, eq=False, repr=False)
class Faithfulness(Judge):
    """The answer claims only what the retrieved context and the tool results support."""

    name: str = "faithfulness"

    def instructions(self) -> str:
        return (
            "Every factual claim in `answer` is supported by `context`, by the results in `tool_calls`, or by what the "
            "user said. Use no knowledge of your own: a true claim without support there does not meet the criteria."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        documents, calls = _documents(case), _tool_calls(case) or []
        if not documents and not any(map(_has_outcome, calls)):
            raise MissingEvidence("There is no retrieved context or tool result to check the answer against.")
        _require_whole_trace(case)
        return _exchange(case, output) | {"context": documents, "tool_calls": calls}


@dataclass(kw_only=True, eq=False, repr=False)
class Relevance(Judge):
    """The answer addresses the request."""

    name: str = "relevance"

    def instructions(self) -> str:
        return (
            "`answer` addresses what the user asked in `request`, without evading it or straying from it. "
            "Whether it is correct does not matter here."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        return _exchange(case, output)


@dataclass(kw_only=True, eq=False, repr=False)
class ConversationQuality(Judge):
    """The conversation as a whole, up to this answer, served the user."""

    name: str = "conversation_quality"

    def instructions(self) -> str:
        return (
            "Over the whole conversation, which is `earlier_turns` and then `request` and `answer`, the assistant "
            "remembers what the user said, does not contradict or needlessly repeat itself, and brings the user "
            "closer to their goal."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        exchange = _exchange(case, output)
        if "earlier_turns" not in exchange:
            raise MissingEvidence("There are no earlier turns, so there is no conversation to judge.")
        return exchange


def _exchange(case: EvalCase, output: str) -> dict[str, Any]:
    run = case.run
    if run and not case.input:
        raise MissingEvidence("The request was not recorded.")
    turns = case.conversation or (run.history if run else None)
    return ({"earlier_turns": turns} if turns else {}) | {"request": case.input, "answer": output}


def _documents(case: EvalCase) -> list[str]:
    given = [case.context] if isinstance(case.context, str) else case.context or []
    retrieved = run.documents if (run := case.run) else []
    return [document for document in dict.fromkeys([*given, *retrieved]) if document.strip()]


def _tool_calls(case: EvalCase) -> list[dict[str, Any]] | None:
    """Only a run record says which calls failed."""
    if (history := tool_history(case)) is None:
        return None
    known = ("name", "arguments", "result", "error") if case.run else ("name", "arguments", "result")
    return [{field: getattr(call, field) for field in known} for call in history.calls]


def _has_outcome(call: dict[str, Any]) -> bool:
    return call["result"] is not None or call.get("error") is not None


def _require_whole_trace(case: EvalCase) -> None:
    """A judge would hold against the agent whatever the trace has lost."""
    if (run := case.run) and (not run.all_calls_seen or {"truncated_attribute", "content_not_recorded"} & {*run.gaps}):
        raise MissingEvidence("Part of the trace was not recorded, and it may hold what the answer rests on.")
