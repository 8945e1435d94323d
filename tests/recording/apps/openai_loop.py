import openai

from tests.recording.shop import MODEL, PHOTO_URL, SUMMARY, SYSTEM, TOOLS, execute, hooks, schema, with_retry

client = hooks.client(openai.OpenAI())
tools = [{"type": "function", "function": {"name": tool.__name__, "parameters": schema(tool)}} for tool in TOOLS]
sessions = {}


def complete(messages, turn):
    request = {"model": MODEL, "messages": list(messages), "tools": tools}
    if turn.name == "structured":
        request["response_format"] = {"type": "json_schema", "json_schema": {"name": "summary", "schema": SUMMARY}}
    if not turn.streamed:
        message = client.chat.completions.create(**request).choices[0].message
        return message.content, [call.model_dump() for call in message.tool_calls or []]
    text, calls = "", []
    for chunk in client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True}):
        for choice in chunk.choices:
            text += choice.delta.content or ""
            for call in choice.delta.tool_calls or []:
                if call.id:
                    calls.append(
                        {"id": call.id, "type": "function", "function": {"name": call.function.name, "arguments": ""}}
                    )
                calls[-1]["function"]["arguments"] += call.function.arguments
    return text or None, calls


def ask(question, turn, execute=execute):
    messages = sessions.setdefault(turn.session, [{"role": "system", "content": SYSTEM}])
    if turn.name == "image":
        question = [{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": PHOTO_URL}}]
    messages.append({"role": "user", "content": question})
    while True:
        text, calls = with_retry(complete, messages, turn)
        messages.append({"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {}))
        if not calls:
            return text
        for call in calls:
            result, _ = execute(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
