"""What the agent was set up with: its system prompt and its tools."""

from itertools import islice

from tracegrade.dialects.instructions import system_prompt_of, tools_recorded_on, tools_requested_by
from tracegrade.importing.draft import Draft
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.model.runs import OfferedTool

_NEAREST_STEPS = 12


def add_setup(draft: Draft) -> None:
    """The system prompt is the first main call's. The tools are those that any of the run's agents was offered."""
    run, scope, main = draft.run, draft.scope, draft.main
    first = main[0] if main else scope.roots[0]
    run.system_prompt = _system_prompt(first)
    openers: dict[object, Node] = {}
    side_calls = []
    for call in scope.calls:
        if call.side:
            side_calls.append(call)
        else:
            place = _steps_above(call) if scope.has_stages else None
            openers.setdefault((call.agent, call.tool, place, call.op.layout.fields.get("tools_offered")), call)
    others = [*openers.values(), *side_calls]
    for call in others if len(others) > 1 else ():
        if (text := _system_prompt(call)) and text != run.system_prompt:
            run.other_prompts.setdefault(_name_beside(call, first), text)
    offered: dict[str, OfferedTool] = {}
    for call in openers.values():
        if call.op.span.dropped or call.op.cut_at:  # a part of the list would make the rest look invented
            return
        for tool in _offered_to(call):
            offered.setdefault(tool.name, tool)
    run.tools_offered = list(offered.values()) or None


def _system_prompt(call: Node) -> str | None:
    """The call's own, or else that on its agent's span."""
    if text := system_prompt_of(call.op):
        return text
    agent = next((node for node in call.lineage() if node.op.kind == "agent"), None)
    return system_prompt_of(agent.op) if agent else None


def _steps_above(call: Node) -> tuple[str, ...]:
    return tuple(node.op.span.name for node in islice(call.lineage(), _NEAREST_STEPS) if node.op.kind in WRAPPERS)


def _name_beside(call: Node, first: Node) -> str:
    """Its agent's, or else that of the outermost step or tool around it that is not around the first call."""
    if call.agent and call.agent != first.agent:
        return call.agent
    shared = set(first.lineage())
    own = [node for node in call.lineage() if node not in shared and node.op.kind in (*WRAPPERS, "tool")]
    return own[-1].op.tool_name or own[-1].op.span.name if own else ""


def _offered_to(call: Node) -> list[OfferedTool]:
    if tools := tools_recorded_on(call.op) or tools_requested_by(call.op):
        return tools
    agent = next((node for node in call.lineage() if node.op.kind == "agent"), None)
    return tools_recorded_on(agent.op) if agent else []
