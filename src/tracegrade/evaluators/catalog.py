"""Evaluators by the names that a config file uses."""

from collections.abc import Iterable, Mapping
from importlib import import_module

from tracegrade.evaluators.accuracy import ToolCallAccuracy
from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.budgets import MaxCost, MaxLatency, MaxTokens, MaxToolCalls
from tracegrade.evaluators.detectors import DETECTORS, NoToolErrors, NoToolLoops
from tracegrade.evaluators.leaks import NoLeaks
from tracegrade.evaluators.ratings import NoBadFeedback
from tracegrade.evaluators.text import Contains, ExactMatch, JSONSchemaEval, NotEmpty, RegexMatch
from tracegrade.evaluators.tools import ForbiddenTools, RequiredTools
from tracegrade.files.settings import construct, typed
from tracegrade.model.errors import InputError, suggest

_LOCAL: list[type[Evaluator]] = [
    Contains,
    ExactMatch,
    ForbiddenTools,
    JSONSchemaEval,
    MaxCost,
    MaxLatency,
    MaxTokens,
    MaxToolCalls,
    NoBadFeedback,
    NoLeaks,
    NotEmpty,
    RegexMatch,
    RequiredTools,
    ToolCallAccuracy,
    *DETECTORS,
]
_CLASSES = {cls.name: cls for cls in _LOCAL}
_JUDGES = {
    "conversation_quality": "ConversationQuality",
    "faithfulness": "Faithfulness",
    "relevance": "Relevance",
    "rubric": "Rubric",
    "task_completion": "TaskCompletion",
}
EVALUATOR_NAMES = sorted([*_CLASSES, *_JUDGES])


def build_evaluator(name: str, settings: object = None) -> Evaluator:
    """Settings are the constructor's arguments, and `name` to rename the check."""
    if name not in EVALUATOR_NAMES:
        raise InputError(f"Unknown evaluator {name!r}. {suggest(str(name), EVALUATOR_NAMES)}")
    cls = _CLASSES.get(name) or getattr(import_module("tracegrade.evaluators.judges"), _JUDGES[name])
    new_name = name
    if isinstance(settings, Mapping):
        settings = dict(settings)
        new_name = typed(settings.pop("name", name), str, f"{name}: name")
    return construct(cls, {} if settings is None else settings, name).named(new_name)


def default_evaluators() -> list[Evaluator]:
    """The checks that need no reference and no settings."""
    return [NotEmpty(), NoToolErrors(), NoToolLoops()]


def with_detectors(evaluators: Iterable[Evaluator] = ()) -> list[Evaluator]:
    """These evaluators, then each detector that is not among them."""
    given = list(evaluators)
    taken = {evaluator.name for evaluator in given} | {type(evaluator).name for evaluator in given}
    return [*given, *(detector() for detector in DETECTORS if detector.name not in taken)]
