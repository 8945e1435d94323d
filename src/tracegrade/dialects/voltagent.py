"""VoltAgent. One model span stands for a whole tool loop."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Span

_COUNTS = {
    "input": "prompt",
    "output": "completion",
    "total": "total",
    "cache_read": "cached",
    "reasoning": "reasoning",
}


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind is None and attributes.get("entity.type") in ("agent", "workflow"):
        op.kind = "other" if "span.type" in attributes else attributes["entity.type"]
    if op.kind == "agent":
        op.agent_name = op.agent_name or as_text(attributes.get("entity.name"))
    elif op.kind == "model":
        op.usage_covers = "last_step"


DIALECT = Dialect(
    "VoltAgent",
    prefixes=("voltagent.", "entity.type"),
    fields={
        "request_model": ["llm.model", "ai.model.name"],
        "finish_reason": ["llm.finish_reason"],
        "system_prompt": ["agent.instructions"],
        "inputs": ["llm.messages"],
        **{f"{ours}_tokens": [f"llm.usage.{name}_tokens", f"usage.{name}_tokens"] for ours, name in _COUNTS.items()},
    },
    refine=_refine,
    capture_hint="VoltAgent records content by default: check what the exporter removes.",
)
