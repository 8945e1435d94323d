"""Calling a live target once: in this thread, in another or in a task, within a time limit."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from math import inf
from typing import Any, TypeVar

from tracegrade.grading import describe
from tracegrade.grading.timing import Interrupted, in_thread
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.tracer import AgentTracer
from tracegrade.suite.observations import Observation, is_async, observing, taking_text

T = TypeVar("T")


class Target:
    def __init__(self, fn: Callable[..., Any], tracer: AgentTracer | None, timeout_s: float | None) -> None:
        if not callable(fn):
            raise InputError(f"The target must be a function from text to text, not {type(fn).__name__}.")
        if timeout_s is not None and not 0 < timeout_s < inf:
            raise InputError(f"timeout_s must be more than 0 seconds, or None, not {timeout_s}.")
        self.is_async = is_async(fn)
        self.shares_trace = tracer is not None and not getattr(tracer, "per_execution", False)
        self._fn = taking_text(fn) if tracer is None else tracer.instrument(taking_text(fn))
        self._tracer = tracer
        self._timeout_s = timeout_s
        self._abandoned: list[Future[Observation] | asyncio.Future[Observation]] = []

    def call(self, case: EvalCase) -> Observation:
        """Without a timeout the target runs in this thread, where its connections and signal handlers work."""
        if self._timeout_s is None:
            return self._observe(self._fn, case)
        future = in_thread(lambda: self._observe(self._fn, case))
        return future.result() if wait([future], self._timeout_s).done else self._abandon(future)

    async def call_async(self, case: EvalCase) -> Observation:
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

        thread = None if self.is_async else in_thread(lambda: self._observe(blocking, case))
        task = asyncio.wrap_future(thread) if thread else start_task(self._observe_async(case))
        try:
            done, _ = await asyncio.wait([task], timeout=self._timeout_s)
            return task.result() if done else self._abandon(thread or task)
        finally:
            task.cancel()
            for work in on_loop:
                work.cancel()

    def _abandon(self, work: "Future[Observation] | asyncio.Future[Observation]") -> Observation:
        self._abandoned.append(work)
        return Observation(error=f"TimeoutError: The target timed out after {self._timeout_s:g} s.")

    def _observe(self, fn: Callable[[str], object], case: EvalCase) -> Observation:
        with self._observing(case) as observed:
            observed.set_output(fn(case.input))
        return observed

    async def _observe_async(self, case: EvalCase) -> Observation:
        with self._observing(case) as observed:
            observed.set_output(await self._fn(case.input))
        return observed

    @contextmanager
    def _observing(self, case: EvalCase) -> Iterator[Observation]:
        # A call that timed out may still be writing into a tracer's shared state.
        mixed = self.shares_trace and not all(work.done() for work in self._abandoned)
        with observing(case, None if mixed else self._tracer) as observed:
            try:
                yield observed
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                observed.error = describe(error)


async def _settle(answer: Future[object], pending: Awaitable[object]) -> None:
    try:
        answer.set_result(await pending)
    except BaseException as error:  # Left in a task, SystemExit would stop the event loop.
        answer.set_exception(error)


def start_task(work: Awaitable[T]) -> "asyncio.Future[T]":
    async def run() -> T:
        try:
            return await work
        except KeyboardInterrupt:
            raise Interrupted from None

    return asyncio.ensure_future(run())
