"""How each provider puts a reply on the wire, whole and streamed. Every function takes an answered Request."""

import json
import re
import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

CREATED = 1_750_000_000
SIGNATURE = "c2lnbmVk"


def pieces(text):
    return re.findall(r"(?s).{1,16}", text or "")


def sse(data):
    event = f"event: {data['type']}\n" if "type" in data else ""
    return f"{event}data: {json.dumps(data)}\n\n".encode()


def error_body(reply):
    """One body that holds what each provider's SDK looks for."""
    message = reply.text or f"Refused with status {reply.status}."
    kind = {429: "rate_limit_error", 401: "authentication_error"}.get(reply.status, "invalid_request_error")
    error = {"type": "api_error" if reply.status >= 500 else kind, "message": message, "code": reply.status}
    return {"type": "error", "error": error, "message": message}


def openai_usage(usage, sent, received):
    return usage and {
        f"{sent}_tokens": usage.input_tokens,
        f"{received}_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        f"{sent}_tokens_details": {"cached_tokens": usage.cache_read_tokens},
        f"{received}_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def uncached(usage):
    return usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens


def arguments_text(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def chat(request):
    reply = request.reply
    message = {"role": "assistant", "content": reply.text}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": arguments_text(c)}}
            for c in reply.tool_calls
        ]
    return {
        "id": f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": CREATED,
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool_calls else "stop"}],
        "usage": openai_usage(request.usage, "prompt", "completion"),
    }


def chat_stream(request):
    whole = chat(request)
    [choice] = whole["choices"]
    chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}, *({"reasoning_content": piece} for piece in pieces(request.reply.thinking))]
    deltas += [{"content": piece} for piece in pieces(request.reply.text)]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    for delta in [*deltas, {}]:
        finish = None if delta else choice["finish_reason"]
        yield sse({**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    if whole["usage"]:
        yield sse({**chunk, "choices": [], "usage": whole["usage"]})
    yield b"data: [DONE]\n\n"


def responses(request):
    reply = request.reply
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    output = (
        []
        if reply.text is None
        else [{"type": "message", "id": f"msg_{request.number}", "role": "assistant", "content": content}]
    )
    output += [
        {
            "type": "function_call",
            "id": f"fc_{c.id}",
            "call_id": c.id,
            "name": c.name,
            "arguments": arguments_text(c),
        }
        for c in reply.tool_calls
    ]
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        output.insert(0, {"type": "reasoning", "id": f"rs_{request.number}", "summary": summary})
    return {
        "id": f"resp_{request.number}",
        "object": "response",
        "created_at": CREATED,
        "model": reply.model,
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.body.get("tools", []),
        "usage": openai_usage(request.usage, "input", "output"),
    }


def responses_events(whole):
    yield "created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            [part] = item["content"]
            yield "output_item.added", {**place, "item": {**item, "content": []}}
            place["content_index"] = 0
            yield "content_part.added", {**place, "part": {**part, "text": ""}}
            yield from (("output_text.delta", {**place, "delta": p, "logprobs": []}) for p in pieces(part["text"]))
            yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        elif item["type"] == "reasoning":
            yield "output_item.added", {**place, "item": item}
        else:
            yield "output_item.added", {**place, "item": {**item, "arguments": ""}}
            yield from (("function_call_arguments.delta", {**place, "delta": p}) for p in pieces(item["arguments"]))
            yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}


def responses_stream(request):
    for number, (kind, data) in enumerate(responses_events(responses(request))):
        yield sse({"type": f"response.{kind}", "sequence_number": number, **data})


def anthropic(request):
    reply, usage = request.reply, request.usage
    content = [{"type": "thinking", "thinking": reply.thinking, "signature": SIGNATURE}] if reply.thinking else []
    content += [] if reply.text is None else [{"type": "text", "text": reply.text}]
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.tool_calls]
    whole = {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": content,
        "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
    }
    if usage:
        whole["usage"] = {
            "input_tokens": uncached(usage),
            "output_tokens": usage.output_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
        }
    return whole


