"""What the agent was set up with: its system prompt and its tools."""

from tracegrade.dialects.instructions import system_prompt_of, tools_recorded_on, tools_requested_by
from tracegrade.importing.scope import Scope
from tracegrade.importing.tree import Node
from tracegrade.model.runs import AgentRun, OfferedTool


def add_setup(run: AgentRun, scope: Scope, main: list[Node]) -> None:
    """The system prompt is the first main call's. The tools are those that any of the run's agents was offered."""
    for node in main[0].lineage() if main else scope.roots[:1]:
        if node.op.kind in ("model", "agent") and (text := system_prompt_of(node.op)):
            run.system_prompt = text
            break
    offered: dict[str, OfferedTool] = {}
    seen = set()
    for call in scope.calls:
        setup = call.agent, call.tool, call.op.layout.fields.get("tools_offered")
        if setup not in seen and not call.side:
            seen.add(setup)
            if call.op.span.dropped or call.op.cut_at:  # a part of the list would make the rest look invented
                return
            for tool in _offered_to(call):
                offered.setdefault(tool.name, tool)
    run.tools_offered = list(offered.values()) or None


def _offered_to(call: Node) -> list[OfferedTool]:
    if tools := tools_recorded_on(call.op) or tools_requested_by(call.op):
        return tools
    agent = next((node for node in call.lineage() if node.op.kind == "agent"), None)
    return tools_recorded_on(agent.op) if agent else []
