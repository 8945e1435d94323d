"""Gemini CLI, which fills the GenAI attributes with its own objects."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.parts import gemini_outcome
from tracegrade.dialects.values import as_dict, as_list, as_text
from tracegrade.model.spans import Span


def _read_tool(op: Operation) -> None:
    request, outcome = (as_dict(places[0]) if places else {} for places in (op.inputs, op.outputs))
    op.tool_name = op.tool_name or as_text(request.get("name"))
    op.inputs = [request["args"]] if "args" in request else []
    response = as_dict(outcome.get("response"))
    replies = (as_dict(part).get("functionResponse") for part in as_list(response.get("responseParts")))
    op.outputs = [as_dict(reply).get("response") for reply in replies if reply]
    op.unwrap_result, op.outcome_unknown = gemini_outcome, "status" not in outcome
    if outcome.get("status") in ("error", "cancelled"):
        op.error = "error"


def _refine(span: Span, op: Operation) -> None:
    operation = span.attributes.get("gen_ai.operation.name")
    if operation == "llm_call":
        op.unwrap_result = gemini_outcome
    elif operation == "tool_call" and (span.scope == "gemini-cli" or op.agent_name == "gemini-cli"):
        _read_tool(op)


DIALECT = Dialect(
    "Gemini CLI",
    prefixes=(),
    names=("gen_ai.tool.call_id", "gen_ai.prompt.name"),
    scopes=("gemini-cli",),
    refine=_refine,
    capture_hint="Set telemetry.logPrompts and telemetry.traces to true in Gemini CLI's settings.",
)
