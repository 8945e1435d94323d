"""Whether a candidate's pass rates fell from a baseline's by more than a margin."""

from tracegrade.acceptance.comparison.judging import compare
from tracegrade.acceptance.comparison.result import CheckComparison, CheckSide, Comparison, Flip, Side

__all__ = ["CheckComparison", "CheckSide", "Comparison", "Flip", "Side", "compare"]
