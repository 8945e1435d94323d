from google.adk.agents import Agent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai.types import UserContent

from tests.recording.shop import MODEL, SYSTEM, TOOLS


def agent(name):
    return Agent(
        name=name,
        model=MODEL,
        instruction=SYSTEM,
        tools=TOOLS,
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
    )


async def ask(question, turn):
    workflow = SequentialAgent(name="notes", sub_agents=[agent("researcher"), agent("writer")])
    runner = InMemoryRunner(workflow if turn.name == "workflow" else agent("support"), app_name="shop")
    session = await runner.session_service.create_session(app_name="shop", user_id="customer")
    config = RunConfig(streaming_mode=StreamingMode.SSE if turn.streamed else StreamingMode.NONE)
    events = runner.run_async(
        user_id="customer", session_id=session.id, new_message=UserContent(question), run_config=config
    )
    return [event async for event in events][-1].content.parts[-1].text
