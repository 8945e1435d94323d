"""OpenLLMetry, from Traceloop. Its model spans also speak the GenAI dialects."""

from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_text, decode
from tracegrade.model.spans import Span


def _unwrap_mcp_result(result: Any) -> tuple[Any, None]:
    return decode(result["result"]) if type(result) is dict and result.keys() == {"result"} else result, None


def _refine(span: Span, op: Operation) -> None:
    name = as_text(span.attributes.get("traceloop.entity.name"))
    if op.kind == "tool":
        op.tool_name = op.tool_name or name or span.name.removesuffix(".tool")
        given = str(span.attributes.get("traceloop.entity.input"))
        # Older versions show that a tool raised only by the lack of its output.
        op.outcome_unknown = given.startswith('{"input_str"') and not op.outputs
        if given.startswith('{"tool_name"'):  # an MCP call
            op.unwrap_result = _unwrap_mcp_result
    elif op.kind == "step" and span.name.endswith("Retriever.task"):
        op.kind = "retrieval"
    elif op.kind in ("agent", "workflow"):
        op.agent_name = op.agent_name or name


DIALECT = Dialect(
    "OpenLLMetry",
    prefixes=("traceloop.", "llm.request.type", "llm.usage.", "gen_ai.is_streaming"),
    kinds={
        "llm.request.type": {"chat": "model", "completion": "model", "embedding": "embedding", "rerank": "other"},
        "traceloop.span.kind": {"agent": "agent", "workflow": "workflow", "task": "step", "tool": "tool"},
    },
    fields={
        "conversation_id": [
            f"traceloop.association.properties.{name}" for name in ("conversation_id", "session_id", "thread_id")
        ],
        "user_id": ["traceloop.association.properties.user_id", "llm.user"],
        "tools_offered": ["llm.request.functions.*"],
        "total_tokens": ["llm.usage.total_tokens"],
        "reasoning_tokens": ["llm.usage.reasoning_tokens"],
        "inputs": ["traceloop.entity.input"],
        "outputs": ["traceloop.entity.output"],
    },
    refine=_refine,
    capture_hint="Set TRACELOOP_TRACE_CONTENT=true.",
)
