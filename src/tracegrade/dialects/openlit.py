"""OpenLIT, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    if op.kind == "tool":  # its model spans have the same attributes, for the calls that they request
        op.inputs += [span.attributes.get(name) for name in ("gen_ai.tool.args", "gen_ai.tool.input")]
        op.outputs.append(span.attributes.get("gen_ai.tool.output"))


DIALECT = Dialect(
    "OpenLIT",
    prefixes=("openlit.", "gen_ai.sdk.version", "gen_ai.application_name"),
    kinds={"gen_ai.operation.name": {"workflow": "workflow", "framework": "step", "vectordb": "other"}},
    fields={"inputs": ["gen_ai.workflow.input"]},
    refine=_refine,
    capture_hint="Call openlit.init(capture_message_content=True).",
)
