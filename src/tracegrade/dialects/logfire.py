"""Logfire's own instrumentation of model clients and agent SDKs."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.genai_events import add_events
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_dict, as_list, as_text
from tracegrade.model.spans import Event, Span


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if "request_data" in attributes and op.kind in (None, "model"):
        op.kind = "model"
        request = as_dict(attributes["request_data"])
        op.request_model = op.request_model or as_text(request.get("model"))
        op.inputs.append(request)
        op.add_response(attributes.get("response_data"))
    if op.kind == "model":
        entries = [as_dict(entry) for entry in as_list(op.data(attributes.get("events")))]
        add_events([Event(str(entry.get("event.name")), 0, entry) for entry in entries], op)


DIALECT = Dialect("Logfire", prefixes=("request_data", "events"), refine=_refine)
