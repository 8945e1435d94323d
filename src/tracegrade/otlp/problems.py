"""What can be wrong with input, and the limits past which it is refused."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from tracegrade.model.errors import InputError

MIB = 1 << 20
BATCH_BYTES = MIB // 2
MAX_RECORD_BYTES = 64 * MIB
MAX_NESTING = 64
MAX_FAILURES_IN_A_ROW = 10_000

TOO_LARGE = f"a record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB"
TOO_DEEP = f"a value is nested deeper than the limit of {MAX_NESTING} levels"

Report: TypeAlias = Callable[[str], None]
"""Takes the cause of a loss after which reading goes on."""


class Problem(Struct, frozen=True):
    """Input that was damaged or cut, so that spans may be missing from what was read."""

    source: str
    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.source}, {self.place}: {self.cause}"


class EmptySource(InputError):
    """The source holds nothing at all."""


class NotTraces(InputError):
    """The source holds something other than telemetry."""


class TooLarge(InputError):
    """Input is past a size limit."""


class Damage(InputError):
    """A record cannot be read. Whoever catches this knows the file and place."""


class Unrecognised(Damage):
    """A record is well formed, but is not telemetry."""

    def __init__(self, cause: str = "this JSON is not a trace record") -> None:
        super().__init__(cause)
