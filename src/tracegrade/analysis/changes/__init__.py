"""What changed between two samples of traffic: runs to facts, facts to two sides, and measures compared across them."""

from tracegrade.analysis.changes.answer import Change, Explanation, Period
from tracegrade.analysis.changes.explaining import explain_changes
from tracegrade.analysis.changes.traffic import FactRows, RunFacts, Traffic, facts_of

__all__ = ["Change", "Explanation", "FactRows", "Period", "RunFacts", "Traffic", "explain_changes", "facts_of"]
