"""Pydantic AI, on top of the GenAI conventions."""

from functools import partial
from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.tokens import as_count
from tracegrade.dialects.values import as_dict, as_list
from tracegrade.model.spans import Span


def _opening_messages(conversation: Any, first_new: int) -> list[Any]:
    """The conversation up to this run's first reply. Later user messages are the framework's retry prompts."""
    messages = as_list(conversation)
    replies = (
        n for n, message in enumerate(messages) if n >= first_new and as_dict(message).get("role") == "assistant"
    )
    return messages[: next(replies, None)]


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if conversation := attributes.get("pydantic_ai.all_messages"):
        first_new = as_count(attributes.get("pydantic_ai.new_message_index")) or 0
        op.inputs.append(partial(_opening_messages, conversation, first_new))
    if op.kind is None and "agent_name" in attributes:
        op.kind = "agent"
    if "final_result" in attributes:
        op.outputs.insert(0, {"role": "assistant", "content": [{"type": "text", "text": attributes["final_result"]}]})


DIALECT = Dialect(
    "Pydantic AI",
    prefixes=("pydantic_ai.", "final_result", "tool_arguments", "all_messages_events"),
    fields={
        "agent_name": ["agent_name"],
        "request_model": ["model_name"],
        "input_tokens": ["gen_ai.aggregated_usage.input_tokens"],
        "output_tokens": ["gen_ai.aggregated_usage.output_tokens"],
        "cache_read_tokens": ["gen_ai.aggregated_usage.cache_read.input_tokens"],
        "cache_write_tokens": ["gen_ai.aggregated_usage.cache_creation.input_tokens"],
        "inputs": ["tool_arguments", "all_messages_events"],
        "outputs": ["tool_response"],
    },
    refine=_refine,
    capture_hint="Pass InstrumentationSettings(include_content=True).",
)
