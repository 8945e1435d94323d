"""The operations of one run to its record."""

from tracegrade.dialects import STANDARD_CAPTURE_HINT, Operation
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.shapes.tools import read_documents
from tracegrade.importing.content import Ending, read_ending, read_question, wants_tools, wrappers_of
from tracegrade.importing.media import SMALLEST_INLINE, MediaList
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.splitting import Scope
from tracegrade.importing.tool_calls import sightings, tool_use
from tracegrade.importing.tool_requests import Step, remembered_steps, requested_steps
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import history, this_turn, turn_start
from tracegrade.importing.usage import add_usage, timing
from tracegrade.model.runs import AgentRun, ToolUse


def fill_run(run: AgentRun, scope: Scope, origin_ns: int, settings: ImportSettings) -> None:
    found = Message("tool")
    main = scope.main_calls
    _add_question(run, scope, main, found)
    ending = _read_ending(scope, main)
    run.output, run.error = ending.output, ending.error
    if ending.unfinished:
        run.gaps.append("unfinished")
    if scope.broken:
        run.gaps.append("missing_spans")
    _add_tools(run, scope, main, origin_ns, found)
    add_usage(run, scope, origin_ns)
    retrievals = [node.op for node in scope.nodes if node.op.kind == "retrieval"]
    if retrievals:
        run.documents = list(dict.fromkeys(text for op in retrievals for text in _documents(op)))
    _add_media(run, found, settings)
    _add_content_gaps(run, scope, ending)


def _limit(scope: Scope) -> Node | None:
    return scope.roots[0] if len(scope.roots) == 1 else None


def _add_question(run: AgentRun, scope: Scope, main: list[Node], found: Message) -> None:
    first = main[0] if main else next((n for n in scope.nodes if n.op.kind in WRAPPERS), scope.roots[0])
    wrappers = wrappers_of(first, _limit(scope))
    prompt = first.op.prompt() if main else []
    run.input = read_question(wrappers, prompt)
    if not prompt and wrappers:
        prompt = wrappers[0].prompt()
    start = turn_start(prompt)
    if start >= 0:
        run.history = history(prompt) if start else []
        found.attachments += prompt[start].attachments


def _read_ending(scope: Scope, main: list[Node]) -> Ending:
    root = _limit(scope)
    in_agents = [call for call in main if call.top and call.top.op.kind == "agent"]
    if in_agents and in_agents[-1].top and in_agents[-1].top.op.outputs:
        main = in_agents  # calls after the agent has answered, for a title or a check, are not the answer
    wrappers = [node for node in scope.nodes if node.op.kind in WRAPPERS and node.tool is None] if not main else []
    last = main[-1] if main else wrappers[-1] if wrappers else scope.roots[-1]
    ending = read_ending(wrappers_of(last, root), [call.op for call in main])
    if ending.error is None and root and root.op.error and root.op.kind != "tool":
        return Ending(error=root.op.error)
    if ending.output is None and ending.error is None:
        ending.error = next((n.op.error for n in last.lineage() if n.op.error and n.op.kind != "tool"), None)
        ending.unfinished = ending.error is None and (ending.unfinished or not (main or wrappers))
    return ending


def _steps(run: AgentRun, scope: Scope, main: list[Node]) -> tuple[list[Step], list[Message]]:
    """Every step that the messages show, and this turn's messages as the last call saw them."""
    steps = requested_steps(scope.calls)
    if main:
        holder = next((call for call in reversed(main) if call.op.inputs), main[-1])
        turn = this_turn(holder.op.prompt())
    else:
        holder = next((node for node in scope.nodes if node.op.kind in WRAPPERS and node.op.outputs), scope.roots[0])
        turn = this_turn(holder.op.reply()) if holder.op.kind in WRAPPERS else []
    if turn and (remembered := remembered_steps(turn, holder, steps)):
        steps = sorted(steps + remembered, key=lambda step: step.time_ns)
        unread = sum(not call.op.error and not _reply_recorded(call.op) for call in main[:-1])
        if main and len(remembered) > unread:
            run.gaps.append("missing_spans")
    return steps, turn


