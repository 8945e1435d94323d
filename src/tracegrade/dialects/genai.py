"""OpenTelemetry's GenAI conventions: current, draft and older attribute names."""

from tracegrade.dialects import common
from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.parts import gemini_outcome
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.values import as_list, unflatten
from tracegrade.dialects.vercel import DIALECT as VERCEL
from tracegrade.model.spans import KIND_INTERNAL, KIND_SERVER, STATUS_ERROR, Span

OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "response", "responses"), "model"),
    **dict.fromkeys(("chat.completions", "chat.streaming_completions", "text.completions"), "model"),
    **dict.fromkeys(("call_llm", "llm_call", "llm", "inference", "generate_text", "chat_completion"), "model"),
    **dict.fromkeys(("embeddings", "embedding", "embed"), "embedding"),
    **dict.fromkeys(("retrieval", "retrieve"), "retrieval"),
    **dict.fromkeys(("agent_step", "execute_task", "plan"), "step"),
    **dict.fromkeys(("invoke_agent", "agent_call", "user_prompt"), "agent"),
    **dict.fromkeys(("invoke_workflow", "invoke_swarm", "invoke_graph"), "workflow"),
    **dict.fromkeys(("execute_tool", "tool_call"), "tool"),
    **dict.fromkeys(("guardrail", "guardrail_check", "apply_guardrail", "run_guardrail"), "guardrail"),
    **dict.fromkeys(("create_agent", "schedule_tool_calls", "stt", "tts", "format", "count_tokens"), "other"),
}


STANDARD_CAPTURE_HINT = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY "
    "(true for older instrumentations, which also need their logs exported)."
)
# Frameworks that follow the conventions but not their variable, by the provider or operation that gives them away.
_OWN_SWITCHES = {
    "microsoft.agent_framework": "Set ENABLE_SENSITIVE_DATA=true.",
    "agent_step": VERCEL.capture_hint,
    "autogen": "AutoGen records no content: add openinference-instrumentation-autogen-agentchat.",
}
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.args", "gen_ai.tool.input")
_FIRST_MESSAGES = {"gen_ai.prompt.0.content", "gen_ai.completion.0.content"}
_OTHER_WORK = {"db.system", "db.system.name", "http.route", "messaging.system"}


def _usage(*names: str) -> list[str]:
    return [f"gen_ai.usage.{name}" for name in names]


def _infer_kind(span: Span, op: Operation) -> None:
    """Some producers name no operation or one of their own, and a span that dropped attributes may have lost it."""
    attributes = span.attributes
    named = "gen_ai.operation.name" in attributes
    operation, _, subject = span.name.partition(" ")
    if not named and (span.dropped or span.status == STATUS_ERROR) and operation in OPERATIONS and subject:
        op.kind = OPERATIONS[operation]
        op.request_model = op.request_model or (subject if op.kind == "model" else None)
    elif op.tool_name and not (op.tokens or op.response_model) and (op.call_id or not op.request_model):
        op.kind = "tool"
    elif op.request_model or op.response_model:
        if op.tokens or op.outputs or not (named or _only_carries_the_name(span)):
            op.kind, op.inferred = "model", True
    elif (op.inputs or not _FIRST_MESSAGES.isdisjoint(attributes)) and (span.dropped or (op.outputs and op.tokens)):
        op.kind, op.inferred = "model", True


def _only_carries_the_name(span: Span) -> bool:
    """Baggage copies a model's name to every span of a request."""
    if span.kind == KIND_SERVER or not _OTHER_WORK.isdisjoint(span.attributes):
        return True
    is_alone = sum(key.startswith(("gen_ai.", "llm.")) for key in span.attributes) == 1
    return is_alone and span.kind == KIND_INTERNAL and not (span.events or span.status == STATUS_ERROR)


