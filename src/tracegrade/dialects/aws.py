"""Bedrock's instrumentations, which pass on its input count without the cached tokens, and AgentCore's log records."""

from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.messages import text_or_parts
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_dict, as_list, decode
from tracegrade.model.spans import Event, Span


def _add_cache(span: Span, op: Operation) -> None:
    if op.tokens:  # its total leaves the cache out as well
        op.tokens.include_cache()


def holds_moved_content(event: Event) -> bool:
    """AWS's OpenTelemetry distribution moves a span's content into one log record."""
    body = event.body
    return type(body) is dict and any("messages" in as_dict(body.get(side)) for side in ("input", "output"))


def _entries(event: Event, side: str) -> list[dict[str, Any]]:
    return [as_dict(entry) for entry in as_list(as_dict(event.body.get(side)).get("messages"))]


def _content(entry: dict[str, Any]) -> Any:
    content = entry.get("content")
    return first_of(content, "content", "message") if type(content) is dict else content


def _message(entry: dict[str, Any]) -> Any:
    content = text_or_parts(_content(entry))
    data = decode(content)
    if type(data) is dict and data.keys() & {"messages", "inputs", "outputs", "generations", "choices"}:
        return data  # a framework's whole input or output
    return {"role": entry.get("role"), "content": content}


def _read_moved_content(span: Span, op: Operation) -> None:
    for event in filter(holds_moved_content, span.events):
        given, made = _entries(event, "input"), _entries(event, "output")
        if op.kind == "tool":
            op.inputs += map(_content, given)
            op.outputs += map(_content, made)
        else:  # whatever the assistant ever said is filed under the output
            op.inputs.append(list(map(_message, given)))
            op.outputs.append(list(map(_message, made[-1:])))


DIALECT = Dialect(
    "AWS SDK",
    prefixes=("rpc.service",),
    cache_apart=True,
    capture_hint="Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and export logs.",
)
OPENLLMETRY_DIALECT = Dialect(
    "OpenLLMetry for Bedrock", prefixes=(), scopes=("opentelemetry.instrumentation.bedrock<1",), refine=_add_cache
)
MOVED_CONTENT = "aws.moved_content"
"""Marks a span to which such a record has been attached."""
AGENTCORE_DIALECT = Dialect("Bedrock AgentCore", prefixes=(MOVED_CONTENT,), refine=_read_moved_content)
