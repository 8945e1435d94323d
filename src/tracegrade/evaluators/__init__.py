"""Checks that grade one output of one case."""

from tracegrade.evaluators.base import Evaluator, JudgeUnavailable

__all__ = ["Evaluator", "JudgeUnavailable"]
