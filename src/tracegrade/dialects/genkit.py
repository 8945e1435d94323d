"""Genkit, which holds each action's input and output as JSON."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    name = as_text(span.attributes.get("genkit:name")) or span.name
    if op.kind in ("model", "embedding"):
        plugin, _, model = name.partition("/")
        op.provider, op.request_model = (plugin, model) if model else (None, name)
        if op.outputs:
            op.add_response(op.outputs.pop())
    elif op.kind == "tool":
        op.tool_name = name
    elif op.kind == "agent":
        op.agent_name = name
    elif name == "generate":
        op.kind = "workflow"
    if span.attributes.get("genkit:state") == "error":
        op.error = op.error or "error"
    if "genkit:metadata:interrupt" in span.attributes:
        op.paused = True


DIALECT = Dialect(
    "Genkit",
    prefixes=("genkit:",),
    kinds={
        "genkit:metadata:subtype": {
            **dict.fromkeys(("flow", "agent"), "agent"),
            **dict.fromkeys(("tool", "tool.v2"), "tool"),
            "model": "model",
            "embedder": "embedding",
            "retriever": "retrieval",
            "evaluator": "ignored",
        },
        "genkit:type": {"flow": "agent", "flowStep": "step"},
    },
    fields={"conversation_id": ["genkit:sessionId"], "inputs": ["genkit:input"], "outputs": ["genkit:output"]},
    refine=_refine,
)
