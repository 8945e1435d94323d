import os
from base64 import b64decode

from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.models.instrumented import InstrumentationSettings

from tests.recording import shop


class Summary(BaseModel):
    summary: str
    days: int


def cancel_order(reference: str) -> str:
    try:
        return shop.cancel_order(reference)
    except RuntimeError as error:
        raise ModelRetry(str(error)) from error


if (version := os.environ.get("RECORD_FORMAT")) != "none":
    chosen = {"version": int(version)} if version else {}
    Agent.instrument_all(InstrumentationSettings(include_content=shop.CONTENT, **chosen))
model = shop.MODEL if ":" in shop.MODEL else f"openai:{shop.MODEL}"
agent = Agent(model, name="support", instructions=shop.SYSTEM, tools=[*shop.TOOLS[:-1], cancel_order])
sessions = {}


async def ask(question, turn):
    if turn.streamed:
        async with agent.run_stream(question) as run:
            return await run.get_output()
    if turn.name == "structured":
        return (await agent.run(question, output_type=Summary)).output.model_dump_json()
    if turn.name == "image":
        question = [question, BinaryContent(b64decode(shop.PHOTO), media_type="image/png")]
    run = await agent.run(question, message_history=sessions.get(turn.session))
    sessions[turn.session] = run.all_messages()
    return run.output
