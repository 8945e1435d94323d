"""What a run is filed under, and whether the user asked for it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from tracegrade.dialects import Operation
from tracegrade.dialects.app_attributes import is_app_attribute, label_text
from tracegrade.dialects.common import ENVIRONMENT, RELEASE
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_dict, as_text, to_json
from tracegrade.importing.scope import Scope
from tracegrade.importing.settings import ImportSettings
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection, is_only_an_attribute
from tracegrade.model.spans import KIND_CLIENT, Attributes

MAX_ATTRIBUTES = 48
_RUN_FIELDS = {
    **{name: name for name in ("service", "agent", "environment", "release", "user_id", "conversation_id")},
    **{name: f"{name}_id" for name in ("user", "conversation")},
}


def operations_of(scope: Scope) -> list[Operation]:
    """The run's own operations, outermost first and side calls last, then those above it."""
    ops = [node.op for node in scope.nodes if not node.side]
    if len(ops) < len(scope.nodes):
        ops += [node.op for node in scope.nodes if node.side]
    if (first := scope.nodes[0]).parent:
        ops += [node.op for node in first.parent.lineage()]
    return ops


def _values(ops: list[Operation], key: str) -> Iterator[str]:
    for op in ops:
        value: Any = op.span.attributes.get(key, op.span.resource.get(key))
        if value is not None:
            for item in value if type(value) is list else (value,):
                yield item if type(item) is str else to_json(item)


def add_labels(run: AgentRun, ops: list[Operation], settings: ImportSettings) -> None:
    agent_kind, resource = None, ops[0].span.resource
    for op in ops:
        if op.kind and not run.service:
            run.service = as_text(op.span.resource.get("service.name"))
            resource = op.span.resource
        if op.agent_name and (run.agent is None or (op.kind == "agent" and agent_kind == "workflow")):
            run.agent, agent_kind = op.agent_name, op.kind
        if op.conversation_id or op.case_id or op.user_id or op.release or op.environment:
            run.conversation_id = run.conversation_id or op.conversation_id
            run.case_id = run.case_id or op.case_id
            run.user_id = run.user_id or op.user_id
            run.release = run.release or op.release
            run.environment = run.environment or op.environment
        if op.tags:
            run.tags += [tag for tag in op.tags if tag not in run.tags]
    run.release = run.release or as_text(first_of(resource, *RELEASE))
    run.environment = run.environment or as_text(first_of(resource, *ENVIRONMENT))
    _add_own(run.attributes, resource, filter(is_app_attribute, resource))
    for key in settings.tags:
        if (value := next(_values(ops, key), None)) is not None:
            run.tags.append(f"{key}={value}")


def add_attributes(run: AgentRun, scope: Scope) -> None:
    if found := _span_labels(scope):
        said = (run.input, run.output)
        labels = (item for item in (run.attributes | found).items() if item[1] not in said)
        run.attributes = dict(islice(labels, MAX_ATTRIBUTES))


def _span_labels(scope: Scope) -> dict[str, str]:
    """They outrank the resource's, and the outermost span's those below. What is inside a call is the call's."""
    found: dict[str, str] = {}
    root = scope.roots[0]
    for node in (*root.lineage(), *scope.nodes):
        op = node.op
        if op.layout.app_keys and node.host is None and (op.kind or op.span.kind != KIND_CLIENT):
            # Producers put a call's parameters on its span under bare names.
            is_call = op.kind in ("model", "tool", "embedding", "retrieval")
            _add_own(found, op.span.attributes, (key for key in op.layout.app_keys if not is_call or "." in key))
    if passed_on := root.op.span.attributes.get("metadata"):
        given = {f"metadata.{key}": value for key, value in as_dict(passed_on).items()}
        _add_own(found, given, filter(is_app_attribute, given))
    return found


def _add_own(found: dict[str, str], attributes: Attributes, keys: Iterable[str]) -> None:
    for key in keys:
        if key not in found and len(found) < MAX_ATTRIBUTES and (text := label_text(attributes[key])):
            found[key] = text


def is_selected(ops: list[Operation], trace_id: str, start_ns: int, selection: Selection) -> bool:
    """By all but its attributes, which need its labels."""
    if selection.since_ns is not None and start_ns < selection.since_ns:
        return False
    if selection.until_ns is not None and start_ns >= selection.until_ns:
        return False
    if selection.service is not None and selection.service not in _values(ops, "service.name"):
        return False
    return selection.samples(trace_id)


def has_label(run: AgentRun, scope: Scope, ops: list[Operation], key: str, value: str) -> bool:
    """As an attribute of any span, or under a name by which runs are grouped."""
    if value in _values(ops, key):
        return True
    if is_only_an_attribute(key):
        return False
    if key == "model":
        return any(value in (op.request_model, op.response_model) for op in ops)
    if key in _RUN_FIELDS and getattr(run, _RUN_FIELDS[key]) == value:
        return True
    labels = _span_labels(scope)
    return value in (labels.get(key), labels.get(f"metadata.{key}")) or f"{key}={value}" in run.tags
