from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatClient

from tests.recording.shop import MODEL, SYSTEM, TOOLS, log_call

enable_instrumentation()
client = OpenAIChatClient(model=MODEL)
keeper = Agent(client, name="keeper", tools=TOOLS)
sessions = {}


async def warehouse(task: str) -> str:
    """Ask the warehouse."""
    answer = (await keeper.run(task)).text
    log_call("warehouse", {"task": task}, answer)
    return answer


agent = Agent(client, SYSTEM, name="support", tools=[*TOOLS, warehouse], default_options={"store": False})


async def ask(question, turn):
    session = sessions.setdefault(turn.session, agent.create_session())
    if turn.streamed:
        return (await agent.run(question, session=session, stream=True).get_final_response()).text
    return (await agent.run(question, session=session)).text
