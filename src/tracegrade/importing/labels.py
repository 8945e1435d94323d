"""What a run is filed under, and whether the user asked for it."""

from collections.abc import Iterator
from typing import Any

from tracegrade.dialects import Operation
from tracegrade.dialects.values import as_text, to_json
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.splitting import Scope
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection


def operations_of(scope: Scope) -> list[Operation]:
    """The run's own operations, outermost first, then those above it."""
    ops = [node.op for node in scope.nodes]
    root = scope.roots[0]
    if root.parent and root is scope.nodes[0]:
        ops += [node.op for node in root.parent.lineage()]
    return ops


def _values(ops: list[Operation], key: str) -> Iterator[str]:
    for op in ops:
        value: Any = op.span.attributes.get(key, op.span.resource.get(key))
        if value is not None:
            for item in value if type(value) is list else (value,):
                yield item if type(item) is str else to_json(item)


def add_labels(run: AgentRun, ops: list[Operation], settings: ImportSettings) -> None:
    agent_kind = None
    for op in ops:
        if op.kind and not run.service:
            run.service = as_text(op.span.resource.get("service.name"))
        if op.agent_name and (run.agent is None or (op.kind == "agent" and agent_kind == "workflow")):
            run.agent, agent_kind = op.agent_name, op.kind
        run.conversation_id = run.conversation_id or op.conversation_id
        run.case_id = run.case_id or op.case_id
        if op.tags:
            run.tags += [tag for tag in op.tags if tag not in run.tags]
    for key in settings.tags:
        if (value := next(_values(ops, key), None)) is not None:
            run.tags.append(f"{key}={value}")


def is_selected(ops: list[Operation], trace_id: str, start_ns: int, selection: Selection) -> bool:
    if selection.since_ns is not None and start_ns < selection.since_ns:
        return False
    if selection.until_ns is not None and start_ns >= selection.until_ns:
        return False
    if selection.service is not None and selection.service not in _values(ops, "service.name"):
        return False
    for key, value in selection.attributes:
        if value not in _values(ops, key):
            return False
    return selection.samples(trace_id)
