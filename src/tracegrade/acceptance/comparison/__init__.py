"""Whether a candidate's pass rates fell from a baseline's, or its cost or latency rose, by more than a margin."""

from tracegrade.acceptance.comparison.judging import compare
from tracegrade.acceptance.comparison.pairing import ComparedCases, Graded
from tracegrade.acceptance.comparison.result import CheckComparison, CheckSide, Comparison, Flip, Rise, Side

__all__ = ["CheckComparison", "CheckSide", "ComparedCases", "Comparison", "Flip", "Graded", "Rise", "Side", "compare"]
