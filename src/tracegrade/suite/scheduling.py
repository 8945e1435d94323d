"""Driving a live run with threads or with tasks. Each driver returns whether it was interrupted."""

import asyncio
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import contextmanager
from contextvars import copy_context

from tracegrade.grading.timing import Interrupted, in_thread
from tracegrade.model.errors import InputError
from tracegrade.suite.live import JudgeRetry, LiveRun, PlannedRun, require_count
from tracegrade.suite.targets import Target, start_task

_BAR_WIDTH = 30


class Schedule:
    """Rounds of runs: all of them first, and after each backoff those that a judge left without a verdict."""

    def __init__(
        self, live: LiveRun, target: Target, lanes: int, option: str, retry: JudgeRetry | None, verbose: bool
    ) -> None:
        require_count(option, lanes)
        if lanes > 1 and target.shares_trace:
            raise InputError(
                f"This tracer keeps one trace for all executions, so {option}={lanes} would mix them. "
                f"Use {option}=1, or a tracer with per_execution = True, such as OTelTracer."
            )
        self._live = live
        self._target = target
        self._lanes = lanes
        self._retry = retry or JudgeRetry(max_attempts=1)
        self._shows_progress = verbose and sys.stderr.isatty()
        self._waiting: deque[PlannedRun] = deque()
        self._planned = self._done = 0

    def _rounds(self) -> Iterator[float]:
        """Queue each round's runs, and yield the time to wait before them."""
        self._waiting.extend(self._live.planned())
        self._planned = len(self._waiting)
        yield 0
        for backoff in self._retry.waits():
            self._waiting.extend(self._live.retries())
            if not self._waiting:
                return
            yield backoff

    def _take(self) -> Iterator[PlannedRun]:
        while True:
            try:
                run = self._waiting.popleft()
            except IndexError:
                return
            self._show_progress()
            yield run
            self._done += run.execution is not None and run.execution.attempt == 1

    def _show_progress(self) -> None:
        if self._shows_progress:
            bar = ("#" * (_BAR_WIDTH * self._done // self._planned)).ljust(_BAR_WIDTH, "-")
            print(f"[{bar}] {self._done:,} of {self._planned:,} runs\x1b[K", end="\r", file=sys.stderr, flush=True)

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        """However the run ends, no lane starts another run."""
        try:
            yield
        finally:
            self._waiting.clear()
            if self._shows_progress:
                print("\x1b[K", end="", file=sys.stderr)

    def run(self) -> bool:
        if self._target.is_async:
            raise InputError("The target is a coroutine function. Use await suite.run_async(...).")
        try:
            with self._stopping():
                self._live.grader.prepare()
                for backoff in self._rounds():
                    time.sleep(backoff)
                    self._run_round()
        except (KeyboardInterrupt, Interrupted):
            return True
        return False

    def _run_round(self) -> None:
        if self._lanes == 1:
            self._lane()
            return
        lanes = [in_thread(self._lane) for _ in range(min(self._lanes, len(self._waiting)))]
        for lane in wait(lanes, return_when=FIRST_EXCEPTION).done:
            lane.result()

    def _lane(self) -> None:
        for run in self._take():
            copy_context().run(self._do, run)

    def _do(self, run: PlannedRun) -> None:
        live = self._live
        execution = live.known_execution(run) or live.execution(run, self._target.call(run.case))
        run.trials.append(live.grader.grade(*run.next_attempt(execution)))

    async def run_async(self) -> bool:
        work = asyncio.ensure_future(self._run_rounds_async())
        try:
            with self._stopping(), _on_ctrl_c(work.cancel):
                await asyncio.wait([work])
        finally:
            work.cancel()
        if work.cancelled() or isinstance(work.exception(), Interrupted):
            return True
        work.result()
        return False

    async def _run_rounds_async(self) -> None:
        await asyncio.wrap_future(in_thread(self._live.grader.prepare))
        for backoff in self._rounds():
            await asyncio.sleep(backoff)
            lanes = [start_task(self._lane_async()) for _ in range(min(self._lanes, len(self._waiting)))]
            try:
                await asyncio.gather(*lanes)
            finally:
                for lane in lanes:
                    lane.cancel()

    async def _lane_async(self) -> None:
        live = self._live
        for run in self._take():
            execution = live.known_execution(run) or live.execution(run, await self._target.call_async(run.case))
            run.trials.append(await live.grader.grade_async(*run.next_attempt(execution)))


@contextmanager
def _on_ctrl_c(stop: Callable[[], object]) -> Iterator[None]:
    """`asyncio.run` would turn Ctrl-C into a cancellation, which we could not tell from one that must go through."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)  # A second Ctrl-C acts as usual.
        loop.call_soon_threadsafe(stop)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is handle:
            signal.signal(signal.SIGINT, previous)
