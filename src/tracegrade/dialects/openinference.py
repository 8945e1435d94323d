"""OpenInference, from Arize and Phoenix, and its offshoots such as traceAI."""

from functools import partial
from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.messages import text_or_parts
from tracegrade.dialects.shapes.model import LOST
from tracegrade.dialects.values import as_dict, as_text, decode, in_order, unflatten
from tracegrade.model.spans import Attributes, Span

_KIND_KEYS = ("openinference.span.kind", "gen_ai.span.kind", "fi.span.kind")
_KINDS: dict[str, Kind] = {
    "agent": "agent",
    "chain": "workflow",
    "llm": "model",
    "embedding": "embedding",
    "tool": "tool",
    "retriever": "retrieval",
    "guardrail": "guardrail",
    "evaluator": "ignored",
    **dict.fromkeys(("reranker", "prompt"), "other"),
}


def _messages(attributes: Attributes, prefix: str, unnamed_role: str) -> list[dict[str, Any]]:
    entries = in_order(unflatten(attributes, prefix), hole={"message": {"role": LOST}})
    return [_message(as_dict(entry.get("message")), unnamed_role) for entry in entries]


def _message(entry: dict[str, Any], unnamed_role: str) -> dict[str, Any]:
    parts = [as_dict(item.get("message_content")) for item in in_order(entry.get("contents"))]
    parts = [{"type": "text", **part} for part in parts if part.get("type") != "tool_use"]
    calls = [item.get("tool_call") for item in in_order(entry.get("tool_calls"))]
    if "function_call_name" in entry:
        calls.append({"name": entry["function_call_name"], "arguments": entry.get("function_call_arguments_json")})
    return {
        "role": "tool" if "tool_call_id" in entry else entry.get("role", unnamed_role),
        "content": parts or text_or_parts(entry.get("content")),
        "tool_calls": calls,
        "tool_call_id": entry.get("tool_call_id"),
    }


def _api_request(value: Any) -> Any:
    """The request as it was sent, which keeps more than the flattened messages do."""
    request = decode(value)
    if type(request) is dict:
        return request if ("model" in request and "messages" in request) or "contents" in request else None
    return request if type(value) is str and '"toolResult"' in value else None


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    given, returned = attributes.get("input.value"), attributes.get("output.value")
    if op.kind == "tool" and span.name.startswith("handoff to "):  # the model's own call is in its messages
        op.kind = "other"
    if op.kind is None and span.dropped and any(key.startswith("llm.") and "_messages." in key for key in attributes):
        op.kind = "model"
    if op.kind == "model" or op.tokens:
        op.response_model = op.response_model or as_text(attributes.get("llm.model_name"))  # often the requested one
    if op.kind == "model" and "gen_ai.input.messages.0.message.role" in attributes:  # traceAI, which omits tool calls
        op.inputs.append(partial(_messages, attributes, "gen_ai.input.messages.", LOST))
        op.add_response(returned)
        op.outputs.append(partial(_messages, attributes, "gen_ai.output.messages.", "assistant"))
        return
    if op.kind == "model":
        op.inputs += [partial(_api_request, given), partial(_messages, attributes, "llm.input_messages.", LOST), given]
        op.outputs.append(partial(_messages, attributes, "llm.output_messages.", "assistant"))
        op.add_response(returned)
        parameters = as_dict(attributes.get("llm.invocation_parameters"))
        op.request_model = op.request_model or as_text(parameters.get("model"))
        op.speed = op.speed or as_text(parameters.get("speed"))
        return
    if op.kind == "retrieval":
        op.outputs.append(in_order(unflatten(attributes, "retrieval.documents.")))
    elif op.kind == "tool":
        op.inferred = op.tool_name is None
        op.tool_name = op.tool_name or span.name.removesuffix(".__call__")
    op.inputs.append(given)
    op.outputs.append(returned)


DIALECT = Dialect(
    "OpenInference",
    prefixes=("openinference.", "llm.token_count.", "llm.input_messages.", "llm.output_messages.", *_KIND_KEYS),
    kinds=dict.fromkeys(_KIND_KEYS, _KINDS),
    fields={
        "agent_name": ["agent.name"],
        "tool_name": ["tool.name"],
        "call_id": ["tool.id", "tool_call.id", "lc_tool_call_id"],
        "provider": ["llm.provider", "llm.system"],
        "request_model": ["llm.request.model_name"],
        "response_model": ["llm.response.model_name", "embedding.model_name"],
        "finish_reason": ["llm.finish_reason", "llm.output_messages.0.message.finish_reason"],
        "tools_offered": ["llm.tools.*.tool.json_schema", "llm.invocation_parameters"],
        "audio_input_tokens": ["llm.token_count.prompt_details.audio"],
        "audio_output_tokens": ["llm.token_count.completion_details.audio"],
        "input_tokens": ["llm.token_count.prompt"],
        "output_tokens": ["llm.token_count.completion"],
        "total_tokens": ["llm.token_count.total"],
        "cache_read_tokens": ["llm.token_count.prompt_details.cache_read"],
        "cache_write_tokens": ["llm.token_count.prompt_details.cache_write"],
        "reasoning_tokens": ["llm.token_count.completion_details.reasoning"],
    },
    refine=_refine,
    capture_hint="Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and any other OPENINFERENCE_HIDE_*.",
)
