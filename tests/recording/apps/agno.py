from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat

from tests.recording.shop import MODEL, SYSTEM, TOOLS

agent = Agent(
    name="support",
    model=OpenAIChat(MODEL),
    tools=TOOLS,
    instructions=SYSTEM,
    db=InMemoryDb(),
    add_history_to_context=True,
    telemetry=False,
)


def ask(question, turn):
    run = agent.run(question, session_id=turn.session, stream=turn.streamed)
    if turn.streamed:
        return "".join(event.content or "" for event in run if event.event == "RunContent")
    if run.status == "ERROR":
        raise RuntimeError(run.content)
    return run.content
