"""Model Context Protocol spans, from the client or the server."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    if op.kind == "tool":
        op.tool_name = op.tool_name or span.name.rpartition("tools/call")[2].strip() or None
    else:
        op.kind = op.kind or "other"


DIALECT = Dialect(
    "MCP",
    prefixes=("mcp.method.name",),
    kinds={"mcp.method.name": {"tools/call": "tool"}},
    fields={"tool_name": ["mcp.tool.name"]},
    refine=_refine,
)
