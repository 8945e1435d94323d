from collections.abc import Iterator

from msgspec import Struct

from tracegrade.model.spans import Record
from tracegrade.otlp.problems import ReadProblem


class Part(Struct, frozen=True, kw_only=True):
    """A piece of the input that can be pickled and read on its own. Each kind of source has a subclass."""

    name: str
    size: int | None = None
    """Stored bytes, where they are known."""
    portable: bool = True
    """False when only the process that found the part can read it."""
    beside: tuple[str, ...] = ()
    """The local sources that it was named with."""

    def read(self, problems: list[ReadProblem]) -> Iterator[list[Record]]:
        raise NotImplementedError
