import anthropic

from tests.recording.shop import MODEL, PHOTO, SYSTEM, TOOLS, execute, hooks, schema, with_retry

client = hooks.client(anthropic.Anthropic())
tools = [{"name": tool.__name__, "input_schema": schema(tool)} for tool in TOOLS]
sessions = {}


def complete(messages, streamed):
    request = {"model": MODEL, "max_tokens": 1024, "system": SYSTEM, "messages": list(messages), "tools": tools}
    if not streamed:
        return client.messages.create(**request).content
    with client.messages.stream(**request) as stream:
        return stream.get_final_message().content


def ask(question, turn):
    messages = sessions.setdefault(turn.session, [])
    if turn.name == "image":
        source = {"type": "base64", "media_type": "image/png", "data": PHOTO}
        question = [{"type": "image", "source": source}, {"type": "text", "text": question}]
    messages.append({"role": "user", "content": question})
    while True:
        blocks = with_retry(complete, messages, turn.streamed)
        messages.append({"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in blocks]})
        results = []
        for call in (block for block in blocks if block.type == "tool_use"):
            text, failed = execute(call.name, call.input)
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed})
        if not results:
            return blocks[-1].text
        messages.append({"role": "user", "content": results})
