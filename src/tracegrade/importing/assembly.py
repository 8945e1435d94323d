"""The operations of one run to its record."""

from itertools import chain

from tracegrade.dialects import STANDARD_CAPTURE_HINT, Operation
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.shapes.tools import read_documents
from tracegrade.importing.content import Ending, read_ending, read_question, wrappers_of
from tracegrade.importing.history import history
from tracegrade.importing.instructions import add_instructions
from tracegrade.importing.media import SMALLEST_INLINE, MediaList
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.splitting import Scope
from tracegrade.importing.tool_list import add_tools
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import turn_start
from tracegrade.importing.usage import add_usage
from tracegrade.model.runs import AgentRun

_USUAL_LIMITS = {4095, *(2**power for power in range(7, 21)), *range(500, 100_001, 500)}


def fill_run(run: AgentRun, scope: Scope, origin_ns: int, settings: ImportSettings) -> None:
    found = Message("tool")
    main = scope.main_calls
    _add_question(run, scope, main, found)
    add_instructions(run, scope, main)
    ending = _read_ending(scope, main)
    run.output, run.error = ending.output, ending.error
    if ending.unfinished:
        run.gaps.append("unfinished")
    if scope.broken:
        run.gaps.append("missing_spans")
    add_tools(run, scope, origin_ns, found)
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
        run.history = history(prompt[:start], first.op) if start else []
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
        never_ended = last.op.span.start_ns > 0 and not (root or last).op.span.end_ns
        ending.unfinished = ending.error is None and (ending.unfinished or never_ended or not (main or wrappers))
    return ending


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
    for use in chain(run.tool_calls or (), *(turn.get("tool_calls", ()) for turn in run.history)):
        use.arguments, use.result = media.take_from(use.arguments), media.take_from(use.result)
    run.media = list(media.items)


def _was_cut(text: str, ops: list[Operation], gaps: list[str]) -> bool:
    """Whether it is marked so, or is as long as JSON that was cut or as a usual limit that nothing exceeds."""
    if gaps and any(op.cut_at == len(text) or (op.cut_mark and text.endswith(op.cut_mark)) for op in ops):
        return True
    if len(text) not in _USUAL_LIMITS:
        return False
    holders = [holder for op in ops for holder in (op.span.attributes, *(event.attributes for event in op.span.events))]
    values = [value for holder in holders for value in holder.values() if type(value) is str]
    return text in values and max(map(len, values)) == len(text)


def _add_content_gaps(run: AgentRun, scope: Scope, ending: Ending) -> None:
    ops = [node.op for node in scope.nodes]
    run.gaps += [gap for op in ops for gap in op.gaps]
    if run.input and _was_cut(run.input, ops, run.gaps):
        run.input = None
        run.gaps.append("truncated_attribute")
    if run.output and _was_cut(run.output, ops, run.gaps):
        run.output = None
        run.gaps.append("truncated_attribute")
    if "truncated_attribute" in run.gaps:
        return
    no_answer = run.output is None and run.error is None and not ending.unfinished
    if no_answer or (run.input is None and run.error is None and (scope.calls or not ending.unfinished)):
        run.gaps.append("content_not_recorded")
        hints = (node.op.capture_hint for node in scope.calls + scope.nodes if node.op.kind)
        run.capture_hint = next(filter(None, hints), STANDARD_CAPTURE_HINT)
