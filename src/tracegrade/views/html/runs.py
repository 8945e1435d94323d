"""One execution as the page shows it: its timeline, and what was expected against what happened."""

import json
import re
from difflib import SequenceMatcher
from math import inf
from typing import Any, NamedTuple

from tracegrade.model.cases import AgentStep, EvalCase
from tracegrade.model.results import CaseResult, Trial
from tracegrade.model.runs import AgentRun, ModelCall, ToolUse
from tracegrade.views.words import clip

TEXT_LIMIT = 6_000

_TOKEN = re.compile(r"\w+\s*|\W\s*")


class Event(NamedTuple):
    call: ModelCall | ToolUse
    bar: tuple[float, float] | None
    """Its start and length, as shares of the run."""

    @property
    def is_model(self) -> bool:
        return isinstance(self.call, ModelCall)


class Difference(NamedTuple):
    """Each side is a list of (text, whether the other side lacks it)."""

    subject: str
    expected: list[tuple[str, bool]]
    actual: list[tuple[str, bool]]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr)


def answer(graded: Trial | CaseResult) -> str | None:
    """None where an empty output stands in for an answer that was never given or recorded."""
    if isinstance(graded, CaseResult):
        return graded.actual_output
    if graded.output:
        return graded.output
    if run := graded.run:
        return run.output
    return None if graded.model_error is not None or graded.seen.case.not_run else ""


def tool_calls(run: AgentRun | None, steps: list[AgentStep] | None) -> list[ToolUse] | None:
    if run or steps is None:
        return run.tool_calls if run else None
    return [
        ToolUse(call.name, call.arguments, call.result, thought=None if index else step.thought)
        for step in steps
        for index, call in enumerate(step.tool_calls)
    ]


def timeline(run: AgentRun | None, tools: list[ToolUse] | None) -> list[Event]:
    models = run.llm_calls if run else []
    turns = [call.start_ms or 0.0 for call in models if not call.embedding and call.error is None]

    def start(call: ModelCall | ToolUse) -> float:
        """A tool call that was seen only in messages follows the turn that asked for it."""
        if isinstance(call, ModelCall) or call.start_ms is not None:
            return call.start_ms or 0.0
        return turns[call.step] if 0 <= call.step < len(turns) else inf

    calls: list[ModelCall | ToolUse] = [*models, *(tools or ())]
    ends = [(call.start_ms or 0) + (call.latency_ms or 0) for call in calls]
    length = max([(run and run.latency_ms) or 0, *ends]) or 1
    return [
        Event(call, None if call.start_ms is None else (call.start_ms / length, (call.latency_ms or 0) / length))
        for call in sorted(calls, key=start)
    ]


def differences(case: EvalCase, output: str | None, tools: list[ToolUse] | None) -> list[Difference]:
    """What was not recorded has an empty actual side, and nothing is marked as missing from it."""
    found = []
    if case.expected_tool_calls is not None:
        arguments = case.metadata.get("expected_tool_arguments")
        if not isinstance(arguments, list) or len(arguments) != len(case.expected_tool_calls):
            arguments = [None] * len(case.expected_tool_calls)
        expected = list(zip(case.expected_tool_calls, arguments, strict=True))
        detailed = {name for name, wanted in expected if wanted is not None}
        called = [(call.name, call.arguments if call.name in detailed else None) for call in tools or ()]
        found.append(_difference("tool calls", _listed(expected), None if tools is None else _listed(called)))
    if case.expected_output is not None:
        found.append(_difference("answer", case.expected_output, output))
    return found


def _listed(calls: list[tuple[str, Any]]) -> str:
    lines = (
        name if arguments is None else f"{name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
        for name, arguments in calls
    )
    return "\n".join(lines) or "(no tools)"


def _difference(subject: str, expected: str, actual: str | None) -> Difference:
    if actual is None:
        return Difference(subject, [(clip(expected, TEXT_LIMIT), False)], [])
    left, right = (_TOKEN.findall(clip(text, TEXT_LIMIT)) for text in (expected, actual))
    matcher = SequenceMatcher(None, [token.strip() for token in left], [token.strip() for token in right])
    edits = matcher.get_opcodes() or [("equal", 0, 0, 0, 0)]
    return Difference(
        subject,
        [("".join(left[start:end]), edit != "equal") for edit, start, end, _, _ in edits],
        [("".join(right[start:end]), edit != "equal") for edit, _, _, start, end in edits],
    )
