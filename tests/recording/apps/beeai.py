from beeai_framework.agents.requirement import RequirementAgent
from beeai_framework.backend import ChatModel, ChatModelParameters
from beeai_framework.tools import tool

from tests.recording.shop import MODEL, SYSTEM, TOOLS

sessions = {}


async def ask(question, turn):
    model = ChatModel.from_name(f"openai:{MODEL}", ChatModelParameters(stream=turn.streamed))
    model.allow_parallel_tool_calls = True
    fresh = RequirementAgent(llm=model, name="support", instructions=SYSTEM, tools=[tool(t) for t in TOOLS])
    return (await sessions.setdefault(turn.session, fresh).run(question)).last_message.text
