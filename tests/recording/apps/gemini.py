"""The Google GenAI SDK, which calls the tools itself."""

from google import genai

from tests.recording.shop import MODEL, SYSTEM, TOOLS

client = genai.Client()
sessions = {}


def ask(question, turn):
    config = genai.types.GenerateContentConfig(system_instruction=SYSTEM, tools=TOOLS)
    chat = sessions.setdefault(turn.session, client.chats.create(model=MODEL, config=config))
    if turn.streamed:
        return "".join(chunk.text or "" for chunk in chat.send_message_stream(question))
    return chat.send_message(question).text
