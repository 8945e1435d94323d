"""The Google GenAI SDK, which calls the tools itself."""

from base64 import b64decode

from google import genai

from tests.recording.shop import MODEL, PHOTO, SYSTEM, TOOLS

client = genai.Client()
sessions = {}


def ask(question, turn):
    config = genai.types.GenerateContentConfig(system_instruction=SYSTEM, tools=TOOLS)
    chat = sessions.setdefault(turn.session, client.chats.create(model=MODEL, config=config))
    if turn.name == "image":
        question = [genai.types.Part.from_bytes(data=b64decode(PHOTO), mime_type="image/png"), question]
    if turn.streamed:
        return "".join(chunk.text or "" for chunk in chat.send_message_stream(question))
    return chat.send_message(question).text
