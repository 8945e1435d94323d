"""Claude Code and the Claude Agent SDK."""

import re

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.tokens import Tokens, as_count, settle
from tracegrade.dialects.values import as_text, is_false
from tracegrade.model.spans import Attributes, Span

TURN_RECORDS = {f"{prefix}{name}" for prefix in ("", "claude_code.") for name in ("assistant_response", "user_prompt")}
TOOL_RECORDS = {"tool_result", "claude_code.tool_result"}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
_HEADING = re.compile(r"\A\[TOOL (INPUT|RESULT): [^\]]*\]\n")


def is_turn(span: Span) -> bool:
    return span.attributes.get("span.type") == "interaction"


def _is_aside(attributes: Attributes) -> bool:
    """Titles, suggestions, compaction and sub-agents each name themselves as the source."""
    return not str(attributes.get("query_source", "sdk")).startswith(("repl_main_thread", "sdk", "main"))


def _read_turn(span: Span, op: Operation) -> None:
    for event in span.events:
        if event.name.endswith("user_prompt"):
            op.inputs.append(event.attributes.get("prompt"))
        elif event.name.endswith("assistant_response") and not _is_aside(event.attributes):
            op.outputs = [
                {"role": "assistant", "content": [{"type": "text", "text": event.attributes.get("response")}]}
            ]


def _read_tool(span: Span, op: Operation) -> None:
    op.outputs.append(span.attributes.get("new_context"))
    for event in span.events:
        if event.name == "tool.output":
            op.outputs.append(first_of(event.attributes, "output", "content"))
        elif event.name in TOOL_RECORDS:
            op.inputs.append(event.attributes.get("tool_input"))
            if is_false(event.attributes.get("success")):
                op.error = as_text(event.attributes.get("error")) or "error"
    for places in (op.inputs, op.outputs):
        places[:] = [_HEADING.sub("", place) if type(place) is str else place for place in places if place is not None]


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    kind = attributes.get("span.type")
    if kind == "llm_request":
        given, made, read, written = (as_count(attributes.get(name)) for name in _COUNTS)
        op.tokens = op.tokens or settle(Tokens(given, made, read, written), cache_apart=True)
        op.request_model = op.request_model or as_text(attributes.get("model"))
        op.side = (
            _is_aside(attributes) and "agent_id" not in attributes and attributes.get("llm_request.context") != "tool"
        )
    elif kind == "interaction":
        _read_turn(span, op)
    elif kind == "tool":
        _read_tool(span, op)
    elif kind == "tool.blocked_on_user" and attributes.get("decision") in ("reject", "deny"):
        op.error = "Permission to run the tool was refused."
    if is_false(attributes.get("success")):
        op.error = as_text(attributes.get("error")) or "error"


DIALECT = Dialect(
    "Claude Code",
    prefixes=("span.type",),
    kinds={"span.type": {"interaction": "agent", "llm_request": "model", "tool": "tool"}},
    fields={
        "tool_name": ["tool_name"],
        "call_id": ["tool_use_id"],
        "speed": ["speed"],
        "finish_reason": ["stop_reason"],
        "inputs": ["user_prompt", "tool_input"],
        "outputs": ["response.model_output"],
    },
    refine=_refine,
    capture_hint=(
        "Set OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_ASSISTANT_RESPONSES=1 and OTEL_LOG_TOOL_DETAILS=1, and export logs."
    ),
)
