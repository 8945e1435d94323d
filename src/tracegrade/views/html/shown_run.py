"""One execution as a page shows it: its messages, its timeline, and what was expected against what happened."""

import json
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import groupby
from math import fsum, inf
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from tracegrade.media import media_of
from tracegrade.model.cases import AgentStep, EvalCase
from tracegrade.model.results import CaseResult, EvalResult, Trial
from tracegrade.model.runs import AgentRun, Media, ModelCall, ToolUse
from tracegrade.report.summary import Standing, standing

CALLS_SHOWN = 1_000
_COMPARED = 6_000
"""Characters. Comparing takes quadratic time, so what follows is shown unmarked."""
_TOKEN = re.compile(r"\w+\s*|\W\s*")


class ShownRun(Struct, omit_defaults=True):
    """Plain data, which a worker can put aside until it is known whether the page has room for it."""

    standing: Standing
    results: list[EvalResult]
    input: str | None
    output: str | None
    error: str | None
    number: int = 1
    run: AgentRun | None = None
    untraced_calls: list[ToolUse] | None = None
    history: list[dict[str, Any]] = []
    documents: list[str] = []
    media: list[Media] = []
    expected_output: str | None = None
    expected_calls: list[tuple[str, Any]] | None = None
    detections: list[EvalResult] = []
    """What detectors found that do not count towards the standing."""

    @classmethod
    def of(cls, graded: Trial | CaseResult) -> "ShownRun":
        if isinstance(graded, CaseResult):
            said = graded.case_input, graded.actual_output, graded.model_error
            return cls(standing(graded), graded.results, *said, untraced_calls=_calls_in(graded.agent_trace))
        case, run = graded.seen.case, graded.run
        # An empty text may only stand in for one that was never given or recorded.
        unanswered = graded.model_error is not None or case.not_run
        return cls(
            standing(graded),
            graded.results,
            case.input or (run.input if run else ""),
            graded.output or (run.output if run else None if unanswered else ""),
            graded.model_error,
            graded.run_index,
            run,
            None if run else _calls_in(graded.agent_trace),
            case.earlier_turns,
            [case.context] if isinstance(case.context, str) else case.context or [],
            media_of(case),
            case.expected_output,
            _expected_calls(case),
        )

    @property
    def tool_calls(self) -> list[ToolUse] | None:
        return self.run.tool_calls if self.run else self.untraced_calls

    @property
    def faults(self) -> list[EvalResult]:
        return [result for result in self.results if result.outcome in ("fail", "error")] + self.detections

    def cited(self, result: EvalResult) -> ToolUse | None:
        """The tool call that a failed check is about."""
        span_id, cause = result.metadata.get("span_id"), result.metadata.get("cause")
        calls = self.tool_calls or ()
        by_span = (call for call in calls if span_id and call.span_id == span_id)
        return next(by_span, None) or next((call for call in calls if call.name == cause and has_failed(call)), None)


def _calls_in(steps: list[AgentStep] | None) -> list[ToolUse] | None:
    if steps is None:
        return None
    return [
        ToolUse(call.name, call.arguments, call.result, thought=None if index else step.thought)
        for step in steps
        for index, call in enumerate(step.tool_calls)
    ]


def _expected_calls(case: EvalCase) -> list[tuple[str, Any]] | None:
    if (names := case.expected_tool_calls) is None:
        return None
    arguments = case.metadata.get("expected_tool_arguments")
    if not isinstance(arguments, list) or len(arguments) != len(names):
        arguments = [None] * len(names)
    return list(zip(names, arguments, strict=True))


def has_failed(call: ModelCall | ToolUse) -> bool:
    return call.error is not None or (isinstance(call, ToolUse) and call.succeeded is False)


def as_text(value: Any) -> str:
    """Keys are sorted, as in a saved report, so that a page is the same whether it is made then or later."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, default=repr)


def indented(value: Any) -> str:
    """Long JSON with a line for each value, also where it came as text."""
    text = as_text(value)
    try:
        return msgspec.json.format(text) if len(text) > 100 and text[0] in "{[" else text
    except (msgspec.DecodeError, RecursionError):
        return text


def fields(value: Any) -> list[tuple[str, str]]:
    """An object by its keys, which reads better than JSON. Anything else is one field without a name."""
    if isinstance(value, dict) and 0 < len(value) <= 50:
        return [(key, indented(item)) for key, item in sorted(value.items())]
    return [("", indented(value))]


def with_evidence(text: str, faults: Iterable[EvalResult]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether a failed check quotes it."""
    quotes = (str(fault.metadata.get("evidence", "")).removesuffix("...").removesuffix("…").split() for fault in faults)
    pattern = "|".join(r"\s+".join(map(re.escape, quote[:100])) for quote in quotes if quote)
    pieces = re.split(f"({pattern})", text, maxsplit=20) if pattern else [text]
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


class TimedCall(NamedTuple):
    call: ModelCall | ToolUse
    is_model: bool
    failed: bool
    bar: tuple[float, float] | None
    """Its start and length, as shares of the run."""
    flags: list[str]
    """The failed checks that point to it."""


