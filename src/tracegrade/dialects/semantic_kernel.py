"""Semantic Kernel follows the GenAI conventions, but has a setting of its own for content."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    op.kind = op.kind or "step"  # its loop of function calls


DIALECT = Dialect(
    "Semantic Kernel",
    prefixes=("sk.available_functions",),
    refine=_refine,
    capture_hint="Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and export logs.",
)
