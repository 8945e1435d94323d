import os

from agentscope.agent import Agent
from agentscope.credential import OpenAICredential
from agentscope.message import UserMsg
from agentscope.middleware import TracingMiddleware
from agentscope.model import OpenAIChatModel
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool, Toolkit

from tests.recording.shop import MODEL, SYSTEM, TOOLS

allowed = PermissionDecision(PermissionBehavior.ALLOW, "The shop's own tool.")
credential = OpenAICredential(api_key=os.environ["OPENAI_API_KEY"])
sessions = {}


async def ask(question, turn):
    fresh = Agent(
        "support",
        SYSTEM,
        OpenAIChatModel(credential, MODEL, stream=turn.streamed),
        Toolkit(tools=[FunctionTool(tool, permission=allowed) for tool in TOOLS]),
        middlewares=[TracingMiddleware()],
    )
    reply = await sessions.setdefault(turn.session, fresh).reply(UserMsg("customer", question))
    return reply.get_text_content()
