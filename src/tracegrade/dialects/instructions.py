"""What a request to a model holds besides its messages: the system prompt and the tools on offer.

Both repeat from run to run, so each text is parsed once.
"""

from functools import lru_cache
from typing import Any

from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.shapes.parts import add_part, first_of, is_part_list
from tracegrade.dialects.values import as_dict, as_text, decode, in_order, is_cut, to_json, unflatten
from tracegrade.model.runs import OfferedTool

_INSTRUCTION_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_TOOL_LISTS = ("tools", "functions", "function_tools", "function_declarations", "functionDeclarations", "toolConfig")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def system_prompt_of(op: Operation) -> str | None:
    for value in op.recorded("system_prompt"):
        if text := _instructions_in_text(value) if type(value) is str else _instructions(value):
            return text
    if texts := [message.text for message in op.prompt() if message.role == "system" and message.text]:
        return "\n".join(texts)
    request = op.request()
    return _instructions(first_of(request, *_INSTRUCTION_KEYS) or first_of(_config(request), *_INSTRUCTION_KEYS))


def _config(request: dict[str, Any]) -> dict[str, Any]:
    return as_dict(request.get("config"))


@lru_cache(maxsize=64)
def _instructions_in_text(text: str) -> str | None:
    data = decode(text)
    is_wrapped = type(data) is str or is_part_list(data) or (type(data) is dict and "parts" in data)
    return None if text in ("null", "[]") or is_cut(text) else _instructions(data if is_wrapped else text)


def _instructions(value: Any) -> str | None:
    parts = value.get("parts", value) if type(value) is dict else value
    message = Message("system")
    for part in parts if type(parts) is list else [parts]:
        add_part(message, part)
    return None if message.withheld else message.text or None


def tools_recorded_on(op: Operation) -> list[OfferedTool]:
    """From the attributes that list them. Some give each tool an attribute, or each part of each tool."""
    keys = op.layout.fields.get("tools_offered", ())
    if keys and keys[-1].startswith(_FLATTENED):
        attributes = op.span.attributes
        return _flattened_tools(tuple((key, str(attributes[key])) for key in keys))
    tools: list[OfferedTool] = []
    for value in op.recorded("tools_offered"):
        tools += _tools_in_text(value) if type(value) is str else _tools(value)
    return tools


def tools_requested_by(op: Operation) -> list[OfferedTool]:
    request = op.request()
    listed = request and (first_of(request, *_TOOL_LISTS) or _config(request).get("tools"))
    return _tools_in_text(to_json(listed)) if listed else []


_FLATTENED = "llm.request.functions."


@lru_cache(maxsize=64)
def _flattened_tools(pairs: tuple[tuple[str, str], ...]) -> list[OfferedTool]:
    return _tools(in_order(unflatten(dict(pairs), _FLATTENED)))


@lru_cache(maxsize=512)
def _tools_in_text(text: str) -> list[OfferedTool]:
    data = decode(text)
    if type(data) is str:
        return [OfferedTool(text)] if text.replace("-", "_").isidentifier() and text not in ("null", "None") else []
    return _tools(data)


def _tools(data: Any) -> list[OfferedTool]:
    if type(data) is list:
        return [tool for item in data for tool in (_tools_in_text(item) if type(item) is str else _tools(item))]
    if type(data) is not dict:
        return []
    if inner := first_of(data, *_TOOL_LISTS, "function", "toolSpec", "data"):
        return _tools(inner)
    name = as_text(data.get("name") or (None if "model" in data else data.get("type")))  # a provider's tool has a type
    if name is None or name == "function":
        return []
    schema = as_dict(first_of(data, *_SCHEMA_KEYS))
    return [OfferedTool(name, as_text(data.get("description")), as_dict(schema.get("json")) or schema or None)]
