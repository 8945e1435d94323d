"""The Vercel AI SDK up to version 6. Later versions speak the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.parts import first_of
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


DIALECT = Dialect(
    "Vercel AI SDK",
    prefixes=("ai.operationId",),
    kinds={"ai.operationId": _KINDS},
    fields={
        "agent_name": ["ai.telemetry.functionId"],
        "tool_name": ["ai.toolCall.name"],
        "call_id": ["ai.toolCall.id"],
        "conversation_id": [f"ai.telemetry.metadata.{name}Id" for name in ("conversation", "session", "thread")],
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
