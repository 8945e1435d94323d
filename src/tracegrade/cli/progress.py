"""One line of progress on a terminal, for work that takes more than a moment."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TextIO

_QUIET_S = 0.5
_CLEAR = "\r\x1b[K"


@contextmanager
def progress_line(stream: TextIO) -> Iterator[Callable[[str, int, int], None]]:
    started = monotonic()

    def show(stage: str, done: int, total: int) -> None:
        if stream.isatty() and monotonic() - started > _QUIET_S:
            stream.write(_CLEAR if done == total else f"{_CLEAR}{stage}: {done / total:.0%}")
            stream.flush()

    try:
        yield show
    finally:
        show("", 1, 1)
