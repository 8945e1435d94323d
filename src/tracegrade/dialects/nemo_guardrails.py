"""NeMo Guardrails, which records what was said in events on the request's span."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    for event in span.events:
        if event.name == "guardrails.user_message":
            op.inputs = [{"role": "user", "content": event.attributes.get("content")}]
        elif event.name == "guardrails.utterance.bot.started":
            op.outputs = [{"role": "assistant", "content": event.attributes.get("content")}]
    if span.name == "guardrails.request":
        op.kind = "agent"


DIALECT = Dialect(
    "NeMo Guardrails",
    prefixes=("guardrails.", "rail.type"),
    scopes=("nemo_guardrails",),
    kinds={"rail.type": {"input": "guardrail", "output": "guardrail", "retrieval": "guardrail"}},
    refine=_refine,
    capture_hint="Set enable_content_capture: true under tracing: in the rails' config.",
)
