"""Tool arguments, tool results and retrieved documents, out of the wrappings that frameworks put them in."""

import re
from typing import Any

from tracegrade.dialects.reprs import read_repr
from tracegrade.dialects.shapes.messages import langchain_fields
from tracegrade.dialects.shapes.model import Message, ToolReply
from tracegrade.dialects.shapes.parts import add_part, add_reply, first_of, gemini_outcome, is_part_list
from tracegrade.dialects.values import decode, is_placeholder

_SCALAR = re.compile(r"true|false|null|0|-?[1-9]\d{0,14}|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9]")
_PRINTED_TOOL_MESSAGE = re.compile(r"""content=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") name='.* tool_call_id=""")
_BLOCK_KEYS = {
    "type",
    "text",
    "annotations",
    "_meta",
    "meta",
    "id",
    "cache_control",
    "citations",
    "created_at",
    "finished_at",
    "index",
    "extras",
}
_ENVELOPE_KEYS = {
    *("content", "structuredContent", "structured_content", "_meta", "meta", "metadata", "id", "name"),
    *("state", "status", "stream", "is_last", "is_interrupted"),
}
_ARGUMENT_KEYS = frozenset(("input", "args", "arguments", "tool_input"))
_MCP_CALLS = ({"tool_name", "arguments"}, {"name", "arguments"}, {"name", "arguments", "_meta"})
_BINARY_KEYS = {"source", "data", "image_url", "base64", "mimeType", "mime_type"}


def read_arguments(value: Any) -> Any:
    """A call's arguments: an object where possible, else as they were recorded. None when withheld."""
    data = None if value in ("null", "[]") else decode(value)
    if type(data) is str:
        data = decode(data)  # JSON text inside a JSON-encoded attribute
        return None if type(data) is str and is_placeholder(data) else data
    if type(data) is dict:
        if "input_str" in data:  # LangChain's callback
            return data.get("inputs") or decode(data["input_str"])
        if type(data.get("kwargs")) is dict and ("args" in data or len(data) == 1):  # a decorated function
            positional = data.get("args")
            if not positional:
                return data["kwargs"]
            if type(positional) is list and len(positional) == 1 and type(positional[0]) is dict and not data["kwargs"]:
                return positional[0]
        if "arguments" in data and data.keys() in _MCP_CALLS:
            return decode(data["arguments"])
        if len(data) > 1 and not _ARGUMENT_KEYS.isdisjoint(data):
            [key, *others] = [key for key in data if data[key] is not None] or [""]
            if not others and key in _ARGUMENT_KEYS and type(data[key]) is dict:  # beside options that are not set
                return data[key]
        if "INVALID_JSON" in data and len(data) == 1:  # Pydantic AI
            return data["INVALID_JSON"]
        if data.get("type") == "tool_call" and "args" in data:
            return data["args"]
    return data


def names_its_arguments(arguments: Any) -> bool:
    return type(arguments) is dict and bool(arguments) and not ("args" in arguments and "kwargs" in arguments)


def bedrock_outcome(result: Any) -> tuple[Any, None]:
    """Bedrock's results are lists of blocks without a type, which only the producer tells from a tool's own data."""
    if (
        type(result) is list
        and len(result) == 1
        and type(result[0]) is dict
        and result[0].keys() in ({"text"}, {"json"})
    ):
        return decode(first_of(result[0], "text", "json")), None
    return result, None


def read_result(reply: ToolReply, found: Message) -> ToolReply:
    """Unwrap a result down to what the tool returned. Attachments on the way are added to `found`."""
    value, succeeded = reply.value, reply.succeeded
    if type(value) is str and len(value) < 18 and _SCALAR.fullmatch(value):
        return ToolReply(reply.call_id, decode(f"[{value}]")[0], succeeded)
    for _ in range(6):
        inner, verdict = _unwrap(value, found)
        if verdict is not None and succeeded is not False:
            succeeded = verdict
        if inner is value:
            break
        value = inner
    return ToolReply(reply.call_id, value, succeeded)


def _unwrap(value: Any, found: Message) -> tuple[Any, bool | None]:
    if type(value) is str:
        if value.startswith("content=") and (printed := _PRINTED_TOOL_MESSAGE.match(value)):
            return read_repr(printed[1]), None
        return None if is_placeholder(value) else decode(value), None
    if type(value) is list:
        return _unwrap_blocks(value, found), None
    if type(value) is not dict:
        return value, None
    if "type" in value or "tool_call_id" in value:
        kind, fields = langchain_fields(value)
        if "tool_call_id" in fields and "content" in fields:
            add_reply(found, fields)
            reply = found.replies.pop()
            return reply.value, reply.succeeded
        if kind in ("text", "json", "content", "error-text", "error-json") and value.keys() == {"type", "value"}:
            return value["value"], not kind.startswith("error")  # Vercel
        if kind == "text" and "text" in value and value.keys() <= _BLOCK_KEYS:
            return value["text"], None
    elif "output" in value and value.keys() <= {"output", "kwargs"}:  # LangChain's callback
        if "kwargs" in value or "tool_call_id" in str(value["output"]):
            return value["output"], None
    elif "response" in value and value.keys() == {"id", "name", "response"}:
        return gemini_outcome(value["response"])
    elif "raw_output" in value and "tool_name" in value:  # LlamaIndex
        return value["raw_output"], not value.get("is_error")
    elif "content" in value and ("isError" in value or "is_error" in value):  # MCP
        return value["content"], not first_of(value, "isError", "is_error")
    elif "content" in value and value.keys() <= _ENVELOPE_KEYS and is_part_list(value["content"]):
        return value["content"], first_of(value, "state", "status") not in ("error", "failed", "denied")
    elif "toolUseId" in value and "content" in value:  # Bedrock
        return bedrock_outcome(value["content"])[0], value.get("status") != "error"
    return value, None


def _unwrap_blocks(items: list[Any], found: Message) -> Any:
    blocks = Message("tool")
    for item in items:
        is_block = type(item) is dict and "type" in item and (item.keys() <= _BLOCK_KEYS or item.keys() & _BINARY_KEYS)
        if not (is_block and add_part(blocks, item)):
            return items
    if blocks.withheld:
        return None
    found.attachments += blocks.attachments
    return items if blocks.text is None and not blocks.attachments else blocks.text or ""


def read_message_result(reply: ToolReply, found: Message) -> ToolReply:
    """In a message a result is content, so a list of blocks is never the tool's own data."""
    return read_result(ToolReply(reply.call_id, bedrock_outcome(reply.value)[0], reply.succeeded), found)


def read_documents(value: Any) -> list[str]:
    """The texts of retrieved documents. Ids and scores alone give none."""
    data = decode(value)
    if type(data) is dict:
        data = first_of(data, "documents", "output", "outputs", "nodes")
    texts = (_document_text(_decoded_node(item)) for item in data) if type(data) is list else ()
    return [text for text in texts if type(text) is str and text and not is_placeholder(text)]


def _decoded_node(item: Any) -> Any:
    return decode(item) if type(item) is str and item.startswith('{"node"') else item


def _document_text(item: Any) -> Any:
    if type(item) is not dict:
        return item
    text = first_of(item, "content", "page_content", "pageContent", "text", "document.content")
    return text or _document_text(first_of(item, "document", "kwargs", "node"))
