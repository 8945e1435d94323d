"""Messages, and the requests, responses and framework state that hold them."""

import re
from typing import Any

from tracegrade.dialects.reprs import is_repr
from tracegrade.dialects.shapes.model import LOST, Message
from tracegrade.dialects.shapes.parts import add_part, add_reply, add_request, add_text, first_of, is_part_list
from tracegrade.dialects.values import as_dict, as_list, decode, is_cut, is_placeholder

_ROLES = {
    name: role
    for role, names in {
        "user": "user human humanmessage usermessage",
        "assistant": "assistant ai model chatbot aimessage aimessagechunk assistantmessage tool-call",
        "system": "system developer systemmessage",
        "tool": "tool function toolmessage tool-response",
        LOST: LOST,
    }.items()
    for name in names.split()
}
# Where model APIs keep messages, then where applications and frameworks keep them, by the side that speaks.
_API_KEYS = {
    "user": ("messages", "contents", "input", "prompt", "items"),
    "assistant": ("choices", "candidates", "generations", "message", "output", "content", "messages"),
}
_APP_KEYS = {
    "user": (
        *("messages", "new_message", "user_message", "user_msg", "user_input", "user_prompt", "input", "question"),
        *("query", "message", "task", "prompt", "text", "contents", "content", "inputs", "kwargs"),
    ),
    "assistant": (
        *("final_output", "final_answer", "answer", "messages", "choices", "output", "outputs", "response", "reply"),
        *("result", "last_message", "message", "content", "text", "raw", "update"),
    ),
}
_ALTERNATIVES = ("choices", "candidates", "generations")
_CALL_LISTS = frozenset(("tool_calls", "toolCalls", "invalid_tool_calls", "function_call", "additional_kwargs"))
_BLOCKS = re.compile(r'\[\s*\{\s*"(type|text|id|tool|function)')


def read_messages(data: Any, role: str, from_app: bool = False) -> list[Message]:
    """The messages in decoded data; none when its shape is unknown. `role` is that of text which names none.

    An application's own input and output is searched more widely than a model's, where any JSON may be the answer.
    """
    if type(data) is dict:
        return _from_object(data, role, from_app)
    if type(data) is list:
        return _from_list(data, role, from_app)
    if type(data) is str and not (from_app and is_repr(data)):
        message = Message(role)
        add_text(message, data)
        return [message]
    return []


def _from_list(items: list[Any], role: str, from_app: bool) -> list[Message]:
    first = items[0] if items else None
    if type(first) is dict:
        if "role" not in first and is_part_list(items):
            return _message(role, {"content": items})
        if first.get("role") == "model" and role == "assistant" and not from_app:
            # A reply from Gemini that was recorded chunk by chunk.
            chunks = [as_list(as_dict(item).get("parts")) for item in items]
            if len(chunks) > 1 and any(chunks):
                return _message(role, {"parts": [part for chunk in chunks for part in chunk]})
    elif type(first) is str and first in _ROLES and len(items) == 2:
        return _message(_ROLES[first], {"content": items[1]})
    messages: list[Message] = []
    for item in items:
        if type(item) is dict:
            messages += _from_object(item, role, from_app)
        elif type(item) is not str or (len(items) == 1 and not is_repr(item)):
            messages += read_messages(item, role, from_app=from_app)
    return messages


def _from_object(data: dict[str, Any], role: str, from_app: bool) -> list[Message]:
    named = data.get("role")
    if type(named) is str:
        known = _ROLES.get(named) or _ROLES.get(named.rpartition(".")[2].lower())
        if known:
            return _message(known, data)
    kind, fields = langchain_fields(data)
    if kind in _ROLES and "content" in fields:
        return _message(_ROLES[kind], fields)
    if "parts" in data:
        return _message("assistant" if data.get("kind") == "response" else role, data)
    item = Message("assistant")  # the Responses API lists calls and their outputs beside the messages
    if kind and add_part(item, data) and item.text is None:
        item.role = "tool" if item.replies else "assistant"
        return [item] if item.requests or item.replies else []
    if data.get("tool_calls") or data.get("toolCalls"):
        return _message("assistant", {**data, "content": first_of(data, "content", "text")}) if role != "user" else []
    for key in (_APP_KEYS if from_app else _API_KEYS)[role]:
        value = data.get(key)
        if key in _ALTERNATIVES:
            while type(value) is list and value:
                value = value[0]
            if type(value) is dict:
                value = value.get("message") or value.get("delta") or value.get("content") or value.get("text")
        elif type(value) is str and role == "assistant" and not from_app:
            continue
        if value and (messages := read_messages(value, role, from_app=from_app)):
            return messages
    return []


def langchain_fields(data: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The type and fields of an object in any of LangChain's three serialisations."""
    if "lc" in data and type(data.get("kwargs")) is dict:
        path = data.get("id")
        return str(path[-1]).lower() if type(path) is list and path else "", data["kwargs"]
    kind = data.get("type")
    return kind.lower() if type(kind) is str else "", data["data"] if type(data.get("data")) is dict else data


def _message(role: str, data: dict[str, Any]) -> list[Message]:
    message = Message(role)
    messages = [message]
    content = data.get("parts")
    if content is None:
        content = first_of(data, "content", "contents", "blocks", "refusal")
    for part in content if type(content) is list else () if content is None else (content,):
        if message.replies and role == "assistant":  # some frameworks record a whole loop as one message
            message = Message(role)
            messages.append(message)
        add_part(message, part)
    if "finish_reason" in data:
        message.finish_reason = data["finish_reason"]
    if role == "tool":
        if message.requests and not message.replies:  # a tool's definition, listed among the messages
            return []
        if not message.replies:
            add_reply(message, {**data, "content": message.text if "parts" in data else content})
        message.text = None
    elif role == "assistant" and not message.requests and not _CALL_LISTS.isdisjoint(data):
        for call in _listed_calls(data):
            add_request(message, as_dict(call))
    elif content is None and role == "user":
        message.withheld = True
    return messages


def _listed_calls(data: dict[str, Any]) -> list[Any]:
    calls = as_list(data.get("tool_calls") or data.get("toolCalls")) + as_list(data.get("invalid_tool_calls"))
    if not calls and data.get("function_call"):
        return [data["function_call"]]
    return calls or as_list(as_dict(data.get("additional_kwargs")).get("tool_calls"))


def text_or_parts(content: Any) -> Any:
    """For attributes that hold plain text or a JSON list of parts, with nothing to say which."""
    if type(content) is not str:
        return content
    if content == '""':
        return ""
    if not _BLOCKS.match(content):
        return content
    parts = decode(content)
    if is_part_list(parts):
        return parts
    return [{"type": "text"}] if is_cut(content) else content


def texts_in(data: Any, depth: int = 3) -> list[str]:
    """Every text near the top of an application's input, whatever it is called."""
    if type(data) is str:
        return [] if is_repr(data) or is_placeholder(data) else [data]
    members = data.values() if type(data) is dict else data if type(data) is list else ()
    return [text for member in members for text in texts_in(member, depth - 1)] if depth else []
