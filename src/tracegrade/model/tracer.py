"""What a suite needs from a tracer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from tracegrade.model.cases import AgentStep
from tracegrade.model.runs import AgentRun


class AgentTracer(ABC):
    """A suite calls `reset()`, the instrumented target, then `get_trace()`, all in one thread or task."""

    per_execution: ClassVar[bool] = False
    """True when concurrent executions cannot see each other's capture."""

    @abstractmethod
    def instrument(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a target so that its steps are captured."""

    def reset(self) -> None:  # noqa: B027
        """Forget the last execution. A tracer that keeps nothing between them need not."""

    @abstractmethod
    def get_trace(self) -> list[AgentStep] | None:
        """The steps of the last execution, or None when they are unknown."""

    def get_run(self) -> AgentRun | None:
        """The whole record of the last execution, not yet priced, from a tracer that has one."""
        return None
