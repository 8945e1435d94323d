"""Model Context Protocol spans, from the client or the server."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    if op.kind == "tool":
        op.tool_name = op.tool_name or span.name.rpartition("tools/call")[2].strip() or None
        status = first_of(span.attributes, "rpc.response.status_code", "rpc.status_code", "rpc.jsonrpc.error_code")
        if status is not None and str(status).upper() not in ("0", "OK", "200"):
            op.error = op.error or f"MCP error {status}"
    else:
        op.kind = op.kind or "other"


DIALECT = Dialect(
    "MCP",
    prefixes=("mcp.method.name",),
    kinds={"mcp.method.name": {"tools/call": "tool"}},
    fields={"tool_name": ["mcp.tool.name"]},
    refine=_refine,
)