def _reply_recorded(op: Operation) -> bool:
    reply = op.reply()
    return any(message.requests or message.text is not None for message in reply) and (
        not wants_tools(op) or any(message.requests for message in reply)
    )


def _add_tools(run: AgentRun, scope: Scope, main: list[Node], origin_ns: int, found: Message) -> None:
    steps, turn = _steps(run, scope, main)
    failures = {reply.call_id or "" for message in turn for reply in message.replies if reply.succeeded is False}
    uses: list[ToolUse] = []
    previous, number = None, -1
    for seen in sightings(steps, scope.tools) if steps or scope.tools else ():
        use = tool_use(seen, scope.calls, failures, found)
        never_ran = seen.node is None and use.result is None and use.succeeded is None
        if never_ran and run.output is not None and seen.step and seen.step.index == len(scope.calls) - 1:
            continue  # the way in which the model handed over its answer
        if seen.step is None or seen.step is not previous:
            previous, number = seen.step, number + 1
            use.thought = (seen.step and seen.step.thought) or None
        use.step = number
        if seen.node:
            use.start_ms, use.latency_ms = timing(seen.node.op.span, origin_ns)
        uses.append(use)
    if scope.tools or _messages_tell(scope, main, turn, run):
        run.tool_calls = uses
    elif uses:
        run.tool_calls = uses
        run.gaps.append("missing_spans")
    else:
        run.gaps.append("tool_calls_not_recorded")
    if any(use.succeeded is None for use in uses) and "unfinished" not in run.gaps:
        run.gaps.append("tool_status_not_recorded")
    if any(type(use.arguments) is str for use in uses):
        run.gaps.append("invalid_tool_arguments")


def _messages_tell(scope: Scope, main: list[Node], turn: list[Message], run: AgentRun) -> bool:
    """With no tool spans: whether the trace shows every call that was asked for."""
    answered = [call.op for call in scope.calls if not call.op.error]
    unread = [op for op in answered if not _reply_recorded(op)]
    if not unread:
        return not scope.broken or bool(answered)
    last = main[-1].op
    if any(message.requests for message in turn):  # the last prompt shows every call before it
        return unread[-1] is not last or run.output is not None or bool(last.finish_reason and not wants_tools(last))
    # One call that did not stop for tools, and nothing after it. Finish reasons alone say "stop" too often.
    only = answered[0]
    enclosed = scope.has_agent() or (only.finish_reason is not None and scope.roots[0].op is not only)
    return len(scope.calls) == 1 and not wants_tools(only) and not scope.broken and (enclosed or run.output is not None)


def _documents(op: Operation) -> list[str]:
    return next(filter(None, (read_documents(op.data(place)) for place in op.outputs)), [])


def _add_media(run: AgentRun, found: Message, settings: ImportSettings) -> None:
    media = MediaList(settings.media_dir)
    for attachment in found.attachments:
        media.add(attachment)
    if run.input and len(run.input) >= SMALLEST_INLINE:
        run.input = media.take_from(run.input)
    if run.output and len(run.output) >= SMALLEST_INLINE:
        run.output = media.take_from(run.output)
    for turn in run.history:
        turn["content"] = media.take_from(turn["content"])
    for use in run.tool_calls or ():
        use.arguments, use.result = media.take_from(use.arguments), media.take_from(use.result)
    run.media = list(media.items)


def _add_content_gaps(run: AgentRun, scope: Scope, ending: Ending) -> None:
    ops = [node.op for node in scope.nodes]
    run.gaps += [gap for op in ops for gap in op.gaps]
    if "truncated_attribute" in run.gaps:
        limits = {op.cut_at for op in ops}  # plain text of exactly that length was cut too, without a sign
        run.input = None if run.input and len(run.input) in limits else run.input
        run.output = None if run.output and len(run.output) in limits else run.output
        return
    no_answer = run.output is None and run.error is None and not ending.unfinished
    if no_answer or (run.input is None and run.error is None and (scope.calls or not ending.unfinished)):
        run.gaps.append("content_not_recorded")
        hints = (node.op.capture_hint for node in scope.calls + scope.nodes if node.op.kind)
        run.capture_hint = next(filter(None, hints), STANDARD_CAPTURE_HINT)
