"""General OpenTelemetry attributes, which any span may have."""

from tracegrade.dialects.dialect import Dialect

DIALECT = Dialect(
    "General conventions",
    prefixes=("session.id", "error.type"),
    fields={"conversation_id": ["session.id"], "error": ["error.type"]},
)
