from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.instrumented import InstrumentationSettings

from tests.recording import shop


def cancel_order(reference: str) -> str:
    try:
        return shop.cancel_order(reference)
    except RuntimeError as error:
        raise ModelRetry(str(error)) from error


Agent.instrument_all(InstrumentationSettings(include_content=shop.CONTENT))
agent = Agent(f"openai:{shop.MODEL}", name="support", instructions=shop.SYSTEM, tools=[*shop.TOOLS[:-1], cancel_order])


async def ask(question, turn):
    if turn.streamed:
        async with agent.run_stream(question) as run:
            return await run.get_output()
    return (await agent.run(question)).output
