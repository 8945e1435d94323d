"""One line of progress on a terminal, for work that takes more than a moment."""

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


def counted(items: Iterable[T], stage: str, total: int = 0) -> Iterator[T]:
    """The items, counted as they pass. `total` is how many are expected, where that is known."""
    with status_line() as show:
        for done, item in enumerate(items, 1):
            show(f"{stage}: {done:,} of {total:,}" if done <= total else f"{stage}: {done:,}")
            yield item
