from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

from tests.recording.shop import MODEL, SYSTEM, TOOLS

sessions = {}


async def ask(question, turn):
    client = OpenAIChatCompletionClient(
        model=MODEL, **{"stream_options": {"include_usage": True}} if turn.streamed else {}
    )
    fresh = AssistantAgent(
        "support", client, tools=TOOLS, system_message=SYSTEM, max_tool_iterations=5, model_client_stream=turn.streamed
    )
    return (await sessions.setdefault(turn.session, fresh).run(task=question)).messages[-1].content
