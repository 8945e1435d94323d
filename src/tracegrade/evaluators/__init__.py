"""Checks that grade one output of one case. The LLM judges are in `judges`."""

from tracegrade.evaluators.accuracy import ToolCallAccuracy
from tracegrade.evaluators.base import Evaluator, JudgeUnavailable
from tracegrade.evaluators.budgets import MaxCost, MaxLatency, MaxTokens, MaxToolCalls
from tracegrade.evaluators.catalog import EVALUATOR_NAMES, build_evaluator, default_evaluators, with_detectors
from tracegrade.evaluators.dependencies import declare_dependencies, fingerprint
from tracegrade.evaluators.detectors import (
    ChargedAsQuoted,
    ConditionsChecked,
    NoDuplicateActions,
    NoFalseSuccess,
    NoInventedValues,
    NoToolErrors,
    NoToolLoops,
    NoUserFrustration,
    TaskFinished,
    ValidToolArguments,
)
from tracegrade.evaluators.functions import EvaluatorLike, FunctionEvaluator, as_evaluator
from tracegrade.evaluators.leaks import NoLeaks
from tracegrade.evaluators.ratings import NoBadFeedback
from tracegrade.evaluators.text import Contains, ExactMatch, JSONSchemaEval, NotEmpty, RegexMatch
from tracegrade.evaluators.tools import ForbiddenTools, RequiredTools

__all__ = [
    "EVALUATOR_NAMES",
    "ChargedAsQuoted",
    "ConditionsChecked",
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
    "NoBadFeedback",
    "NoDuplicateActions",
    "NoFalseSuccess",
    "NoInventedValues",
    "NoLeaks",
    "NoToolErrors",
    "NoToolLoops",
    "NoUserFrustration",
    "NotEmpty",
    "RegexMatch",
    "RequiredTools",
    "TaskFinished",
    "ToolCallAccuracy",
    "ValidToolArguments",
    "as_evaluator",
    "build_evaluator",
    "declare_dependencies",
    "default_evaluators",
    "fingerprint",
    "with_detectors",
]
