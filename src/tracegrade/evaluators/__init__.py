"""Checks that grade one output of one case. The LLM judges are in `judges`."""

from tracegrade.evaluators.accuracy import ToolCallAccuracy
from tracegrade.evaluators.base import Evaluator, JudgeUnavailable
from tracegrade.evaluators.budgets import MaxCost, MaxLatency, MaxTokens, MaxToolCalls
from tracegrade.evaluators.catalog import EVALUATOR_NAMES, build_evaluator, default_evaluators
from tracegrade.evaluators.dependencies import declare_dependencies, fingerprint
from tracegrade.evaluators.functions import EvaluatorLike, FunctionEvaluator, as_evaluator
from tracegrade.evaluators.leaks import NoLeaks
from tracegrade.evaluators.text import Contains, ExactMatch, JSONSchemaEval, NotEmpty, RegexMatch
from tracegrade.evaluators.tools import ForbiddenTools, NoToolErrors, NoToolLoops, RequiredTools

__all__ = [
    "EVALUATOR_NAMES",
    "Contains",
    "Evaluator",
    "EvaluatorLike",
    "ExactMatch",
    "ForbiddenTools",
    "FunctionEvaluator",
    "JSONSchemaEval",
    "JudgeUnavailable",
    "MaxCost",
    "MaxLatency",
    "MaxTokens",
    "MaxToolCalls",
    "NoLeaks",
    "NoToolErrors",
    "NoToolLoops",
    "NotEmpty",
    "RegexMatch",
    "RequiredTools",
    "ToolCallAccuracy",
    "as_evaluator",
    "build_evaluator",
    "declare_dependencies",
    "default_evaluators",
    "fingerprint",
]
