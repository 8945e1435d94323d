"""LangSmith's OpenTelemetry export. Every span has its input in gen_ai.prompt and its output in gen_ai.completion."""

from typing import Any

from tracegrade.dialects.dialect import Dialect, exception_text
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import combine
from tracegrade.model.spans import Span


def _unwrap_result(result: Any) -> tuple[Any, None]:
    """A result that is not an object is recorded under "output"."""
    return result["output"] if type(result) is dict and result.keys() == {"output"} else result, None


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    op.error = op.error or exception_text(span)  # failed spans keep the status OK
    op.outputs = [place for place in op.outputs if place != "{}"]
    if not op.outputs:  # hidden content is an empty object, which only a call with a result can really have taken
        op.inputs = [place for place in op.inputs if place != "{}"]
    if op.kind == "model":
        op.tokens = combine(op.tokens, read_usage(attributes.get("langsmith.metadata.usage_metadata")))
        if op.outputs:
            op.add_response(op.outputs.pop())
    elif op.kind == "tool":
        op.tool_name, op.unwrap_result = op.tool_name or span.name, _unwrap_result


DIALECT = Dialect(
    "LangSmith",
    prefixes=("langsmith.span.kind",),
    kinds={
        "langsmith.span.kind": {
            "chain": "workflow",
            "llm": "model",
            "embedding": "embedding",
            "tool": "tool",
            "retriever": "retrieval",
            "prompt": "other",
            "parser": "other",
        }
    },
    fields={
        "agent_name": ["langsmith.metadata.lc_agent_name"],
        "conversation_id": [f"langsmith.metadata.{name}_id" for name in ("thread", "session", "conversation")],
        "user_id": ["langsmith.metadata.user_id"],
        "provider": ["langsmith.metadata.ls_provider"],
    },
    refine=_refine,
    capture_hint="Set LANGSMITH_HIDE_INPUTS=false and LANGSMITH_HIDE_OUTPUTS=false.",
)
