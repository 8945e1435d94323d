"""The OpenAI loop, with its tools in an MCP server on stdio."""

import atexit
import json
import time
from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.recording.apps import openai_loop
from tests.recording.shop import MCP_SERVER, hooks

server = StdioServerParameters(**MCP_SERVER)
stack = ExitStack()
atexit.register(stack.close)
portal = stack.enter_context(start_blocking_portal())
streams = stack.enter_context(portal.wrap_async_context_manager(stdio_client(server)))
session = stack.enter_context(portal.wrap_async_context_manager(ClientSession(*streams)))
portal.call(session.initialize)
portal.call(session.list_tools)
hooks.flush = lambda: time.sleep(1)  # the server exports on its own schedule


def execute(name, arguments):
    result = portal.call(session.call_tool, name, json.loads(arguments))
    return result.content[0].text, result.model_dump(by_alias=True)["isError"]


def ask(question, turn):
    return openai_loop.ask(question, turn, execute)