class Stretch(NamedTuple):
    """Consecutive calls of one agent."""

    agent: str | None
    depth: int
    """How many other agents were at work both before and after this one."""
    calls: list[TimedCall]
    left_out: int
    tokens: int | None
    cost_usd: float | None


def timeline(shown: ShownRun) -> list[Stretch]:
    """Past the limit, only the calls that failed or that a check points to are kept."""
    calls = _timed_calls(shown)
    first = {timed.call.agent: position for position, timed in reversed(list(enumerate(calls)))}
    last = {timed.call.agent: position for position, timed in enumerate(calls)}
    outer = [agent for agent in first if agent and first[agent] < last[agent]][-100:]
    stretches, room, room_for_faults = [], CALLS_SHOWN, CALLS_SHOWN
    for agent, group in groupby(calls, lambda timed: timed.call.agent):
        own = list(group)
        faults = [timed for timed in own[room:] if timed.failed or timed.flags][:room_for_faults]
        if kept := own[:room] + faults:
            depth = sum(first[other] < first[agent] and last[agent] < last[other] for other in outer)
            stretches.append(Stretch(agent, depth, kept, len(own) - len(kept), *_spent(own)))
        else:
            stretches[-1] = stretches[-1]._replace(left_out=stretches[-1].left_out + len(own))
        room, room_for_faults = max(0, room - len(own)), room_for_faults - len(faults)
    return stretches


def _timed_calls(shown: ShownRun) -> list[TimedCall]:
    run = shown.run
    models = run.llm_calls if run else []
    turns = [call.start_ms or 0.0 for call in models if not call.embedding and call.error is None]

    def start(call: ModelCall | ToolUse) -> float:
        """A tool call that was seen only in messages follows the turn that asked for it."""
        if isinstance(call, ModelCall) or call.start_ms is not None:
            return call.start_ms or 0.0
        return turns[call.step] if 0 <= call.step < len(turns) else inf

    calls: list[ModelCall | ToolUse] = [*models, *(shown.tool_calls or ())]
    ends = [(call.start_ms or 0) + (call.latency_ms or 0) for call in calls]
    length = max([(run and run.latency_ms) or 0, *ends]) or 1
    pointing = [(fault.metadata.get("span_id"), fault.name) for fault in shown.faults]
    return [
        TimedCall(
            call,
            isinstance(call, ModelCall),
            has_failed(call),
            None if call.start_ms is None else (call.start_ms / length, (call.latency_ms or 0) / length),
            [name for span_id, name in pointing if span_id and span_id == call.span_id],
        )
        for call in sorted(calls, key=start)
    ]


def _spent(calls: list[TimedCall]) -> tuple[int | None, float | None]:
    answered = [timed.call for timed in calls if isinstance(timed.call, ModelCall) and not timed.call.refused]
    counted = answered and all(call.input_tokens is not None and call.output_tokens is not None for call in answered)
    priced = answered and all(call.cost_usd is not None for call in answered)
    return (
        sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in answered) if counted else None,
        fsum(call.cost_usd or 0 for call in answered) if priced else None,
    )


class Difference(NamedTuple):
    """Each side is a list of (text, whether the other side lacks it)."""

    subject: str
    expected: list[tuple[str, bool]]
    actual: list[tuple[str, bool]]


def differences(shown: ShownRun) -> list[Difference]:
    """What was not recorded has an empty actual side, and nothing is marked as missing from it."""
    found = []
    if (expected := shown.expected_calls) is not None:
        detailed = {name for name, wanted in expected if wanted is not None}
        calls = shown.tool_calls
        unrecorded = {call.name for call in calls or () if call.arguments is None}
        called = [(call.name, call.arguments if call.name in detailed else None) for call in calls or ()]
        compared = [(name, None if name in unrecorded else wanted) for name, wanted in expected]
        found.append(_difference("tool calls", _listed(compared), None if calls is None else _listed(called)))
        if unchecked := [(name, wanted) for name, wanted in expected if name in unrecorded and wanted is not None]:
            found.append(_difference("arguments", _listed(unchecked), None))
    if shown.expected_output is not None:
        found.append(_difference("answer", shown.expected_output, shown.output))
    return found


def _listed(calls: list[tuple[str, Any]]) -> str:
    lines = (name if arguments is None else f"{name} {as_text(arguments)}" for name, arguments in calls)
    return "\n".join(lines) or "(no tools)"


def _difference(subject: str, expected: str, actual: str | None) -> Difference:
    if actual is None or actual == expected:
        return Difference(subject, [(expected, False)], [] if actual is None else [(actual, False)])
    left, right = (_TOKEN.findall(text[:_COMPARED]) for text in (expected, actual))
    edits = SequenceMatcher(None, [token.strip() for token in left], [token.strip() for token in right]).get_opcodes()
    lacking = [("".join(left[start:end]), edit != "equal") for edit, start, end, _, _ in edits]
    added = [("".join(right[start:end]), edit != "equal") for edit, _, _, start, end in edits]
    return Difference(subject, [*lacking, (expected[_COMPARED:], False)], [*added, (actual[_COMPARED:], False)])
