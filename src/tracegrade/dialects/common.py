"""General OpenTelemetry attributes, which any span may have."""

from tracegrade.dialects.dialect import Dialect

RELEASE = ("service.version",)
ENVIRONMENT = ("deployment.environment.name", "deployment.environment")
_FIELDS = {
    "conversation_id": ["session.id", "conversation.id", "session_id", "conversation_id"],
    "user_id": ["user.id", "enduser.id", "enduser.pseudo.id", "user_id", "userId"],
    "turn_id": ["turn.id", "turn.number"],
    "release": RELEASE,
    "environment": ENVIRONMENT,
    "error": ["error.type"],
}

DIALECT = Dialect(
    "General conventions", prefixes=(), names=tuple(key for keys in _FIELDS.values() for key in keys), fields=_FIELDS
)
