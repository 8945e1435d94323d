"""The built-in judges. Each says what it asks and what it shows."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tracegrade.evaluators.evidence import NO_TOOL_CALLS, tool_history
from tracegrade.evaluators.judges.judge import Judge, MissingEvidence
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.runs import ToolUse

_DOCUMENT_HEADING = re.compile(
    r"(?:^\W{0,4}|<)(?:context|documents?|sources?|passages?|knowledge)\b[^\n]{0,30}[:>\n]", re.I | re.M
)
_LONG_PROMPT = 500
"""A prompt of this many characters is taken to hold facts, even with no heading that says so."""


@dataclass(eq=False, repr=False)
class Rubric(Judge):
    """The answer meets criteria that you write."""

    criteria: str
    _: KW_ONLY
    name: str = "rubric"
    whole_conversation: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.criteria.strip():
            raise InputError(f"{self.name}: criteria must say what a good answer is like.")
        if not self.whole_conversation:  # so that a baseline which lacks the setting still compares
            self.operational_settings = Judge.operational_settings | {"whole_conversation"}  # type: ignore[misc]

    def instructions(self) -> str:
        return self.criteria

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        known = {"reference_answer": case.expected_output, "context": _documents(case), "tool_calls": _tool_calls(case)}
        exchange = _exchange(case, output, with_calls=self.whole_conversation)
        return exchange | {name: value for name, value in known.items() if value}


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
    needs_history = True

    def instructions(self) -> str:
        return (
            "Every factual claim in `answer` is supported by `context`, by `system_prompt`, by the results of tool "
            "calls in this turn or an earlier one, or by what the user said. Use no knowledge of your own: a true "
            "claim without support there does not meet the criteria."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        documents, calls = _documents(case), _tool_calls(case) or []
        exchange, prompt = _exchange(case, output, with_calls=True), run.system_prompt if (run := case.run) else None
        earlier = [call for turn in exchange.get("earlier_turns", ()) for call in turn.get("tool_calls", ())]
        in_prompt = any(map(_holds_documents, (prompt or "", case.input)))
        if not (documents or in_prompt or any(map(_has_outcome, calls + earlier))):
            raise MissingEvidence("There is no document or tool result to check the answer against.")
        _require_whole_trace(case)
        return ({"system_prompt": prompt} if prompt else {}) | exchange | {"context": documents, "tool_calls": calls}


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
    """The conversation as a whole served the user. It is judged once, and each of its runs gets the verdict."""

    name: str = "conversation_quality"
    whole_conversation = True

    def instructions(self) -> str:
        return (
            "Over the whole conversation, which is any `earlier_turns`, then `request` and `answer`, the assistant "
            "remembers what the user said, does not contradict or needlessly repeat itself, and brings the user "
            "closer to their goal."
        )

    def evidence(self, case: EvalCase, output: str) -> dict[str, Any]:
        calls = _tool_calls(case)
        return _exchange(case, output, with_calls=True) | ({"tool_calls": calls} if calls else {})


def _exchange(case: EvalCase, output: str, with_calls: bool = False) -> dict[str, Any]:
    run = case.run
    if run and not case.input:
        raise MissingEvidence("The request was not recorded.")
    turns: list[dict[str, Any]] = [dict(turn) for turn in (run.history if run else case.conversation or ())]
    for turn in turns if run else ():
        if (calls := turn.pop("tool_calls", None)) and with_calls:
            turn["tool_calls"] = [_shown(call, with_error=True) for call in calls]
    return ({"earlier_turns": turns} if turns else {}) | {"request": case.input, "answer": output}


def _documents(case: EvalCase) -> list[str]:
    given = [case.context] if isinstance(case.context, str) else case.context or []
    retrieved = run.documents if (run := case.run) else []
    return [document for document in dict.fromkeys([*given, *retrieved]) if document.strip()]


def _tool_calls(case: EvalCase) -> list[dict[str, Any]] | None:
    """Only a run record says which calls failed."""
    if (history := tool_history(case)) is None:
        return None
    return [_shown(call, with_error=case.run is not None) for call in history.calls]


def _shown(call: ToolUse, with_error: bool) -> dict[str, Any]:
    shown = {"name": call.name, "arguments": call.arguments, "result": call.result}
    return shown | {"error": call.error} if with_error else shown


def _holds_documents(prompt: str) -> bool:
    return len(prompt) >= _LONG_PROMPT or _DOCUMENT_HEADING.search(prompt) is not None


def _has_outcome(call: dict[str, Any]) -> bool:
    return call["result"] is not None or call.get("error") is not None


def _require_whole_trace(case: EvalCase) -> None:
    """A judge would hold against the agent whatever the trace has lost."""
    if (run := case.run) and (not run.all_calls_seen or {"truncated_attribute", "content_not_recorded"} & {*run.gaps}):
        raise MissingEvidence("Part of the trace was not recorded, and it may hold what the answer rests on.")
