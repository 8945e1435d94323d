"""A read-only MCP server, through which a coding agent investigates runs."""

from tracegrade.model.errors import import_extra

import_extra("mcp", "mcp")

from tracegrade.mcp.tools import build_server  # noqa: E402

__all__ = ["build_server"]
