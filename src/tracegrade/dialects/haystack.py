"""Haystack's own tracing."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.dialects.values import as_dict, as_list
from tracegrade.model.spans import Span

_BY_SPAN_NAME: dict[str, Kind] = {
    "haystack.pipeline.run": "workflow",
    "haystack.async_pipeline.run": "workflow",
    "haystack.agent.run": "agent",
    "haystack.agent.step.llm": "model",
    "haystack.agent.step.tool": "tool",
}
_BY_COMPONENT: dict[str, Kind] = {"Generator": "model", "Retriever": "retrieval"}
_HOLDERS = ("agent.step.llm", "agent.step.tool", "agent", "component")


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    component = str(attributes.get("haystack.component.type"))
    kinds = (kind for ending, kind in _BY_COMPONENT.items() if component.endswith(ending))
    op.kind = op.kind or _BY_SPAN_NAME.get(span.name) or next(kinds, None)
    if op.kind == "workflow":  # a pipeline's input is keyed by component
        op.inputs += as_dict(attributes.get("haystack.pipeline.input_data")).values()
    elif op.kind == "model" and op.outputs:
        response = as_dict(op.data(op.outputs[0]))
        reply = as_dict(next(iter(as_list(response.get("replies"))), None))
        op.outputs = [response.get("replies")]
        op.add_facts(as_dict(reply.get("meta") or next(iter(as_list(response.get("meta"))), None)))
    if attributes.get("haystack.tool.error"):
        op.error = op.error or "error"


DIALECT = Dialect(
    "Haystack",
    prefixes=("haystack.",),
    span_names=("haystack.agent.step.llm",),
    fields={
        "tool_name": ["haystack.tool.name"],
        "tools_offered": ["haystack.agent.tools"],
        "inputs": [f"haystack.{holder}.input" for holder in _HOLDERS],
        "outputs": [f"haystack.{holder}.output" for holder in _HOLDERS],
    },
    refine=_refine,
    capture_hint="Set HAYSTACK_CONTENT_TRACING_ENABLED=true.",
)
