"""Logfire's own instrumentation of model clients and of the OpenAI Agents SDK."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.genai_events import add_events
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import combine
from tracegrade.dialects.values import as_dict, as_list, as_text
from tracegrade.model.spans import STATUS_ERROR, Event, Span


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if type(error := attributes.get("error")) is str and span.status == STATUS_ERROR:
        op.error = as_text(as_dict(error).get("message")) or op.error
    if attributes.get("logfire.span_type") == "pending_span":  # a notice that a span has begun
        op.kind = "ignored"
    elif op.kind == "workflow" and "agent_trace_id" in attributes:
        op.capture_hint = "Set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true."
    elif op.kind == "agent":
        op.agent_name = op.agent_name or as_text(attributes.get("name"))
    elif op.kind == "tool" and op.tool_name in (None, span.name) and "name" in attributes:
        op.tool_name = as_text(attributes["name"])
        op.inputs.append(attributes.get("input"))
        op.outputs.append(attributes.get("output"))
    elif op.kind == "model" or (op.kind is None and "request_data" in attributes):
        _read_model_call(span, op)


def _read_model_call(span: Span, op: Operation) -> None:
    attributes = span.attributes
    request = as_dict(attributes.get("request_data"))
    op.kind, op.request_model = "model", op.request_model or as_text(request.get("model"))
    op.ends_stream = attributes.get("logfire.span_type") == "log"
    op.inputs += [attributes.get("raw_input"), request]
    if response := attributes.get("response_data") or attributes.get("response"):
        op.add_response(response)
    op.tokens = combine(op.tokens, read_usage(attributes.get("usage")))
    entries = [as_dict(entry) for entry in as_list(op.data(attributes.get("events")))]
    add_events([Event(str(entry.get("event.name")), 0, entry) for entry in entries], op)


DIALECT = Dialect(
    "Logfire",
    prefixes=("logfire.span_type", "logfire.msg_template", "request_data", "events"),
    kinds={
        "logfire.msg_template": {
            "openai agents trace: {name}": "workflow",
            "agent run: {name!r}": "agent",
            "function: {name}": "tool",
            "guardrail {name!r} {triggered=}": "guardrail",
        }
    },
    fields={"conversation_id": ["group_id"]},
    refine=_refine,
)
