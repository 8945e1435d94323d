"""Langfuse's SDK."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import combine
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Span

_PREFIX = "langfuse.observation."


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind in ("model", "embedding"):
        op.tokens = combine(op.tokens, read_usage(attributes.get(f"{_PREFIX}usage_details")))
    elif op.kind == "tool":
        op.tool_name = op.tool_name or span.name
    elif op.kind in ("agent", "workflow"):
        op.agent_name = op.agent_name or (span.name if op.kind == "agent" else None)
    if attributes.get(f"{_PREFIX}level") == "ERROR":
        op.error = as_text(attributes.get(f"{_PREFIX}status_message")) or "error"


DIALECT = Dialect(
    "Langfuse",
    prefixes=(_PREFIX, "langfuse.trace."),
    kinds={
        f"{_PREFIX}type": {
            "agent": "agent",
            "chain": "workflow",
            "span": "workflow",
            "generation": "model",
            "embedding": "embedding",
            "tool": "tool",
            "retriever": "retrieval",
            "guardrail": "guardrail",
            "evaluator": "ignored",
        }
    },
    fields={
        "conversation_id": ["langfuse.session.id"],
        "user_id": ["langfuse.user.id"],
        "release": ["langfuse.release"],
        "environment": ["langfuse.environment"],
        "tools_offered": [f"{_PREFIX}metadata.tools"],
        "response_model": [f"{_PREFIX}model.name"],
        "inputs": [f"{_PREFIX}input", "langfuse.trace.input"],
        "outputs": [f"{_PREFIX}output", "langfuse.trace.output"],
    },
    refine=_refine,
    not_content=(f"{_PREFIX}usage_details",),
    capture_hint="Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and let the mask function keep the content.",
)
