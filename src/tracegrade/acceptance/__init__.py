"""From a report to a release decision."""

from tracegrade.acceptance.comparison import Comparison, compare
from tracegrade.acceptance.decision import AcceptanceResult, Finding, NotAccepted
from tracegrade.acceptance.gate import Gate
from tracegrade.acceptance.policy import AcceptancePolicy
from tracegrade.acceptance.requirements import CheckRequirement, SliceRequirement

__all__ = [
    "AcceptancePolicy",
    "AcceptanceResult",
    "CheckRequirement",
    "Comparison",
    "Finding",
    "Gate",
    "NotAccepted",
    "SliceRequirement",
    "compare",
]
