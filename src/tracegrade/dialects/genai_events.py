"""GenAI content in span events and log records: the operation's details, and the older event per message."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Layout, Operation
from tracegrade.dialects.shapes.messages import text_or_parts
from tracegrade.dialects.values import as_dict, as_text, decode
from tracegrade.model.spans import Event, Span

DETAILS = "gen_ai.client.inference.operation.details"
CHOICE = "gen_ai.choice"
ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_SETUP = {"system_prompt": "gen_ai.system_instructions", "tools_offered": "gen_ai.tool.definitions"}
CONTENT_EVENTS = {DETAILS, CHOICE, "gen_ai.content.prompt", "gen_ai.content.completion", *ROLES}


def _fields(event: Event) -> dict[str, Any]:
    return as_dict(event.body) or as_dict(event.attributes.get("gen_ai.event.content")) or event.attributes


def _message(event: Event) -> dict[str, Any]:
    fields = _fields(event)
    if event.name == CHOICE and "message" in fields:
        inner = fields["message"]
        fields = inner if type(inner) is dict else {"content": inner}
    content = fields.get("content", event.body if fields is event.attributes else None)
    if type(content) is dict and "parts" in content:
        return content
    if content is None and not fields.get("tool_calls"):
        content = [{"type": "text"}]  # capture is off, and the event says only that there was a message
    return {**fields, "role": ROLES.get(event.name, "assistant"), "content": text_or_parts(content)}


def _messages(events: list[Event]) -> list[dict[str, Any]]:
    return [_message(event) for event in events]


def _tool_value(event: Event) -> Any:
    fields = _fields(event)
    return fields.get("content", fields.get("message"))


def _layout_of(fields: dict[str, Any]) -> Layout:
    return Layout(fields={field: (key,) for field, key in _SETUP.items() if key in fields})


def add_events(events: list[Event], op: Operation) -> None:
    prompt, choices = [], []
    for event in events:
        name = event.name
        if name in ROLES:
            prompt.append(event)
        elif name == CHOICE:
            choices.append(event)
        elif name in CONTENT_EVENTS and op.kind != "tool":
            fields = event.attributes if event.body is None else {**as_dict(event.body), **event.attributes}
            if "content" in fields and name != DETAILS:
                (op.inputs if name.endswith("prompt") else op.outputs).append(fields["content"])
            if said := fields.get("gen_ai.input.messages") or fields.get("gen_ai.prompt"):
                op.inputs.append(said)
            if said := fields.get("gen_ai.output.messages") or fields.get("gen_ai.completion"):
                op.outputs.append(said)
            if "gen_ai.system_instructions" in fields or "gen_ai.tool.definitions" in fields:
                op.twins += (Operation(replace(op.span, attributes=fields), layout=_layout_of(fields)),)
    if op.kind == "tool":  # here the message holds the arguments, and the choice the result
        op.inputs += [_tool_value(event) for event in prompt]
        op.outputs += [_tool_value(event) for event in choices]
        return
    if prompt:
        op.inputs.append(partial(_messages, prompt))
    if choices:
        firsts = [event for event in choices if not decode(_fields(event).get("index"))] or choices[:1]
        op.outputs.append(partial(_messages, firsts))
        op.finish_reason = op.finish_reason or as_text(_fields(firsts[-1]).get("finish_reason"))


def _refine(span: Span, op: Operation) -> None:
    if span.events and op.kind != "step":  # a step's events repeat parts of its calls
        add_events(span.events, op)


DIALECT = Dialect("GenAI events", prefixes=("gen_ai.",), refine=_refine)
