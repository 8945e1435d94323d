"""Strands Agents, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.tools import bedrock_outcome
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    if op.provider == "strands-agents":  # the framework, not whoever served the model
        op.provider = None
    if op.kind == "agent":
        op.usage_covers = "lifetime"
    elif op.kind == "tool":
        op.unwrap_result = bedrock_outcome
    if "error" in (span.attributes.get("gen_ai.tool.status"), span.attributes.get("tool.status")):
        op.error = op.error or "error"


DIALECT = Dialect(
    "Strands",
    prefixes=("gen_ai.event.start_time", "gen_ai.tool.status", "event_loop."),
    scopes=("strands",),
    kinds={"gen_ai.operation.name": {"execute_event_loop_cycle": "step"}},
    refine=_refine,
    capture_hint="Take gen_ai_unredacted_attributes out of OTEL_SEMCONV_STABILITY_OPT_IN.",
)
