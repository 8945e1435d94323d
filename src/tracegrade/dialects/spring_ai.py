"""Spring AI, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    op.provider = None if op.provider == "spring_ai" else op.provider
    # Its scope is Spring Boot's, so only this word tells version 1, where a model span adds the loop's earlier usage.
    if op.kind == "tool" and span.attributes.get("gen_ai.operation.name") == "framework":
        op.usage_covers = "loop_so_far"


DIALECT = Dialect(
    "Spring AI",
    prefixes=("spring.ai.",),
    kinds={
        "spring.ai.kind": {"chat_client": "agent", "tool_call": "tool", "advisor": "other", "vector_store": "other"}
    },
    fields={
        "conversation_id": ["spring.ai.chat.client.conversation.id"],
        "tool_name": ["spring.ai.tool.definition.name"],
        "call_id": ["spring.ai.tool.call.id"],
        "tools_offered": ["spring.ai.model.request.tool.names", "spring.ai.chat.client.tool.names"],
        "inputs": ["spring.ai.tool.call.arguments"],
        "outputs": ["spring.ai.tool.call.result"],
    },
    refine=_refine,
    capture_hint=(
        "Set spring.ai.tools.observations.include-content=true. Spring AI only logs prompts and answers: "
        "add an ObservationFilter that sets gen_ai.prompt and gen_ai.completion."
    ),
)
