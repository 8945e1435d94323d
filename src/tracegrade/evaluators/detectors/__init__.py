"""Checks that find what went wrong by rule, with no settings, reference or model."""

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.detectors.arguments import ValidToolArguments
from tracegrade.evaluators.detectors.conditions import ConditionsChecked
from tracegrade.evaluators.detectors.false_success import NoFalseSuccess
from tracegrade.evaluators.detectors.finishing import TaskFinished
from tracegrade.evaluators.detectors.frustration import NoUserFrustration
from tracegrade.evaluators.detectors.invented import NoInventedValues
from tracegrade.evaluators.detectors.quotes import ChargedAsQuoted
from tracegrade.evaluators.detectors.repetition import NoDuplicateActions, NoToolLoops
from tracegrade.evaluators.detectors.tool_errors import NoToolErrors

DETECTORS: list[type[Evaluator]] = [
    NoFalseSuccess,
    NoInventedValues,
    ChargedAsQuoted,
    NoDuplicateActions,
    ConditionsChecked,
    ValidToolArguments,
    NoToolLoops,
    NoToolErrors,
    TaskFinished,
    NoUserFrustration,
]

__all__ = [
    "DETECTORS",
    "ChargedAsQuoted",
    "ConditionsChecked",
    "NoDuplicateActions",
    "NoFalseSuccess",
    "NoInventedValues",
    "NoToolErrors",
    "NoToolLoops",
    "NoUserFrustration",
    "TaskFinished",
    "ValidToolArguments",
]
