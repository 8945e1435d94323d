"""A run's list of tool calls, and whether the trace can tell that it is whole."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from tracegrade.dialects import Operation
from tracegrade.dialects.shapes.model import Message, ToolReply
from tracegrade.importing.answer_tools import is_answer_tool
from tracegrade.importing.content import wants_tools
from tracegrade.importing.draft import Draft
from tracegrade.importing.model_calls import start_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.tool_calls import sightings, tool_use
from tracegrade.importing.tool_requests import ModelTurn, remembered_steps, requested_steps
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import requests_in, this_turn
from tracegrade.importing.usage import timing
from tracegrade.model.runs import AgentRun, ToolUse
from tracegrade.model.spans import TRACE_SUMMARY_ID


def add_tools(draft: Draft) -> None:
    """After `find_steps` and `find_calls`, and once the run's output is set."""
    run, scope, main, turn = draft.run, draft.scope, draft.main, draft.turn
    uses = _uses(draft) if draft.sightings else []
    if scope.tools or _messages_tell(run, scope, main, turn):
        run.tool_calls = uses
        if scope.tools and not requests_in(turn) and _a_request_left_no_span(scope, main):
            run.gaps.append("missing_spans")
    elif uses:
        run.tool_calls = uses
        run.gaps.append("missing_spans")
    else:
        run.gaps.append("tool_calls_not_recorded")
    for use in uses:
        if use.succeeded is None and "unfinished" not in run.gaps:
            run.gaps.append("tool_status_not_recorded")
        if type(use.arguments) is str:
            run.gaps.append("invalid_tool_arguments")


def find_steps(draft: Draft) -> None:
    run, scope, main = draft.run, draft.scope, draft.main
    steps = requested_steps(scope.calls)
    if main:
        holder = main[-1] if main[-1].op.inputs else next((c for c in reversed(main) if c.op.inputs), main[-1])
        turn = this_turn(holder.op.prompt())
    else:
        holder = next((node for node in scope.nodes if node.op.kind in WRAPPERS and node.op.outputs), scope.roots[0])
        turn = this_turn(holder.op.reply()) if holder.op.kind in WRAPPERS else []
    if turn and (remembered := remembered_steps(turn, holder, steps)):
        steps = sorted(steps + remembered, key=lambda step: step.time_ns)
        unread = sum(not (call.op.error or requests_in(call.op.reply())) for call in main[:-1])
        if main and len(remembered) > unread:
            run.gaps.append("missing_spans")
    draft.steps, draft.turn = steps, turn


def find_calls(draft: Draft) -> None:
    if draft.steps or draft.scope.tools:
        draft.sightings = sightings(draft.steps, _tool_spans(draft.scope, draft.steps))


def _uses(draft: Draft) -> list[ToolUse]:
    run, scope = draft.run, draft.scope
    told: dict[str | None, ToolReply] = {
        reply.call_id: reply for message in draft.turn for reply in message.replies if reply.call_id
    }
    uses: list[ToolUse] = []
    previous, number = None, -1
    last = draft.main[-1] if draft.main else None
    for seen in draft.sightings:
        use = tool_use(seen, scope.calls, told, draft.found)
        never_ran = seen.node is None and use.result is None and use.succeeded is None
        if use.name == scope.answer_tool or is_answer_tool(use.name):
            continue
        if never_ran and seen.step and not (seen.request and seen.request.hosted):
            if seen.step.caller.side or (run.output is not None and seen.step.caller is last):
                continue  # the way in which the model handed over a verdict or its answer
            if scope.tools and run.output is not None and seen.step.caller.op.reply():
                run.gaps.append("missing_spans")
        if seen.step is None or seen.step is not previous:
            previous, number = seen.step, number + 1
            use.thought = (seen.step and seen.step.thought) or None
        use.step = number
        if seen.node:
            if not (seen.node.op.tool_name or seen.step):  # it may have been any tool
                run.gaps.append("missing_spans")
            use.start_ms, use.latency_ms = timing(seen.node.op.span, draft.origin_ns)
        uses.append(use)
    return uses


def _tool_spans(scope: Scope, steps: list[ModelTurn]) -> list[Node]:
    """A traced function is a tool, whatever kind of span it has, when the model asked for it by that name."""
    untraced: set[str | None] = {request.name for step in steps for request in step.requests}
    for node in scope.tools:
        untraced.discard(node.op.tool_name)
    if not untraced:
        return scope.tools
    functions = []
    for node in scope.nodes:
        op = node.op
        if op.span.name in untraced and op.kind in (None, "workflow", "step") and op.span.start_ns > steps[0].time_ns:
            op.tool_name = op.span.name
            if not (node.parent and node.parent.op.tool_name == op.tool_name):
                functions.append(node)
    return sorted(scope.tools + functions, key=start_of)


def _reply_recorded(op: Operation) -> bool:
    reply = op.reply()
    return bool(requests_in(reply)) or (not wants_tools(op) and any(message.text is not None for message in reply))


def _a_request_left_no_span(scope: Scope, main: list[Node]) -> bool:
    """With content off: whether a model stopped for tools, and was called again with no tool span between."""
    starts = list(map(start_of, scope.tools))
    return any(
        wants_tools(call.op)
        and not _reply_recorded(call.op)
        and bisect_left(starts, start_of(call)) == bisect_right(starts, following.op.span.start_ns)
        for call, following in pairwise(main)
    )


def _messages_tell(run: AgentRun, scope: Scope, main: list[Node], turn: list[Message]) -> bool:
    """With no tool spans: whether the trace shows every call that was asked for."""
    if not any(node.op.kind for node in scope.nodes):  # a request that failed before the agent began
        return not scope.broken
    if len(scope.nodes) == 1 and scope.roots[0].op.span.span_id == TRACE_SUMMARY_ID:
        return False
    if not main:  # an agent that runs on another server works out of sight
        return bool(requests_in(turn)) or not (scope.broken or "server.address" in scope.roots[0].op.span.attributes)
    answered = [call.op for call in scope.calls if not (call.op.error or call.side)]
    unread = [op for op in answered if not _reply_recorded(op)]
    if not unread:
        return not scope.broken or bool(answered)
    last = main[-1].op
    if requests_in(turn):  # the last prompt shows every call before it
        return unread[-1] is not last or run.output is not None or bool(last.finish_reason and not wants_tools(last))
    # One call that did not stop for tools, and nothing after it. Finish reasons alone say "stop" too often.
    only = answered[0]
    enclosed = scope.has_agent() or (only.finish_reason is not None and scope.roots[0].op is not only)
    return len(main) == 1 and not wants_tools(only) and not scope.broken and (enclosed or run.output is not None)
