"""Runs as cases that can be graded."""

from collections.abc import Sequence

from tracegrade.model.cases import AgentStep, EvalCase, ToolCall, TracedCase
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


def traced_case(run: AgentRun) -> TracedCase:
    return TracedCase(
        run.input or "",
        context=run.documents or None,
        conversation=run.conversation or None,
        agent_trace=steps_of(run),
        tags=list(run.tags),
        case_id=f"{run.trace_id}:{run.span_id}",
        source_id=run.conversation_id,
        recorded=run,
    )


def to_case(run: AgentRun, read_problems: Sequence[str] = ()) -> EvalCase:
    """As the public API shows it. `read_problems` go with it, so that no report of a partial read can be accepted."""
    issues = {"evidence_issues": list(read_problems)} if read_problems else {}
    return traced_case(run).noting(output=run.output or "", run=run, **issues)
