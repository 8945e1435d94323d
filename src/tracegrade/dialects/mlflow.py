"""MLflow Tracing, which JSON-encodes every attribute."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import combine
from tracegrade.dialects.values import as_dict, as_text, decode
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    op.conversation_id = as_text(decode(op.conversation_id))
    op.user_id = as_text(decode(op.user_id))
    absent = ("null",) if op.kind in ("model", "tool") else ("null", '""')
    op.inputs, op.outputs = ([place for place in places if place not in absent] for places in (op.inputs, op.outputs))
    if op.kind in ("model", "embedding"):
        op.provider = as_text(decode(op.provider))
        op.request_model = op.request_model or as_text(decode(attributes.get("model")))
        op.response_model = as_text(decode(op.response_model))
        if op.outputs:
            op.add_response(op.outputs.pop())
        if span.events and not op.tokens:  # a stream's last chunk
            op.add_facts(as_dict(span.events[-1].attributes.get("mlflow.chunk.value")))
        for name in ("mlflow.chat.tokenUsage", "usage"):
            op.tokens = combine(op.tokens, read_usage(attributes.get(name)))
    elif op.kind == "tool":
        op.tool_name = op.tool_name or as_text(decode(attributes.get("name"))) or span.name
    elif op.kind == "agent":
        op.agent_name = op.agent_name or span.name


DIALECT = Dialect(
    "MLflow",
    prefixes=("mlflow.",),
    kinds={
        "mlflow.spanType": {
            "agent": "agent",
            "chain": "workflow",
            "workflow": "workflow",
            "unknown": "workflow",
            "task": "step",
            "chat_model": "model",
            "llm": "model",
            "embedding": "embedding",
            "tool": "tool",
            "retriever": "retrieval",
            "guardrail": "guardrail",
            "evaluator": "ignored",
        }
    },
    fields={
        "provider": ["mlflow.llm.provider"],
        "response_model": ["mlflow.llm.model"],
        "system_prompt": ["instructions"],
        "tools_offered": ["mlflow.chat.tools", "tools", "invocation_params"],
        "inputs": ["mlflow.spanInputs"],
        "outputs": ["mlflow.spanOutputs"],
    },
    refine=_refine,
    not_content=("mlflow.spanType", "mlflow.chat.tokenUsage"),
    capture_hint="Remove the span processor that clears inputs and outputs from mlflow.tracing.configure().",
)
