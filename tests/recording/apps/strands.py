from base64 import b64decode

from strands import Agent, tool
from strands.models.openai import OpenAIModel

from tests.recording.shop import MODEL, PHOTO, SYSTEM, TOOLS

sessions = {}


def ask(question, turn):
    model = OpenAIModel(model_id=MODEL) if MODEL.startswith("gpt") else MODEL  # a bare name is Bedrock's
    fresh = Agent(model, name="support", system_prompt=SYSTEM, tools=[tool(t) for t in TOOLS], callback_handler=None)
    if turn.name == "image":
        question = [{"text": question}, {"image": {"format": "png", "source": {"bytes": b64decode(PHOTO)}}}]
    return sessions.setdefault(turn.session, fresh)(question)
