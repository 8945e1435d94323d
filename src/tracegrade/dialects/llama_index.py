"""LlamaIndex's own OpenTelemetry export: a span for each method, and everything else in span events."""

from functools import partial
from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.reprs import read_repr
from tracegrade.dialects.values import as_dict, as_list, as_text, unflatten
from tracegrade.model.patterns import pattern
from tracegrade.model.spans import Attributes, Span

_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Summaries of workflow events are cut short, so only a text that still has its closing quote is whole.
_ANSWER = pattern(
    r"(?:StopEvent\(result=)?AgentOutput\(response=ChatMessage\(role=<[^>]*>, additional_kwargs=\{\}, "
    rf"blocks=\[TextBlock\(block_type='text', text={_QUOTED}(?:\)\]|\)?\.\.\.$)"
)
_CONTENT_EVENTS = (
    *("workflow.output", "LLMChat", "LLMCompletion", "LLMPredict", "LLMStructured", "QueryStart", "QueryEnd"),
    *("RetrievalStart", "RetrievalEnd", "Synthesize", "GetResponse", "EmbeddingEnd", "SpanDropEvent"),
)
"""Listed among its prefixes, because the tracer screens spans with such events as it does spans with such keys."""
_TOOL_NAME = pattern(r"ToolCall\(tool_name='([^']*)'")


def _messages(value: Any) -> list[dict[str, Any]]:
    messages = [as_dict(message) for message in as_list(value)]
    for message in messages:
        if message.get("role") == "tool":
            message["content"] = "".join(
                str(as_dict(block).get("text", "")) for block in as_list(message.pop("blocks", None))
            )
            message["tool_call_id"] = as_dict(message.get("additional_kwargs")).get("tool_call_id")
    return messages


def _read_response(fields: Attributes, op: Operation) -> None:
    present = {key: value for key, value in fields.items() if value != "null"}
    response = unflatten(present, "response.")
    message = as_dict(response.get("message"))
    op.outputs.append({**message, "blocks": as_list(message.get("blocks"))} if message else response.get("text"))
    op.add_facts(as_dict(response.get("raw")))


def _refine(span: Span, op: Operation) -> None:
    summary = str(span.attributes.get("llamaindex.step.input_summary"))
    if span.name.endswith(("Agent.run", "AgentWorkflow.run")):
        op.kind = op.kind or "agent"
    elif span.name.endswith(("Tool.call", "Tool.acall")):
        named = _TOOL_NAME.match(summary)
        call = as_dict(read_repr(summary)) if named else {}
        op.kind, op.tool_name, op.call_id = "tool", named[1] if named else None, as_text(call.get("tool_id"))
        op.inputs.append(call.get("tool_kwargs"))
    for event in span.events:
        name, fields = event.name, event.attributes
        if name in ("LLMChatStartEvent", "LLMCompletionStartEvent"):
            op.kind, op.request_model = "model", as_text(fields.get("model_dict.model_name"))
            op.provider = str(fields.get("model_dict.class_name", "")).lower().removesuffix("_llm") or None
            op.inputs.append(fields.get("prompt") or partial(_request, fields))
        elif name in ("LLMChatEndEvent", "LLMCompletionEndEvent"):
            _read_response(fields, op)
        elif name == "QueryStartEvent":
            op.kind = "workflow"
            op.inputs.append({"role": "user", "content": fields.get("query", fields.get("query.query_str"))})
        elif name == "QueryEndEvent" and "response.response" in fields:
            op.outputs.append({"role": "assistant", "content": fields["response.response"]})
        elif name == "RetrievalEndEvent":
            op.kind = "retrieval"
            op.outputs.append(fields.get("nodes"))
        elif name in ("workflow.output", "step.output") and (answer := _ANSWER.match(str(fields.get("output")))):
            op.kind = op.kind or "step"
            op.outputs.append({"role": "assistant", "content": read_repr(answer[1])})


def _request(fields: Attributes) -> dict[str, Any]:
    return {"messages": _messages(fields.get("messages")), "tools": as_list(fields.get("additional_kwargs.tools"))}


DIALECT = Dialect(
    "LlamaIndex", prefixes=("llamaindex.", *_CONTENT_EVENTS), scopes=("llamaindex.opentelemetry",), refine=_refine
)
