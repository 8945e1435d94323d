"""The Anthropic SDK, which traces itself as soon as any tracer provider is set, and records no content."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    op.unasked = True


DIALECT = Dialect(
    "Anthropic SDK",
    prefixes=(),
    scopes=("com.anthropic.sdk", "com.anthropic.claude-platform"),
    fields={"finish_reason": ["anthropic.message.stop_reason"]},
    refine=_refine,
)
