"""The plain words that many smaller SDKs use: a span type such as llm or tool, with an input and an output.

It is read last, and only fills in what no other dialect found.
"""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Span

_SDKS = ("lmnr.span", "langwatch", "agentops.entity", "braintrust")
_TYPE_KEYS = ("span.type", "lmnr.span.type", "langwatch.span.type", "agentops.span.kind")
_TYPES: dict[str, Kind] = {
    **dict.fromkeys(("llm", "generation"), "model"),
    **dict.fromkeys(("workflow", "chain"), "workflow"),
    **dict.fromkeys(("retriever", "rag"), "retrieval"),
    **dict.fromkeys(("evaluator", "evaluation"), "ignored"),
    "agent": "agent",
    "tool": "tool",
    "embedding": "embedding",
    "guardrail": "guardrail",
}
_INPUTS = (
    *("input.value", "input", "gen_ai.input", "gen_ai.request.messages", "tool.arguments", "tool.input"),
    *(f"{sdk}.input" for sdk in _SDKS),
)
_OUTPUTS = (
    *("output.value", "output", "gen_ai.output", "gen_ai.response.text", "tool.result", "tool.output"),
    *(f"{sdk}.output" for sdk in _SDKS),
)


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.kind is None and attributes.get("lmnr.span.type") == "DEFAULT":
        op.kind = "workflow"
    elif op.kind is None and "tool.name" in attributes:
        op.kind = "tool"
    if op.kind in (None, "other"):
        return
    if not op.inputs or op.inputs == [None]:
        op.inputs = [attributes[key] for key in _INPUTS if key in attributes]
    if not op.outputs and (returned := first_of(attributes, *_OUTPUTS)) is not None:
        if op.kind == "model":
            op.add_response(returned)
        else:
            op.outputs.append(returned)
    if op.kind == "tool":
        op.tool_name = as_text(attributes.get("tool.name")) or op.tool_name or span.name
        op.call_id = op.call_id or as_text(first_of(attributes, "tool.call.id", "tool.call_id"))


DIALECT = Dialect(
    "Plain input and output",
    prefixes=_SDKS,
    names=(*_TYPE_KEYS, *_INPUTS, *_OUTPUTS),
    kinds=dict.fromkeys(_TYPE_KEYS, _TYPES),
    fields={
        "conversation_id": ["lmnr.association.properties.session_id", "langwatch.thread.id"],
        "user_id": ["lmnr.association.properties.user_id"],
        "call_id": ["lmnr.association.properties.metadata.tool_call_id"],
        "tools_offered": ["tools"],
    },
    refine=_refine,
)
