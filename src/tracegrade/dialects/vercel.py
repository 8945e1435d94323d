"""The Vercel AI SDK up to version 6. Later versions speak the GenAI conventions."""

from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import Tokens
from tracegrade.dialects.values import as_dict
from tracegrade.model.spans import Span

_KINDS: dict[str, Kind] = {"ai.toolcall": "tool", "ai.embed.doembed": "embedding", "ai.embedmany.doembed": "embedding"}
for _verb in ("generate", "stream"):
    for _noun in ("text", "object"):
        _KINDS |= {f"ai.{_verb}{_noun}": "agent", f"ai.{_verb}{_noun}.do{_verb}": "model"}


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind in ("model", "agent"):
        text = first_of(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
        calls = first_of(attributes, "ai.response.toolCalls", "ai.result.toolCalls")
        if text is not None or calls is not None:
            op.outputs.append({"role": "assistant", "content": text, "tool_calls": op.data(calls)})
    elif op.kind is None:
        op.kind = "other"
    if op.kind == "model" and op.tokens and "ai.usage.inputTokenDetails.noCacheTokens" not in attributes:
        _add_provider_counts(op.tokens, as_dict(attributes.get("ai.response.providerMetadata")))


def _add_provider_counts(tokens: Tokens, metadata: dict[str, Any]) -> None:
    """Before version 6, cache counts are left to each provider, and so is whether the input includes them."""
    for provider, details in metadata.items():
        details = as_dict(details)
        counts = read_usage({"input": tokens.input, **details, **as_dict(details.get("usage"))})
        if counts:
            tokens.cache_read = tokens.cache_read or counts.cache_read
            tokens.cache_write = tokens.cache_write or counts.cache_write
            tokens.reasoning = tokens.reasoning or counts.reasoning
        if provider in ("anthropic", "bedrock"):
            tokens.include_cache()


DIALECT = Dialect(
    "Vercel AI SDK",
    prefixes=("ai.operationId",),
    kinds={"ai.operationId": _KINDS},
    fields={
        "agent_name": ["ai.telemetry.functionId"],
        "tool_name": ["ai.toolCall.name"],
        "call_id": ["ai.toolCall.id"],
        "conversation_id": [f"ai.telemetry.metadata.{name}Id" for name in ("conversation", "session", "thread")],
        "user_id": ["ai.telemetry.metadata.userId"],
        "tools_offered": ["ai.prompt.tools"],
        "provider": ["ai.model.provider"],
        "request_model": ["ai.model.id"],
        "response_model": ["ai.response.model"],
        "response_id": ["ai.response.id"],
        "finish_reason": ["ai.response.finishReason"],
        "input_tokens": ["ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"],
        "output_tokens": ["ai.usage.outputTokens", "ai.usage.completionTokens"],
        "total_tokens": ["ai.usage.totalTokens"],
        "cache_read_tokens": ["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
        "cache_write_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
        "reasoning_tokens": ["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"],
        "inputs": ["ai.toolCall.args", "ai.toolCall.input", "ai.prompt.messages", "ai.prompt"],
        "outputs": ["ai.toolCall.result", "ai.toolCall.output"],
    },
    refine=_refine,
    capture_hint="Leave recordInputs and recordOutputs on in the call's telemetry settings.",
)
