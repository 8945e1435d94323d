"""LiveKit Agents. A trace is a whole call, and newer versions put content under lk.pii."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import is_true
from tracegrade.model.spans import Span

_BY_SPAN_NAME: dict[str, Kind] = {"agent_turn": "step", "llm_node": "model", "function_tool": "tool"}
_SPEECH = ("tts_", "stt_", "user_", "agent_speaking", "eou_", "agent_session")


def _names(name: str) -> list[str]:
    return [f"lk.{name}", f"lk.pii.{name}"]


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    op.kind = "other" if span.name.startswith(_SPEECH) else _BY_SPAN_NAME.get(span.name, op.kind)
    if op.kind == "step" and op.tokens and op.request_model:  # a realtime model has no request of its own
        op.kind = "model"
    text, calls = (first_of(attributes, *_names(f"response.{part}")) for part in ("text", "function_calls"))
    if text or calls:
        op.outputs.append({"role": "assistant", "content": text or None, "tool_calls": op.data(calls)})
    if is_true(attributes.get("lk.function_tool.is_error")):
        op.error = op.error or "error"
    if op.provider and op.provider.startswith("api."):  # the host that it called
        op.provider = op.provider.split(".")[1]


DIALECT = Dialect(
    "LiveKit Agents",
    prefixes=("lk.",),
    scopes=("livekit-agents",),
    fields={
        "agent_name": ["lk.agent_label"],
        "turn_id": ["lk.speech_id"],
        "conversation_id": ["room_id"],
        "tool_name": ["lk.function_tool.name"],
        "call_id": ["lk.function_tool.id"],
        "tools_offered": ["lk.function_tools"],
        "inputs": [*_names("user_input"), *_names("chat_ctx"), *_names("function_tool.arguments")],
        "outputs": _names("function_tool.output"),
    },
    refine=_refine,
)
