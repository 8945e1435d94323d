"""What a report says about an evaluator or a target: its code, its settings, and what its author declares."""

from tracegrade.evaluators.dependencies.declarations import Files, declare_dependencies
from tracegrade.evaluators.dependencies.fingerprints import fingerprint
from tracegrade.evaluators.dependencies.redaction import redact

__all__ = ["Files", "declare_dependencies", "fingerprint", "redact"]
