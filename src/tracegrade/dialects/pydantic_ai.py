"""Pydantic AI, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if conversation := attributes.get("pydantic_ai.all_messages"):
        op.inputs.append(conversation)
    if op.kind is None and "agent_name" in attributes:
        op.kind = "agent"
    if "final_result" in attributes:
        op.outputs.insert(0, {"role": "assistant", "content": [{"type": "text", "text": attributes["final_result"]}]})


DIALECT = Dialect(
    "Pydantic AI",
    prefixes=("pydantic_ai.", "final_result", "tool_arguments", "all_messages_events", "model_request_parameters"),
    fields={
        "agent_name": ["agent_name"],
        "request_model": ["model_name"],
        "input_tokens": ["gen_ai.aggregated_usage.input_tokens"],
        "output_tokens": ["gen_ai.aggregated_usage.output_tokens"],
        "cache_read_tokens": ["gen_ai.aggregated_usage.cache_read.input_tokens"],
        "cache_write_tokens": ["gen_ai.aggregated_usage.cache_creation.input_tokens"],
        "tools_offered": ["model_request_parameters"],
        "inputs": ["tool_arguments", "all_messages_events"],
        "outputs": ["tool_response"],
    },
    refine=_refine,
    capture_hint="Pass InstrumentationSettings(include_content=True).",
)
