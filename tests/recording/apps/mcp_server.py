import os

from tests.recording import vendors
from tests.recording.shop import TOOLS

if "TRACELOOP_MCP" in os.environ:  # OpenLLMetry, with version 1 of the SDK
    from mcp.server.fastmcp import FastMCP as MCPServer
    from opentelemetry.instrumentation.mcp import McpInstrumentor

    McpInstrumentor().instrument()
else:
    from mcp.server.mcpserver import MCPServer

vendors.otel()
server = MCPServer("shop")
for tool in TOOLS:
    server.add_tool(tool)
server.run()
