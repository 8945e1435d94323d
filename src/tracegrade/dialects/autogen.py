"""AutoGen's runtime, whose spans carry the messages between agents. They are neither calls nor requests."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    op.kind = op.kind or "other"


DIALECT = Dialect(
    "AutoGen runtime",
    prefixes=(),
    names=("sender_agent_type", "recipient_agent_type"),
    scopes=("autogen ",),
    refine=_refine,
)