def anthropic_stream(request):
    whole = anthropic(request)
    usage = whole.get("usage", {})
    start = {**whole, "content": [], "stop_reason": None, "usage": usage and {**usage, "output_tokens": 1}}
    yield sse({"type": "message_start", "message": start})
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
        elif block["type"] == "thinking":
            empty, deltas = {"thinking": ""}, [{"type": "thinking_delta", "thinking": block["thinking"]}]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(json.dumps(block["input"]))]
        yield sse({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        yield from (sse({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas)
        yield sse({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield sse({"type": "message_delta", "delta": stop, "usage": usage})
    yield sse({"type": "message_stop"})


def gemini(request):
    reply, usage = request.reply, request.usage
    parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    parts += [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": c.name, "args": c.arguments}} for c in reply.tool_calls]
    whole = {
        "responseId": f"gemini-{request.number}",
        "modelVersion": reply.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
    }
    if usage:
        whole["usageMetadata"] = {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cache_read_tokens,
            "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
            "thoughtsTokenCount": usage.reasoning_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        }
    return whole


def gemini_stream(request):
    whole = gemini(request)
    content = whole["candidates"][0]["content"]
    if request.reply.text and not request.reply.thinking:
        *early, content["parts"][0]["text"] = pieces(request.reply.text)
        for piece in early:
            candidate = {"index": 0, "content": {"role": "model", "parts": [{"text": piece}]}}
            yield sse(
                {"responseId": whole["responseId"], "modelVersion": whole["modelVersion"], "candidates": [candidate]}
            )
    yield sse(whole)


def bedrock(request):
    reply, usage = request.reply, request.usage
    thought = {"reasoningContent": {"reasoningText": {"text": reply.thinking, "signature": SIGNATURE}}}
    content = [thought] if reply.thinking else []
    content += [] if reply.text is None else [{"text": reply.text}]
    content += [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}} for c in reply.tool_calls]
    whole = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.tool_calls else "end_turn",
        "metrics": {"latencyMs": 1},
    }
    if usage:
        whole["usage"] = {
            "inputTokens": uncached(usage),
            "outputTokens": usage.output_tokens,
            "totalTokens": usage.input_tokens + usage.output_tokens,
            "cacheReadInputTokens": usage.cache_read_tokens,
            "cacheWriteInputTokens": usage.cache_write_tokens,
        }
    return whole


def aws_event(kind, **data):
    """One frame of AWS's binary event stream: lengths, string headers and JSON, with two checksums."""
    pairs = {b":event-type": kind.encode(), b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in pairs.items())
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def bedrock_stream(request):
    whole = bedrock(request)
    yield aws_event("messageStart", role="assistant")
    for index, block in enumerate(whole.pop("output")["message"]["content"]):
        if use := block.get("toolUse"):
            deltas = [{"toolUse": {"input": p}} for p in pieces(json.dumps(use.pop("input")))]
            yield aws_event("contentBlockStart", contentBlockIndex=index, start=block)
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {key: value}} for key, value in thought["reasoningText"].items()]
        else:
            deltas = [{"text": p} for p in pieces(block["text"])]
        yield from (aws_event("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield aws_event("contentBlockStop", contentBlockIndex=index)
    yield aws_event("messageStop", stopReason=whole.pop("stopReason"))
    yield aws_event("metadata", **whole)


class Protocol(NamedTuple):
    name: str
    endings: tuple[str, ...]
    whole: Callable
    stream: Callable
    stream_type: str = "text/event-stream"


PROTOCOLS = [
    Protocol("chat", ("/chat/completions",), chat, chat_stream),
    Protocol("responses", ("/responses",), responses, responses_stream),
    Protocol("anthropic", ("/messages",), anthropic, anthropic_stream),
    Protocol("gemini", (":generateContent", ":streamGenerateContent"), gemini, gemini_stream),
    Protocol(
        "bedrock", ("/converse", "/converse-stream"), bedrock, bedrock_stream, "application/vnd.amazon.eventstream"
    ),
]
