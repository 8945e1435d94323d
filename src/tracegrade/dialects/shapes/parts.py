"""The parts of a message: GenAI, OpenAI chat and Responses, Anthropic, Gemini, Bedrock, LangChain and Vercel."""

from collections.abc import Callable
from typing import Any, TypeAlias

from tracegrade.dialects.shapes.model import Attachment, Message, ToolReply, ToolRequest
from tracegrade.dialects.values import as_dict, as_text, is_placeholder, to_json

Part: TypeAlias = dict[str, Any]


def first_of(part: Part, *keys: str) -> Any:
    for key in keys:
        value = part.get(key)
        if value is not None:
            return value
    return None


def add_text(message: Message, text: Any) -> None:
    if type(text) is not str:
        if text is None:
            message.withheld = True
            return
        text = to_json(text)
    if is_placeholder(text):
        message.withheld = True
    elif not message.text:
        message.text = text
    elif text:
        # Models split one answer into blocks mid-sentence; people's blocks are separate paragraphs.
        message.text += text if message.role == "assistant" else f"\n{text}"
        message.joined = True


def _text(message: Message, part: Part) -> None:
    if not part.get("thought"):
        text = part.get("content")
        if type(text) is not str or not text.startswith('{"reasoningContent"'):  # Bedrock's block, passed off as text
            add_text(message, first_of(part, "text", "refusal", "value") if text is None else text)


def add_request(message: Message, part: Part) -> None:
    call = part.get("function") or part.get("server_tool_call") or part
    if type(call) is not dict:
        call = {**part, "name": call}
    name = as_text(call.get("name") or part.get("name") or first_of(part, "toolName", "tool_name", "tool.name"))
    if name is None:
        message.withheld = True
        return
    call_id = part.get("call_id") or part.get("id") or first_of(part, "toolCallId", "toolUseId", "tool_call_id", "ref")
    arguments = call.get("arguments") or first_of(call, "arguments", "input", "args", "tool_kwargs", "tool.args")
    message.requests.append(ToolRequest(name, as_text(call_id), arguments))


def _hosted_request(message: Message, part: Part) -> None:
    before = len(message.requests)
    add_request(message, part)
    for request in message.requests[before:]:
        request.hosted = True


def add_reply(message: Message, part: Part, succeeded: bool | None = None) -> None:
    call_id = part.get("tool_call_id") or part.get("call_id") or part.get("tool_use_id") or part.get("id")
    flag = part.get("is_error", part.get("isError"))
    if flag is not None:
        succeeded = not flag
    elif part.get("status") in ("success", "error"):
        succeeded = part["status"] == "success"
    value = part.get("response") or first_of(part, "response", "result", "content", "output")
    message.replies.append(
        ToolReply(as_text(call_id or first_of(part, "toolCallId", "toolUseId", "ref")), value, succeeded)
    )


def _flagged_reply(message: Message, part: Part) -> None:
    """Anthropic's protocol flags every failure, so no flag is a success."""
    add_reply(message, part, True if "tool_use_id" in part else None)


def gemini_outcome(response: Any) -> tuple[Any, bool | None]:
    """Gemini's function responses are objects: other values go under "result", and a failure under "error"."""
    if type(response) is dict:
        if response.keys() in ({"result"}, {"output"}):
            return first_of(response, "result", "output"), True
        if response.get("error"):
            return response["error"] if len(response) == 1 else response, False
    return response, None


def _gemini_reply(message: Message, part: Part) -> None:
    message.replies.append(ToolReply(as_text(part.get("id")), *gemini_outcome(part.get("response"))))


def _haystack_reply(message: Message, part: Part) -> None:
    add_reply(message, {**part, "id": as_dict(part.get("origin")).get("id"), "is_error": part.get("error")})


def _attachment(message: Message, part: Part) -> None:
    media_type, location = None, part
    for _ in range(4):
        if type(location) is dict:
            media_type = media_type or first_of(
                location, "mime_type", "media_type", "mimeType", "mediaType", "contentType"
            )
            location = first_of(location, *_LOCATION_KEYS)
    message.attachments.append(Attachment(as_text(media_type), as_text(location)))


def _ignored(message: Message, part: Part) -> None:
    """Reasoning and bookkeeping are no part of what was said."""


_LOCATION_KEYS = (
    *("content", "data", "base64", "bytes", "file_data", "url", "uri", "file_uri", "fileUri"),
    *("source", "image_url", "image", "input_audio", "file", "file_id"),
)
_Reader: TypeAlias = Callable[[Message, Part], None]


def _table(*rows: tuple[_Reader, str]) -> dict[str, _Reader]:
    return {name: reader for reader, names in rows for name in names.split()}


_BY_TYPE = _table(
    (_text, "text input_text output_text refusal user-prompt"),
    (add_request, "tool_call tool-call tool_use function_call function custom_tool_call"),
    (_hosted_request, "server_tool_call server_tool_use mcp_tool_use"),
    (
        add_reply,
        "tool_call_response tool-result tool-return function_call_output function_result custom_tool_call_output",
    ),
    (add_reply, "server_tool_call_response web_search_tool_result"),
    (_flagged_reply, "tool_result mcp_tool_result"),
    (_attachment, "blob uri file binary media image image_url image-url input_image input_file document"),
    (_attachment, "audio input_audio audio-url video video-url document-url"),
    (_ignored, "reasoning thinking redacted_thinking compaction system-prompt step-start item_reference"),
)
# Gemini, Bedrock and Haystack name a part by its only key.
_BY_KEY = _table(
    (add_request, "function_call functionCall toolUse tool_call toolRequest"),
    (_gemini_reply, "function_response functionResponse"),
    (add_reply, "toolResult toolResponse"),
    (_haystack_reply, "tool_call_result"),
    (_attachment, "inline_data inlineData file_data fileData image document video media"),
    (_ignored, "reasoningContent cachePoint reasoning"),
)


def add_part(message: Message, part: Any) -> bool:
    """Add one part to a message. False when its shape is unknown."""
    if type(part) is not dict:
        if type(part) is str:
            add_text(message, part)
        return type(part) is str
    kind = part.get("type") or part.get("block_type") or part.get("part_kind")
    if kind is not None:
        reader = _BY_TYPE.get(kind) if type(kind) is str else None
        if reader is not None:
            reader(message, part)
        return reader is not None
    if type(part.get("text")) is str:
        _text(message, part)
        return True
    if "tool.name" in part:
        add_request(message, part)
        return True
    for key, value in part.items():
        if value and key in _BY_KEY:
            _BY_KEY[key](message, as_dict(value))
            return True
    return False


def is_part_list(value: Any) -> bool:
    """Whether every item is a part, as opposed to a list of the user's own data."""
    probe = Message("user")
    return type(value) is list and bool(value) and all(type(item) is dict and add_part(probe, item) for item in value)
