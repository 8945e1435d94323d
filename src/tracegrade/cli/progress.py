"""One line of progress on a terminal, for work that takes more than a moment."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_QUIET_S = 0.5
_REFRESH_S = 0.1


@contextmanager
def status_line(*, at_once: bool = False) -> Iterator[Callable[[str], None]]:
    """The cursor stays at the start of the line, so that a warning or an error is written over it."""
    due, shown = monotonic() + (0 if at_once else _QUIET_S), False

    def write(text: str) -> None:
        print(f"{text}\x1b[K", end="\r", file=sys.stderr, flush=True)

    def show(text: str) -> None:
        nonlocal due, shown
        if monotonic() >= due and sys.stderr.isatty():
            due, shown = monotonic() + _REFRESH_S, True
            write(text)

    try:
        yield show
    finally:
        if shown:
            write("")


class Counting:
    """Shows how many items have passed through it, in this process and not in the workers that get a copy."""

    def __init__(self, stage: str) -> None:
        self._stage, self._done, self._process = stage, 0, os.getpid()

    def __call__(self, items: Iterable[T]) -> Iterator[T]:
        if os.getpid() != self._process:
            yield from items
            return
        with status_line() as show:
            for item in items:
                self._done += 1
                show(f"{self._stage}: {self._done:,}")
                yield item
