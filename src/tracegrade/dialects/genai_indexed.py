"""Messages flattened into gen_ai.prompt.N.* and gen_ai.completion.N.*."""

from functools import partial
from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.messages import text_or_parts
from tracegrade.dialects.shapes.model import LOST
from tracegrade.dialects.values import in_order, unflatten
from tracegrade.model.spans import Attributes, Span


def _message(entry: dict[str, Any], role: str) -> dict[str, Any]:
    calls = entry.get("tool_calls")
    return {
        "role": role,
        **entry,
        "content": text_or_parts(entry.get("content", entry.get("user"))),
        "tool_calls": in_order(calls) or calls,
    }


def _prompt(attributes: Attributes) -> list[dict[str, Any]]:
    entries = in_order(unflatten(attributes, "gen_ai.prompt."), hole={"role": LOST})
    return [_message(entry, "user" if len(entries) == 1 else LOST) for entry in entries]


def _completion(attributes: Attributes) -> list[dict[str, Any]]:
    entries = in_order(unflatten(attributes, "gen_ai.completion."))
    messages = [_message(entry, "assistant") for entry in entries if entry.get("role") != "thinking"]
    # Further entries are alternative answers, unless they carry more of the first one's calls.
    return messages[:1] + [message for message in messages[1:] if message["tool_calls"] or "function_call" in message]


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    op.inputs.append(partial(_prompt, attributes))
    # Calls in this form are left out of any other form on the same span.
    position = 0 if "gen_ai.completion.0.function_call.name" in attributes else len(op.outputs)
    op.outputs.insert(position, partial(_completion, attributes))


DIALECT = Dialect(
    "GenAI indexed attributes",
    prefixes=("gen_ai.prompt.", "gen_ai.completion."),
    fields={"finish_reason": ["gen_ai.completion.0.finish_reason"]},
    refine=_refine,
)
