"""OpenLIT, on top of the GenAI conventions."""

import re
from typing import Any

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_list
from tracegrade.model.spans import Span

_SPEAKER = re.compile(r"(?:^|\n)(system|developer|user|assistant|tool): ")


def _transcript(text: str) -> list[dict[str, Any]]:
    """Older versions flatten the prompt into "role: text" lines."""
    before, *pieces = _SPEAKER.split(text)
    return (
        []
        if before
        else [{"role": role, "content": said} for role, said in zip(pieces[::2], pieces[1::2], strict=True)]
    )


def _refine(span: Span, op: Operation) -> None:
    attributes = span.attributes
    if op.tool_name == "mcp_list_tools":
        op.kind = "other"
    elif op.kind == "model":
        flat = {key: value for event in span.events for key, value in event.attributes.items()}
        if type(flat.get("gen_ai.prompt")) is str:
            op.inputs.append(_transcript(flat["gen_ai.prompt"]))
        if calls := as_list(attributes.get("gen_ai.response.tool_calls")):
            said = flat.get("gen_ai.completion")
            op.outputs.append({"role": "assistant", "content": None if said == "None" else said, "tool_calls": calls})
        # Its client instrumentors pass on Anthropic's own count. Those for frameworks name the application.
        if op.tokens and op.provider == "anthropic" and "gen_ai.application_name" not in attributes:
            op.tokens.include_cache()


DIALECT = Dialect(
    "OpenLIT",
    prefixes=("openlit.", "gen_ai.sdk.version", "gen_ai.application_name"),
    kinds={"gen_ai.operation.name": {"workflow": "workflow", "framework": "step", "vectordb": "other"}},
    fields={"inputs": ["gen_ai.workflow.input"]},
    refine=_refine,
    capture_hint="Call openlit.init(capture_message_content=True).",
)
