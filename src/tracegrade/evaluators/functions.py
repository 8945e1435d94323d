"""Plain functions as evaluators."""

import inspect
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from tracegrade.evaluators.base import Evaluator
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult

if TYPE_CHECKING:
    import asyncio

EvaluatorLike: TypeAlias = Evaluator | Callable[..., Any]


class FunctionEvaluator(Evaluator):
    """Wraps `f(case, output)`, `f(output)` or `f(case)`, which returns a bool, a score or an EvalResult."""

    def __init__(self, function: Callable[..., Any], threshold: float = 0.5) -> None:
        super().__init__(threshold)
        self.function = function
        self.name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self._arguments = _arguments_of(function, self.name)
        self.needs_output = "output" in self._arguments

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        value = self._call(case, output)
        if inspect.iscoroutine(value):
            import asyncio

            with _LOOP_LOCK:
                loop = _shared_loop(os.getpid())
            value = asyncio.run_coroutine_threadsafe(value, loop).result()
        return self._as_result(value)

    def _call(self, case: EvalCase, output: str) -> Any:
        return self.function(*(case if argument == "case" else output for argument in self._arguments))

    def _as_result(self, value: Any) -> EvalResult:
        if isinstance(value, EvalResult):
            return msgspec.structs.replace(value, evaluator=self.name)
        if isinstance(value, bool):
            return EvalResult(self.name, float(value), value)
        if hasattr(value, "__float__"):
            return self._result(float(value))
        raise TypeError(f"{self.name} returned {type(value).__name__}, not a bool, a score or an EvalResult.")


class AsyncFunctionEvaluator(FunctionEvaluator):
    remote = True

    async def aevaluate(self, case: EvalCase, output: str) -> EvalResult:
        return self._as_result(await self._call(case, output))


def as_evaluator(check: EvaluatorLike) -> Evaluator:
    if isinstance(check, Evaluator):
        return check
    if isinstance(check, type):
        raise InputError(f"{check.__name__} is a class. Pass an instance: {check.__name__}().")
    if isinstance(name := getattr(check, "name", None), str) and hasattr(check, "evaluate"):  # one in all but class
        return as_evaluator(check.evaluate).named(name)
    if not callable(check):
        raise InputError(f"An evaluator must be an Evaluator or a function, not {type(check).__name__}.")
    return AsyncFunctionEvaluator(check) if inspect.iscoroutinefunction(check) else FunctionEvaluator(check)


def _arguments_of(function: Callable[..., Any], name: str) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters.values()
    required = tuple(p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD)
    if required in (("case",), ("output",), ("output", "case")):
        return required
    if len(required) == 2 or any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return ("case", "output")
    raise InputError(f"The evaluator {name} must take (case, output), (output) or (case).")


_LOOP_LOCK = threading.Lock()


@cache
def _shared_loop(_process_id: int) -> "asyncio.AbstractEventLoop":
    """One loop per process, because the clients that async functions share are bound to a loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="tracegrade-evaluators").start()
    return loop
