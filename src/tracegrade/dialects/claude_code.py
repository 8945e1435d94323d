"""Claude Code and the Claude Agent SDK."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.tokens import Tokens, as_count, settle
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Span

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind == "model":
        given, made, read, written = (as_count(attributes.get(name)) for name in _COUNTS)
        op.tokens = op.tokens or settle(Tokens(given, made, read, written), cache_apart=True)
    if attributes.get("success") in (False, "false"):
        op.error = as_text(attributes.get("error")) or "error"


DIALECT = Dialect(
    "Claude Code",
    prefixes=("span.type",),
    kinds={"span.type": {"interaction": "agent", "llm_request": "model", "tool": "tool"}},
    fields={
        "tool_name": ["tool_name"],
        "speed": ["speed"],
        "finish_reason": ["stop_reason"],
        "inputs": ["user_prompt", "tool_input"],
        "outputs": ["response.model_output"],
    },
    refine=_refine,
    capture_hint="Set OTEL_LOG_USER_PROMPTS=1 and OTEL_LOG_TOOL_DETAILS=1.",
)
