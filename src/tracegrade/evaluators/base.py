"""The base class of every check."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

_Self = TypeVar("_Self", bound="Evaluator")


class JudgeUnavailable(RuntimeError):
    """A judge gave no verdict. That is a `judge_error`, never a failure of the agent."""

    def __init__(self, message: str = "", provider: str = "", model: str = "") -> None:
        super().__init__(message)
        self.provider = provider
        self.model = model
        self.metadata: dict[str, Any] = {}
        """Copied to the error's result: a verdict that could not be read still has a `judge_cost`."""


class Evaluator(ABC):
    """Subclass it, set `name` and write `evaluate`. The arguments of `__init__` are its settings in a config file."""

    name: str = "evaluator"
    threshold: float = 0.5
    remote: ClassVar[bool] = False
    """True when `evaluate` waits on the network. It is then called from many threads at once."""
    needs_output: bool = True
    """False for a check that can grade a run whose answer was not recorded."""
    needs_history: bool = False
    """True when a run's history should be completed from the earlier runs of its conversation."""
    whole_conversation: bool = False
    """True when a conversation is graded once, at its last answer, and all its runs get that result."""

    def __init__(self, threshold: float = 0.5) -> None:
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}.")
        self.threshold = threshold

    @abstractmethod
    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        """Grade one output. Return `self._result(...)`, or `self._skipped(...)` when the evidence is missing."""

    async def aevaluate(self, case: EvalCase, output: str) -> EvalResult:
        import asyncio

        return await asyncio.to_thread(self.evaluate, case, output)

    def prepare(self) -> None:  # noqa: B027
        """Warm up before a suite grades. It may be called twice, or, for direct calls, never."""

    def share_among(self, processes: "BaseContext") -> None:  # noqa: B027
        """Called before worker processes get copies of it, so that they can keep to one limit."""

    @property
    def built_in(self) -> bool:
        """Whether all its code is tracegrade's."""
        return type(self).__module__.startswith("tracegrade.evaluators.") and not hasattr(self, "function")

    def named(self: _Self, name: str) -> _Self:
        """Rename it, so that a policy can tell two checks of one kind apart."""
        self.name = name
        return self

    def _result(self, score: float, reason: str = "", **metadata: Any) -> EvalResult:
        if not 0 <= score <= 1:
            raise ValueError(f"A score must be between 0 and 1, not {score}.")
        return EvalResult(self.name, float(score), float(score) >= self.threshold, reason, metadata)

    def _skipped(self, reason: str) -> EvalResult:
        return EvalResult(self.name, 0.0, False, reason, {"skipped": True})
