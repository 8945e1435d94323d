"""Models as targets of a live run, and what a report says about a target."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from tracegrade.evaluators.dependencies import Files, declare_dependencies
from tracegrade.model.cases import EvalCase
from tracegrade.model.runs import ModelCall

T = TypeVar("T")

_collected: ContextVar[list[ModelCall] | None] = ContextVar("tracegrade_model_calls", default=None)


@contextmanager
def collect_model_calls() -> Iterator[list[ModelCall]]:
    """The calls, not yet priced, that adapters make in this thread or task and in those that inherit its context."""
    calls: list[ModelCall] = []
    token = _collected.set(calls)
    try:
        yield calls
    finally:
        _collected.reset(token)


class ModelAdapter(ABC):
    """A target that answers a prompt with text. It may be called from many threads at once."""

    @abstractmethod
    def __call__(self, input: str) -> str: ...

    def record_call(self, call: ModelCall) -> None:
        """Count a request towards the usage and cost of the case being run."""
        if (calls := _collected.get()) is not None:
            calls.append(call)


class LiteLLMAdapter(ModelAdapter):
    """Any model that LiteLLM can call. `params`, such as `temperature` or `api_base`, go to `litellm.completion`."""

    def __init__(self, model: str, system_prompt: str | None = None, **params: Any) -> None:
        self.model = model
        self.system_prompt = system_prompt
        self.params = params

    def __call__(self, input: str, case: EvalCase | None = None) -> str:
        from tracegrade.evaluators.judges.completion import RequestFailed, complete

        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        earlier = case.earlier_turns if case else []
        try:
            completion = complete(self.model, [*system, *earlier, {"role": "user", "content": input}], self.params)
        except RequestFailed as error:
            self.record_call(ModelCall(model=self.model, request_model=self.model, error=str(error)))
            raise
        self.record_call(completion.call)
        if completion.text is None:
            raise RequestFailed(f"{self.model} answered with no text (finish reason: {completion.finish_reason}).")
        return completion.text


def declare_target(
    target: T,
    *,
    version: str,
    configuration: Mapping[str, Any] | None = None,
    dependencies: Mapping[str, Any] | Iterable[str] = (),
    files: Files | None = None,
) -> T:
    """Record what the target's code cannot show, such as its index's revision. Files are recorded by digest."""
    declared = {"configuration": configuration, "dependencies": dependencies} if configuration else dependencies
    return declare_dependencies(target, version=version, dependencies=declared, files=files)
