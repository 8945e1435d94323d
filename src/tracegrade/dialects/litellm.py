"""LiteLLM's OpenTelemetry callback: GenAI attributes, and raw requests as llm.<provider>.<field>."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import combine
from tracegrade.model.spans import Span

_RESPONSE_FIELDS = ("id", "model", "modelVersion", "service_tier", "stop_reason", "usage", "usageMetadata")
_REPLY_FIELDS = ("choices", "content", "candidates", "output")


def _refine(span: Span, op: Operation) -> None:
    op.tokens = combine(op.tokens, read_usage(span.attributes.get("metadata.usage_object")))
    op.on_callers_span = span.name != "litellm_request"
    if op.error:
        op.response_id = None  # its own id for the call, not the provider's


def _read_raw_request(span: Span, op: Operation) -> None:
    if op.kind is not None:
        return
    raw = {}
    for key in span.attributes:
        family, _, name = key.rpartition(".")
        if family.startswith("llm.") and family.count(".") == 1:
            raw[name] = span.attributes[key]
            provider = family.removeprefix("llm.")
    prompt = raw.get("messages") or raw.get("contents") or raw.get("input")
    if prompt and ("model" in raw or "modelVersion" in raw or "usage" in raw):
        op.kind, op.provider = "model", provider
        op.inputs.append(prompt)
        op.add_response({name: op.data(raw[name]) for name in (*_RESPONSE_FIELDS, *_REPLY_FIELDS) if name in raw})


DIALECT = Dialect(
    "LiteLLM",
    prefixes=("litellm.", "metadata.usage_object"),
    refine=_refine,
    capture_hint=(
        "Set litellm.turn_off_message_logging = False, and USE_OTEL_LITELLM_REQUEST_SPAN=true for a span per call."
    ),
)
RAW_DIALECT = Dialect(
    "LiteLLM raw request",
    prefixes=("llm.",),
    fields={
        "system_prompt": [f"llm.{api}" for api in ("anthropic.system", "openai.instructions", "*.system_instruction")],
        "tools_offered": [f"llm.{api}.tools" for api in ("openai", "anthropic", "azure", "gemini", "vertex_ai")],
    },
    refine=_read_raw_request,
)
