from strands import Agent, tool
from strands.models.openai import OpenAIModel

from tests.recording.shop import MODEL, SYSTEM, TOOLS


def ask(question, turn):
    tools = [tool(function) for function in TOOLS]
    return Agent(OpenAIModel(model_id=MODEL), name="support", system_prompt=SYSTEM, tools=tools, callback_handler=None)(
        question
    )
