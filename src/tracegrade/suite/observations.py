"""One live call of an agent: giving it its case, watching what it does, and making that an execution to grade."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import wraps
from time import perf_counter
from typing import Any

from msgspec import structs

from tracegrade.evaluators.dependencies import redact
from tracegrade.grading import Execution, describe
from tracegrade.importing.usage import total_usage
from tracegrade.model.cases import AgentStep, EvalCase
from tracegrade.model.runs import AgentRun, ModelCall, ToolUse
from tracegrade.model.tracer import AgentTracer
from tracegrade.pricing import PriceList
from tracegrade.suite.adapters import collect_model_calls

_running: ContextVar[EvalCase] = ContextVar("tracegrade_case")
running_case = _running.get


@dataclass
class Observation:
    output: str = ""
    error: str | None = None
    latency_ms: float | None = None
    steps: list[AgentStep] | None = None
    run: AgentRun | None = None
    adapter_calls: list[ModelCall] = field(default_factory=list)
    not_run: str | None = None
    """Why the call says nothing about the case, or was never made."""
    answer_is_known: bool = True

    def set_output(self, value: object) -> None:
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("The target returned a coroutine. Make it an async def; from Python, use suite.run_async.")
        if not isinstance(value, str):
            raise TypeError(f"The target returned {type(value).__name__}, not text.")
        self.output = str.__str__(value)

    def execution(self, case: EvalCase, prices: PriceList, **position: Any) -> Execution:
        """What the case expects, with what this call did. `position` is as for `Execution.of`."""
        seen = replace(case.expectations(), agent_trace=self.steps)
        if run := self._run_record(case):
            prices.price_run(run)
            seen.context = seen.context or run.documents or None
            seen = seen.noting(run=run)
        if self.not_run:
            seen = seen.noting(not_run=self.not_run)
        position = {"origin": "execution", **position}
        return Execution.of(seen, self.output, latency_ms=self.latency_ms, model_error=self.error, **position)

    def _run_record(self, case: EvalCase) -> AgentRun | None:
        if self.run is None and not self.adapter_calls:
            return None
        run = self.run or AgentRun("", "", tool_calls=_tool_uses(self.steps))
        if untraced := _untraced(self.adapter_calls, run.llm_calls):
            calls = [*run.llm_calls, *untraced]
            run = structs.replace(run, llm_calls=calls, usage=total_usage(calls))
        for call in (*run.llm_calls, *(run.tool_calls or ())):
            call.error = call.error and redact(call.error)  # a client's error may quote its key
        # We saw the question, the answer, the error and the time ourselves.
        output = self.output if self.error is None and self.answer_is_known else None
        return structs.replace(run, input=case.input, output=output, error=self.error, latency_ms=self.latency_ms)


@contextmanager
def observing(case: EvalCase, tracer: AgentTracer | None) -> Iterator[Observation]:
    """Around one call of a function from `taking_text`. The observation is complete when the block ends."""
    if tracer:
        tracer.reset()
    token = _running.set(case)
    try:
        with collect_model_calls() as calls:
            observed, started = Observation(adapter_calls=calls), perf_counter()
            yield observed
            observed.latency_ms = (perf_counter() - started) * 1000
    finally:
        _running.reset(token)
    try:
        if tracer:  # The steps are copied, because a tracer may clear and refill the list that it returned.
            observed.steps, observed.run = deepcopy(tracer.get_trace()), tracer.get_run()
    except Exception as error:
        warnings.warn(f"A trace is unknown, because the tracer raised {describe(error)}", stacklevel=1)


def is_async(fn: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (fn, type(fn).__call__)))


def taking_text(fn: Callable[..., Any]) -> Callable[[str], Any]:
    """A function of the input alone, so that a tracer neither needs to know of a parameter `case` nor records it."""
    parameters = _parameters(fn)
    if "case" not in parameters:
        return fn
    first, *others = parameters.values()

    def call(input: str) -> Any:
        case = running_case().expectations()
        case.metadata["attributes"] = running_case().attributes
        case.conversation, case.tags = deepcopy(case.earlier_turns) or None, list(case.tags)
        if first.name != "case":
            return fn(input, case=case)
        return fn(case, input) if any(other.default is other.empty for other in others[:1]) else fn(case=case)

    async def call_async(input: str) -> Any:
        return await call(input)

    wrapper: Any = wraps(fn, updated=())(call_async if is_async(fn) else call)
    del wrapper.__wrapped__
    return wrapper  # type: ignore[no-any-return]


def undelivered(case: EvalCase, fn: Callable[..., Any]) -> str | None:
    """Without its earlier turns a case is another question, whose answer is neither a pass nor a failure."""
    if case.earlier_turns and "case" not in _parameters(fn):
        return "The case has earlier turns, which the target cannot take. Give it a parameter named case."
    return None


def _parameters(fn: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(fn).parameters
    except ValueError:  # a built-in, such as str
        return {}


def _tool_uses(steps: list[AgentStep] | None) -> list[ToolUse] | None:
    if steps is None:
        return None
    return [
        ToolUse(call.name, call.arguments, call.result, step=index)
        for index, step in enumerate(steps)
        for call in step.tool_calls
    ]


def _untraced(recorded: list[ModelCall], traced: list[ModelCall]) -> list[ModelCall]:
    """An instrumentor may have seen an adapter's request too. Each traced call cancels one with its token counts."""
    seen = Counter((call.input_tokens, call.output_tokens) for call in traced)
    untraced = []
    for call in recorded:
        seen[call.input_tokens, call.output_tokens] -= 1
        if seen[call.input_tokens, call.output_tokens] < 0:
            untraced.append(call)
    return untraced
