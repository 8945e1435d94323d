import json
import os

import boto3

from tests.recording.shop import MODEL, SYSTEM, TOOLS, execute, schema

client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=os.environ["RECORD_SERVER"])
tools = {"tools": [{"toolSpec": {"name": tool.__name__, "inputSchema": {"json": schema(tool)}}} for tool in TOOLS]}
sessions = {}


def complete(messages, streamed):
    request = {"modelId": MODEL, "system": [{"text": SYSTEM}], "messages": list(messages), "toolConfig": tools}
    if not streamed:
        return client.converse(**request)["output"]["message"]["content"]
    events = list(client.converse_stream(**request)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    if start := events[1].get("contentBlockStart"):  # the streamed scenario has one block a reply
        arguments = json.loads("".join(delta["toolUse"]["input"] for delta in deltas))
        return [{"toolUse": start["start"]["toolUse"] | {"input": arguments}}]
    return [{"text": "".join(delta["text"] for delta in deltas)}]


def ask(question, turn):
    messages = sessions.setdefault(turn.session, [])
    messages.append({"role": "user", "content": [{"text": question}]})
    while True:
        blocks = complete(messages, turn.streamed)
        messages.append({"role": "assistant", "content": blocks})
        results = []
        for call in (block["toolUse"] for block in blocks if "toolUse" in block):
            text, failed = execute(call["name"], call["input"])
            status = "error" if failed else "success"
            results.append(
                {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": text}], "status": status}}
            )
        if not results:
            return blocks[-1]["text"]
        messages.append({"role": "user", "content": results})
