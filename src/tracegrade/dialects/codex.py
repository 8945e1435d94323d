"""OpenAI's Codex, whose spans are those of its own functions. Content is only in its log records."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_text, is_false, is_true
from tracegrade.model.spans import Span

TURN_RECORDS = {"codex.user_prompt", "codex.agent_response"}
TOOL_RECORDS = {"codex.tool_result"}


def is_turn(span: Span) -> bool:
    return span.name == "session_task.turn"


def _refine(span: Span, op: Operation) -> None:
    if is_turn(span):
        op.kind = "agent"
    elif op.tokens and op.kind is None:
        op.kind = "model"
    elif span.name == "dispatch_tool_call_with_state":
        op.kind, op.outcome_unknown = "tool", not span.events
    for event in span.events:
        fields = event.attributes
        name = fields.get("event.name", event.name)
        op.conversation_id = op.conversation_id or as_text(fields.get("conversation.id"))
        if name in TOOL_RECORDS and op.kind in (None, "tool"):
            op.kind, op.tool_name, op.call_id = "tool", as_text(fields.get("tool_name")), as_text(fields.get("call_id"))
            op.inputs.append(fields.get("arguments"))
            op.outputs.append(None if is_true(fields.get("output_truncated")) else fields.get("output"))
            op.error = "error" if is_false(fields.get("success")) else op.error
        elif name == "codex.user_prompt" and "prompt" in fields:
            op.inputs.append({"role": "user", "content": fields["prompt"]})
        elif name == "codex.agent_response" and fields.get("agent.type") != "subagent":
            if is_true(fields.get("response_truncated")):
                op.gaps += ("truncated_attribute",)
            else:
                op.outputs = [{"role": "assistant", "content": fields.get("response")}]


DIALECT = Dialect(
    "Codex",
    prefixes=("codex.",),
    scopes=("codex",),
    fields={
        "request_model": ["model"],
        "reasoning_tokens": ["codex.usage.reasoning_output_tokens"],
        "input_tokens": ["codex.turn.token_usage.input_tokens"],
        "output_tokens": ["codex.turn.token_usage.output_tokens"],
        "cache_read_tokens": ["codex.turn.token_usage.cached_input_tokens"],
    },
    refine=_refine,
    capture_hint="Set log_user_prompt = true under [otel] in Codex's config.toml, and export logs.",
)
