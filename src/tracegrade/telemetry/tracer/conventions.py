"""How the GenAI conventions describe each kind of operation, and its content."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from tracegrade.telemetry.tracer.values import (
    ITEM_SIZE,
    BoundedCopier,
    StandIn,
    items_of,
    members_of,
    stored,
    to_json,
    to_text,
)

_REQUEST_NAMES = ("input", "messages", "message", "prompt", "question", "query", "user_input", "user_message", "text")
_DOCUMENT_TEXTS = ("content", "page_content", "text")
_MESSAGES_CHECKED = 100


def is_text(value: Any) -> bool:
    return issubclass(type(value), str)


def _is_message(value: Any) -> bool:
    members = members_of(value) or {}
    return "role" in members and not members.keys().isdisjoint(("content", "parts", "tool_calls"))


def _is_chat(value: Any) -> bool:
    first = list(islice(items_of(value) or (), _MESSAGES_CHECKED))
    return bool(first) and all(map(_is_message, first))


def _request(arguments: dict[str, Any]) -> Any:
    """The argument that holds the request: by its name, or as the only text. Failing that, all of them."""
    texts = {name: value for name, value in arguments.items() if is_text(value) or _is_chat(value)}
    for name in _REQUEST_NAMES:
        if name in texts:
            return texts[name]
    candidates = texts or arguments
    return next(iter(candidates.values())) if len(candidates) == 1 else arguments or None


def _text(snapshot: BoundedCopier, value: Any) -> str | None:
    """None for what cannot be read: the name of its type is not what anybody asked or answered."""
    copied = snapshot.copy(value)
    return None if copied is None or type(copied) is StandIn else to_text(copied)


def _arguments(snapshot: BoundedCopier, value: Any) -> str | None:
    return snapshot.json(value) if type(value) is dict else _text(snapshot, value)


def _messages(role: str, snapshot: BoundedCopier, value: Any) -> str | None:
    """Chat messages keep their roles, and a provider's shapes."""
    messages = [value] if _is_message(value) else value
    if _is_chat(messages):
        # From the end, which is the turn that is being answered, in case not all of them fit.
        copied = snapshot.copy(list(items_of(messages))[::-1])[::-1]
    elif (text := _text(snapshot, value)) is not None:
        copied = [{"role": role, "content": text}]
    else:
        return None
    return to_json([_with_parts(message) for message in copied])


def _with_parts(message: Any) -> Any:
    if isinstance(message, dict) and message.keys() == {"role", "content"} and isinstance(message["content"], str):
        return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
    return message


def _instructions(snapshot: BoundedCopier, value: Any) -> str | None:
    text = _text(snapshot, value)
    return None if text is None else to_json([{"type": "text", "content": text}])


def _each(snapshot: BoundedCopier, value: Any) -> list[Any]:
    """A collection's items, up to one more than can fit; anything else as the only item."""
    items = items_of(value)
    return [value] if items is None else list(islice(items, snapshot.left // ITEM_SIZE + 1))


def _tool_definitions(snapshot: BoundedCopier, tools: Any) -> str:
    """Definitions stay in the provider's shape. A name or a function stands for a definition with only a name."""
    named = [tool.__name__ if type(tool) in (FunctionType, MethodType) else tool for tool in _each(snapshot, tools)]
    return snapshot.json([{"type": "function", "name": tool} if is_text(tool) else tool for tool in named])


def _document(document: Any) -> dict[str, Any]:
    """Text, or a mapping or object with the fields that vector stores commonly use. LlamaIndex's wraps a node."""

    def fields_of(value: Any) -> dict[str, Any]:
        return members_of(value) or stored(value, ("id", "score", "node", *_DOCUMENT_TEXTS))

    fields = fields_of(document)
    fields = fields_of(fields.get("node")) | fields
    content = next((fields[name] for name in _DOCUMENT_TEXTS if fields.get(name) is not None), document)
    return {name: fields[name] for name in ("id", "score") if fields.get(name) is not None} | {"content": content}


def _documents(snapshot: BoundedCopier, value: Any) -> str | None:
    if value is None:
        return None
    copied = snapshot.copy([_document(each) for each in _each(snapshot, value)])
    return to_json([each | {"content": to_text(each["content"])} for each in copied if "content" in each])


class Content(NamedTuple):
    key: str
    encode: Callable[[BoundedCopier, Any], str | None]


class Kind(NamedTuple):
    operation: str
    name_key: str
    span_kind: SpanKind = SpanKind.INTERNAL
    input: Content = Content("gen_ai.input.messages", partial(_messages, "user"))
    output: Content = Content("gen_ai.output.messages", partial(_messages, "assistant"))
    input_of: Callable[[dict[str, Any]], Any] | None = _request
    """From a decorated function's arguments, by name. None takes them all."""
    item_of: Callable[[Any], Any] | None = None
    """For an output that is a list, its item from what a generator yielded. Otherwise the output is text."""


SYSTEM_PROMPT = Content("gen_ai.system_instructions", _instructions)
TOOLS_OFFERED = Content("gen_ai.tool.definitions", _tool_definitions)

AGENT = Kind("invoke_agent", "gen_ai.agent.name")
CHAT = Kind("chat", "gen_ai.request.model", SpanKind.CLIENT)
TOOL = Kind(
    "execute_tool",
    "gen_ai.tool.name",
    input=Content("gen_ai.tool.call.arguments", _arguments),
    output=Content("gen_ai.tool.call.result", BoundedCopier.json),
    input_of=None,
    item_of=lambda chunk: chunk,
)
RETRIEVAL = Kind(
    "retrieval",
    "gen_ai.data_source.id",
    SpanKind.CLIENT,
    Content("gen_ai.retrieval.query.text", _text),
    Content("gen_ai.retrieval.documents", _documents),
    item_of=_document,
)
