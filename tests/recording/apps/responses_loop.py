import openai

from tests.recording.shop import MODEL, PHOTO_URL, SUMMARY, SYSTEM, TOOLS, execute, hooks, schema, with_retry

client = hooks.client(openai.OpenAI())
tools = [{"type": "function", "name": tool.__name__, "parameters": schema(tool)} for tool in TOOLS]
sessions = {}


def complete(items, turn):
    request = {"model": MODEL, "instructions": SYSTEM, "input": list(items), "tools": tools}
    if turn.name == "structured":
        request["text"] = {"format": {"type": "json_schema", "name": "summary", "schema": SUMMARY}}
    if turn.streamed:
        return list(client.responses.create(**request, stream=True))[-1].response.output
    return client.responses.create(**request).output


def ask(question, turn):
    items = sessions.setdefault(turn.session, [])
    if turn.name == "image":
        question = [{"type": "input_text", "text": question}, {"type": "input_image", "image_url": PHOTO_URL}]
    items.append({"role": "user", "content": question})
    while True:
        output = [item.model_dump(exclude_none=True) for item in with_retry(complete, items, turn)]
        items += output
        calls = [item for item in output if item["type"] == "function_call"]
        if not calls:
            return output[-1]["content"][0]["text"]
        for call in calls:
            result, _ = execute(call["name"], call["arguments"])
            items.append({"type": "function_call_output", "call_id": call["call_id"], "output": result})
