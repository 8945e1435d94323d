"""Calling a live target once, and keeping what it did."""

import asyncio
import inspect
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf
from threading import Thread
from time import perf_counter
from typing import Any, TypeVar

from tracegrade.model.cases import AgentStep
from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.model.tracer import AgentTracer
from tracegrade.suite.adapters import collect_model_calls
from tracegrade.suite.grading import describe

T = TypeVar("T")


@dataclass
class Outcome:
    output: str = ""
    error: str | None = None
    latency_ms: float | None = None
    steps: list[AgentStep] | None = None
    run: AgentRun | None = None
    adapter_calls: list[ModelCall] = field(default_factory=list)

    def set_output(self, value: object) -> None:
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("The target returned a coroutine. Use await suite.run_async(...).")
        if not isinstance(value, str):
            raise TypeError(f"The target returned {type(value).__name__}, not text.")
        self.output = str.__str__(value)


class Target:
    def __init__(self, fn: Callable[[str], Any], tracer: AgentTracer | None, timeout_s: float | None) -> None:
        if not callable(fn):
            raise InputError(f"The target must be a function from text to text, not {type(fn).__name__}.")
        if timeout_s is not None and not 0 < timeout_s < inf:
            raise InputError(f"timeout_s must be more than 0 seconds, or None, not {timeout_s}.")
        self.is_async = any(map(inspect.iscoroutinefunction, (fn, type(fn).__call__)))
        self.shares_trace = tracer is not None and not getattr(tracer, "per_execution", False)
        self._fn = fn if tracer is None else tracer.instrument(fn)
        self._tracer = tracer
        self._timeout_s = timeout_s
        self._abandoned: list[Future[Outcome] | asyncio.Future[Outcome]] = []

    def call(self, text: str) -> Outcome:
        """Without a timeout the target runs in this thread, where its connections and signal handlers work."""
        if self._timeout_s is None:
            return self._observe(self._fn, text)
        future = in_thread(lambda: self._observe(self._fn, text))
        return future.result() if wait([future], self._timeout_s).done else self._abandon(future)

    async def call_async(self, text: str) -> Outcome:
        loop = asyncio.get_running_loop()
        on_loop: list[Future[None]] = []

        def blocking(text: str) -> object:
            value = self._fn(text)
            if not inspect.iscoroutine(value):
                return value
            # A lambda around a coroutine function shows what it is only now.
            answer: Future[object] = Future()
            on_loop.append(asyncio.run_coroutine_threadsafe(_settle(answer, value), loop))
            return answer.result()

        thread = None if self.is_async else in_thread(lambda: self._observe(blocking, text))
        task = asyncio.wrap_future(thread) if thread else start_task(self._observe_async(text))
        try:
            done, _ = await asyncio.wait([task], timeout=self._timeout_s)
            return task.result() if done else self._abandon(thread or task)
        finally:
            task.cancel()
            for work in on_loop:
                work.cancel()

    def _abandon(self, work: "Future[Outcome] | asyncio.Future[Outcome]") -> Outcome:
        self._abandoned.append(work)
        return Outcome(error=f"TimeoutError: The target timed out after {self._timeout_s:g} s.")

    def _observe(self, fn: Callable[[str], object], text: str) -> Outcome:
        with self._observing() as outcome:
            outcome.set_output(fn(text))
        return outcome

    async def _observe_async(self, text: str) -> Outcome:
        with self._observing() as outcome:
            outcome.set_output(await self._fn(text))
        return outcome

    @contextmanager
    def _observing(self) -> Iterator[Outcome]:
        # A call that timed out may still be writing into a tracer's shared state.
        mixed = self.shares_trace and not all(work.done() for work in self._abandoned)
        tracer = None if mixed else self._tracer
        if tracer:
            tracer.reset()
        with collect_model_calls() as calls:
            outcome, started = Outcome(adapter_calls=calls), perf_counter()
            try:
                yield outcome
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                outcome.error = describe(error)
            outcome.latency_ms = (perf_counter() - started) * 1000
        if tracer:
            _read_trace(tracer, outcome)


async def _settle(answer: Future[object], pending: Awaitable[object]) -> None:
    try:
        answer.set_result(await pending)
    except BaseException as error:  # Left in a task, SystemExit would stop the event loop.
        answer.set_exception(error)


def _read_trace(tracer: AgentTracer, outcome: Outcome) -> None:
    try:
        # A copy, because a tracer may clear and refill the list that it returned.
        outcome.steps, outcome.run = deepcopy(tracer.get_trace()), tracer.get_run()
    except Exception as error:
        warnings.warn(f"A trace is unknown, because the tracer raised {describe(error)}", stacklevel=1)


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start work in this context. Not in a pool, whose threads a target that hangs would keep from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(Interrupted() if isinstance(error, KeyboardInterrupt) else error)

    Thread(target=copy_context().run, args=[run], name="tracegrade-live", daemon=True).start()
    return future


def start_task(work: Awaitable[T]) -> "asyncio.Future[T]":
    async def run() -> T:
        try:
            return await work
        except KeyboardInterrupt:
            raise Interrupted from None

    return asyncio.ensure_future(run())


class Interrupted(Exception):
    """Ctrl-C on its way out of a thread or task, where a KeyboardInterrupt would stop the whole event loop."""
