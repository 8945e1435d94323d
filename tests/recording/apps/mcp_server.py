from mcp.server.mcpserver import MCPServer

from tests.recording import vendors
from tests.recording.shop import TOOLS

vendors.otel()
server = MCPServer("shop")
for tool in TOOLS:
    server.add_tool(tool)
server.run()