def _doubt_input_count(op: Operation) -> None:
    """Some of Bedrock's instrumentations leave the cache out of it, and only the scope or their own attributes tell."""
    tokens = op.tokens
    is_anyones = all(name.startswith(("GenAI", common.DIALECT.name)) for name in op.layout.dialects)
    if tokens and tokens.cached and not tokens.cache_added and is_anyones:
        tokens.input = None


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind is None:
        _infer_kind(span, op)
    if op.kind in ("agent", "step") and not op.capture_hint:
        op.capture_hint = _OWN_SWITCHES.get(op.provider or str(attributes.get("gen_ai.operation.name")))
    if op.kind == "model":
        if attributes.get("gen_ai.operation.name") == "generate_content":
            op.unwrap_result = gemini_outcome
        if op.tokens is None:  # the provider's own counts, under its own names
            op.tokens = read_usage(unflatten(attributes, "gen_ai.usage.details."))
        if not span.scope and op.provider == "aws.bedrock":
            _doubt_input_count(op)
        if reasons := attributes.get("gen_ai.response.finish_reasons"):
            op.finish_reason = str((as_list(reasons) or [reasons])[-1])
    elif op.kind == "tool":
        op.tool_name = op.tool_name or span.name.removeprefix("execute_tool").strip() or None
        op.inputs[:0] = [attributes[key] for key in _ARGUMENTS if key in attributes]  # some model spans have them too
    elif op.kind == "agent" and not op.agent_name and span.name.startswith("invoke_agent "):
        op.agent_name = span.name.removeprefix("invoke_agent ")


DIALECT = Dialect(
    "GenAI conventions",
    prefixes=("gen_ai.",),
    span_names=("chat ", "execute_tool ", "invoke_agent "),
    kinds={"gen_ai.operation.name": OPERATIONS},
    fields={
        "agent_name": ["gen_ai.agent.name", "gen_ai.workflow.name"],
        "tool_name": ["gen_ai.tool.name"],
        "call_id": ["gen_ai.tool.call.id", "gen_ai.tool.call_id"],
        "conversation_id": ["gen_ai.conversation.id"],
        "provider": ["gen_ai.provider.name", "gen_ai.system"],
        "request_model": ["gen_ai.request.model"],
        "response_model": ["gen_ai.response.model"],
        "response_id": ["gen_ai.response.id"],
        "service_tier": [
            f"{prefix}.{side}.service_tier"
            for side in ("response", "usage", "request")
            for prefix in ("openai", "gen_ai.openai", "anthropic", "gen_ai")
        ],
        "speed": [f"{prefix}.{side}.speed" for side in ("usage", "request") for prefix in ("anthropic", "gen_ai")],
        "user_id": ["gen_ai.user.id", "gen_ai.request.user"],
        "system_prompt": ["gen_ai.system_instructions", "system_prompt"],
        "tools_offered": [
            "gen_ai.tool.definitions",
            "gen_ai.request.tools",
            "gen_ai.request.parameters",
            "gen_ai.agent.tools",
        ],
        "audio_input_tokens": _usage(
            "audio.input_tokens", "input_audio_tokens", "details.input_audio_tokens", "details.audio_prompt_tokens"
        ),
        "audio_output_tokens": _usage("audio.output_tokens", "output_audio_tokens", "details.output_audio_tokens"),
        "web_searches": _usage("server_tool_use.web_search_requests", "details.web_search_requests"),
        "finish_reason": ["gen_ai.response.finish_reason"],
        "input_tokens": _usage("input_tokens", "prompt_tokens"),
        "output_tokens": _usage("output_tokens", "completion_tokens"),
        "total_tokens": _usage("total_tokens"),
        "cache_read_tokens": _usage(
            "cache_read.input_tokens",
            "cache_read_input_tokens",
            "input_tokens.cached",
            "details.cache_read_tokens",
            "details.cached_tokens",
            "cached_tokens",
            "cache_read_tokens",
            "cached_input_tokens",
        ),
        "cache_write_tokens": _usage(
            *("cache_write.input_tokens", "cache_creation.input_tokens", "cache_write_input_tokens"),
            *("cache_creation_input_tokens", "details.cache_write_tokens", "input_tokens.cache_write"),
            *("cache_write_tokens", "cache_creation_tokens"),
        ),
        "reasoning_tokens": _usage(
            "reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens", "output_tokens.reasoning"
        ),
        "inputs": ["gen_ai.input.messages", "gen_ai.prompt", "gen_ai.retrieval.query.text"],
        "outputs": [
            "gen_ai.tool.call.result",
            "gen_ai.tool.result",
            "gen_ai.tool.output",
            "gen_ai.retrieval.documents",
            "gen_ai.output.messages",
            "gen_ai.completion",
        ],
    },
    refine=_refine,
)
