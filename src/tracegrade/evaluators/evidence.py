"""What is known about the execution behind a case, whether it came from a trace or was written by hand."""

from msgspec import Struct

from tracegrade.model.cases import EvalCase
from tracegrade.model.runs import ToolUse

NO_ANSWER = "The answer was not recorded."
NO_TOOL_CALLS = "The tool calls were not recorded."
PARTLY_RECORDED = "Part of the run was not recorded."


class ToolHistory(Struct, gc=False):
    calls: list[ToolUse]
    complete: bool
    """False when more calls may have happened."""


def tool_history(case: EvalCase) -> ToolHistory | None:
    """The tool calls that were seen, or None when there is no telling."""
    if run := case.run:
        return None if run.tool_calls is None else ToolHistory(run.tool_calls, run.all_calls_seen)
    if case.agent_trace is None:
        return None
    calls = [ToolUse(call.name, call.arguments, call.result) for step in case.agent_trace for call in step.tool_calls]
    return ToolHistory(calls, complete=True)


def answer_unrecorded(case: EvalCase, output: str) -> bool:
    """Whether an empty `output` only stands in for an answer that the trace lacks."""
    return not output and (run := case.run) is not None and run.output is None
