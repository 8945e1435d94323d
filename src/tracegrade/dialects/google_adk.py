"""Google's Agent Development Kit."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.parts import gemini_outcome
from tracegrade.dialects.tokens import as_count
from tracegrade.model.spans import Span

_PREFIX = "gcp.vertex.agent."


def _recorded(span: Span, name: str) -> str | None:
    """With capture off, every content attribute is an empty object."""
    value = span.attributes.get(_PREFIX + name)
    return None if value == "{}" else value


def _refine(span: Span, op: Operation) -> None:
    if op.tool_name == "(merged tools)":  # a summary of parallel calls, each of which has its own span
        op.kind = "other"
    elif op.kind == "tool":
        op.unwrap_result = gemini_outcome
        if result := _recorded(span, "tool_response"):
            op.outputs.append(result)
            op.inputs.append(span.attributes.get(f"{_PREFIX}tool_call_args"))
        else:
            op.inputs.append(_recorded(span, "tool_call_args"))
    elif f"{_PREFIX}llm_request" in span.attributes and op.kind in (None, "model"):
        op.kind = "model"
        op.inputs.append(_recorded(span, "llm_request"))
        op.add_response(_recorded(span, "llm_response"))
        thoughts = as_count(span.attributes.get("gen_ai.usage.experimental.reasoning_tokens"))
        if thoughts and op.tokens and op.tokens.reasoning is None:
            op.tokens.reasoning, op.tokens.output = thoughts, (op.tokens.output or 0) + thoughts
    elif op.kind == "model":
        op.thoughts_as_text = True


DIALECT = Dialect(
    "Google ADK",
    prefixes=(_PREFIX,),
    fields={"conversation_id": [f"{_PREFIX}session_id"]},
    refine=_refine,
    capture_hint=(
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY "
        "(ADK 1: ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true)."
    ),
)
