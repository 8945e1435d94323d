"""Keeping a check or a target that is stuck from holding up the rest."""

import signal
from collections import Counter
from collections.abc import Callable
from contextvars import copy_context
from threading import Thread, current_thread, main_thread
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from tracegrade.evaluators import Evaluator
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import EvalResult

if TYPE_CHECKING:
    from concurrent.futures import Future

BUILT_IN_LIMIT_S = 10.0
OWN_LIMIT_S = 60.0
"""Longer, because a user's check may call a model."""
_TRIES_AT_FULL_LIMIT = 3
_SLACK_S = 0.005
_HAS_ALARM = hasattr(signal, "setitimer")

T = TypeVar("T")


class OutOfTime(BaseException):
    """No Exception, so that a check which catches those still stops."""

    def __str__(self) -> str:
        return f"The check was stopped after {self.args[0]:g} s."


class Interrupted(Exception):
    """Ctrl-C on its way out of a thread or task, where a KeyboardInterrupt would stop the whole event loop."""


class TimeLimits:
    """For a process that is ours, because it takes the alarm signal. That also stops a regular expression."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._overruns: Counter[str] = Counter()

    def seconds_for(self, evaluator: Evaluator) -> float | None:
        """None for a judge, which limits each of its requests."""
        if evaluator.remote and hasattr(evaluator, "timeout_s"):
            return None
        seconds = self._seconds or (BUILT_IN_LIMIT_S if evaluator.built_in else OWN_LIMIT_S)
        # One that sticks on many runs would otherwise take days.
        return seconds / 10 if self._overruns.get(evaluator.name, 0) >= _TRIES_AT_FULL_LIMIT else seconds

    def evaluate(self, evaluator: Evaluator, case: EvalCase, output: str) -> EvalResult:
        """Call `rest` after the last of several checks."""
        seconds = self.seconds_for(evaluator)
        if not (seconds and _HAS_ALARM and current_thread() is main_thread()):
            return evaluator.evaluate(case, output)
        try:
            try:
                _alarm.heed(seconds)
                return evaluator.evaluate(case, output)
            finally:
                _alarm.is_heeded = False
        except OutOfTime:
            self._overruns[evaluator.name] += 1
            raise OutOfTime(seconds) from None

    @staticmethod
    def rest() -> None:
        if _alarm.due and current_thread() is main_thread():
            signal.setitimer(signal.ITIMER_REAL, 0)
            _alarm.due = 0


class _Alarm:
    """Setting it takes as long as a quick check does, so checks that follow each other at once share a setting."""

    def __init__(self) -> None:
        self.due: float = 0
        self.is_heeded = self._is_taken = False

    def heed(self, seconds: float) -> None:
        if not self._is_taken:
            signal.signal(signal.SIGALRM, self._ring)
        self.is_heeded = self._is_taken = True
        if not (due := monotonic() + seconds) <= self.due <= due + _SLACK_S:
            signal.setitimer(signal.ITIMER_REAL, seconds + _SLACK_S, 1)
            self.due = due + _SLACK_S

    def _ring(self, *_: object) -> None:
        if self.is_heeded:
            raise OutOfTime(0)


_alarm = _Alarm()


def in_thread(work: Callable[[], T]) -> "Future[T]":
    """Start work in this context. Not in a pool, whose threads would keep a process from exiting if they hung."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(Interrupted() if isinstance(error, KeyboardInterrupt) else error)

    Thread(target=copy_context().run, args=[run], name="tracegrade", daemon=True).start()
    return future
