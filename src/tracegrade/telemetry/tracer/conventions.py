"""How the GenAI conventions describe each kind of operation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from tracegrade.telemetry.tracer.values import is_chat, to_documents, to_json, to_messages, to_text

_REQUEST_NAMES = ("input", "messages", "message", "prompt", "question", "query", "user_input", "user_message", "text")


def _request(arguments: dict[str, Any]) -> Any:
    """The argument that holds the request: by its name, or as the only text. Failing that, all of them."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str) or is_chat(value)}
    for name in _REQUEST_NAMES:
        if name in texts:
            return texts[name]
    candidates = texts or arguments
    return next(iter(candidates.values())) if len(candidates) == 1 else arguments or None


def _answer(chunks: list[Any]) -> str | None:
    """A stream of anything but text is a stream of events, in which we cannot tell the answer."""
    return "".join(chunks) if chunks and all(isinstance(chunk, str) for chunk in chunks) else None


def _unless_none(encode: Callable[[Any], str]) -> Callable[[Any], str | None]:
    return lambda value: None if value is None else encode(value)


class Content(NamedTuple):
    key: str
    encode: Callable[[Any], str | None]


class Kind(NamedTuple):
    operation: str
    name_key: str
    span_kind: SpanKind = SpanKind.INTERNAL
    input: Content = Content("gen_ai.input.messages", _unless_none(partial(to_messages, role="user")))
    output: Content = Content("gen_ai.output.messages", _unless_none(partial(to_messages, role="assistant")))
    input_of: Callable[[dict[str, Any]], Any] = _request
    """From a decorated function's arguments, by name."""
    output_of: Callable[[list[Any]], Any] = _answer
    """From what a decorated generator yielded."""


AGENT = Kind("invoke_agent", "gen_ai.agent.name")
CHAT = Kind("chat", "gen_ai.request.model", SpanKind.CLIENT)
TOOL = Kind(
    "execute_tool",
    "gen_ai.tool.name",
    input=Content("gen_ai.tool.call.arguments", _unless_none(to_text)),
    output=Content("gen_ai.tool.call.result", to_json),
    input_of=dict,
    output_of=list,
)
RETRIEVAL = Kind(
    "retrieval",
    "gen_ai.data_source.id",
    SpanKind.CLIENT,
    Content("gen_ai.retrieval.query.text", _unless_none(to_text)),
    Content("gen_ai.retrieval.documents", _unless_none(to_documents)),
    output_of=list,
)
