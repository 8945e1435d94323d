"""Mastra, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_dict
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    """Before version 1, a span has its input and output under those names, and a step has the provider's response."""
    attributes = span.attributes
    if op.kind == "step" and "modelId" in attributes:
        op.kind = "model"
        op.inputs.append(as_dict(attributes.get("input")).get("body"))
        op.add_facts(as_dict(attributes.get("body")))
    if op.kind == "model" and "text" in (made := as_dict(attributes.get("output"))):
        op.outputs = [{"role": "assistant", "content": made["text"] or None, "tool_calls": made.get("toolCalls")}]


DIALECT = Dialect(
    "Mastra",
    prefixes=("mastra.",),
    kinds={
        "mastra.span.type": {
            "agent_run": "agent",
            "workflow_run": "workflow",
            "model_step": "step",
            "scorer_run": "ignored",
        }
    },
    fields={
        "conversation_id": ["mastra.metadata.threadId"],
        "user_id": ["mastra.metadata.userId", "mastra.metadata.resourceId"],
        "inputs": ["mastra.agent_run.input", "mastra.workflow_run.input"],
        # Not the agent's own output, which runs every step's text together.
        "outputs": ["mastra.workflow_run.output", "mastra.model_step.output"],
    },
    refine=_refine,
    capture_hint="Leave hideInput and hideOutput out of tracingOptions.",
)
