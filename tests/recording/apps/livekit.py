"""A LiveKit session in text mode: no room and no audio, but the spans of a call."""

import functools

from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai
from opentelemetry import trace

from tests.recording.shop import MODEL, SYSTEM, TOOLS, log_call

set_tracer_provider(trace.get_tracer_provider())
sessions = {}


def offered(tool):
    @functools.wraps(tool)
    async def run(*args, **kwargs):
        return tool(*args, **kwargs)

    return function_tool(run)


tools = [offered(tool) for tool in TOOLS]


class Warehouse(Agent):
    async def on_enter(self):
        await self.session.generate_reply()


@function_tool
async def transfer_to_warehouse():
    """Hand the customer to the warehouse."""
    log_call("transfer_to_warehouse", {}, None)
    return Warehouse(instructions="You run the warehouse.", tools=tools)


async def ask(question, turn):
    if turn.first:
        sessions[turn.parent] = session = AgentSession(llm=openai.LLM(model=MODEL), turn_detection="manual", vad=None)
        await session.start(Agent(id="support", instructions=SYSTEM, tools=[*tools, transfer_to_warehouse]))
    session = sessions[turn.parent]
    try:
        result = await session.run(user_input=question)
        return [event.item.text_content for event in result.events if event.type == "message"][-1]
    finally:
        if turn.last:
            await session.aclose()
