"""Monocle: names in entity.N.*, and content and usage in span events."""

from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.values import as_dict, as_list, as_text
from tracegrade.model.spans import Span

_ROLES = {"system", "user", "human", "assistant", "ai", "model", "tool"}


def _messages(value: Any) -> Any:
    """Each message is an object whose only key is the role."""
    entries = [as_dict(entry) for entry in as_list(value) or [value]]
    if all(len(entry) == 1 and entry.keys() <= _ROLES for entry in entries):
        return [{"role": role, "content": said} for entry in entries for role, said in entry.items()]
    return value


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    name = as_text(attributes.get("entity.1.name"))
    if op.kind == "model":
        op.request_model = op.request_model or as_text(attributes.get("entity.2.name"))
        op.provider = op.provider or str(attributes.get("entity.1.type", "")).removeprefix("inference.") or None
    elif op.kind == "tool":
        op.tool_name = op.tool_name or name
    elif op.kind == "agent":
        op.agent_name = op.agent_name or name
    for event in span.events:
        fields = event.attributes
        if event.name == "metadata":
            op.tokens = op.tokens or read_usage(fields)
            op.finish_reason = op.finish_reason or as_text(fields.get("finish_reason"))
        elif event.name in ("data.input", "data.output"):
            places, key = (op.inputs, "input") if event.name == "data.input" else (op.outputs, "response")
            places.append(fields.get(key) if op.kind == "tool" else _messages(fields.get(key)))


DIALECT = Dialect(
    "Monocle",
    prefixes=("entity.1.", "monocle_apptrace."),
    scopes=("monocle_apptrace",),
    kinds={
        "span.type": {
            **dict.fromkeys(("agentic.turn", "agentic.request", "agentic.invocation"), "agent"),
            **dict.fromkeys(("agentic.tool.invocation", "agentic.mcp.invocation"), "tool"),
            **dict.fromkeys(("inference", "inference.framework"), "model"),
            "retrieval": "retrieval",
        }
    },
    fields={"conversation_id": ["scope.agentic.session"]},
    refine=_refine,
)
