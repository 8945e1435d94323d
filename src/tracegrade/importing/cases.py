"""Runs as cases that a suite can grade."""

from collections.abc import Sequence

import msgspec

from tracegrade.model.cases import EVIDENCE_ISSUES_KEY, AgentStep, EvalCase, ToolCall
from tracegrade.model.runs import AgentRun


def steps_of(run: AgentRun) -> list[AgentStep] | None:
    """A step per model turn that called tools, then the answer. None when the trace cannot tell what was called."""
    if run.tool_calls is None:
        return None
    steps: dict[int, AgentStep] = {}
    for use in run.tool_calls:
        if use.step not in steps:
            steps[use.step] = AgentStep(use.thought or "")
        arguments = {"_raw": use.arguments} if isinstance(use.arguments, str) else use.arguments or {}
        steps[use.step].tool_calls.append(ToolCall(use.name, arguments, use.result))
    return [*steps.values(), AgentStep(output=run.output)] if run.output else list(steps.values())


def to_case(run: AgentRun, read_problems: Sequence[str] = ()) -> EvalCase:
    """`read_problems` go with the case, so that no report made from a partial read can be accepted."""
    record = msgspec.to_builtins(run)
    record["history"], record["documents"] = [], []  # the case has them as its conversation and context
    metadata = {"_output": run.output or "", "_run": record}
    if read_problems:
        metadata[EVIDENCE_ISSUES_KEY] = list(read_problems)
    return EvalCase(
        run.input or "",
        context=run.documents or None,
        conversation=run.conversation or None,
        agent_trace=steps_of(run),
        metadata=metadata,
        tags=list(run.tags),
        case_id=f"{run.trace_id}:{run.span_id}",
        source_id=run.conversation_id,
    )
