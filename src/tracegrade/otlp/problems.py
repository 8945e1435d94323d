"""What can be wrong with input, and the limits past which it is refused."""

from collections.abc import Callable
from itertools import count
from typing import TypeAlias

from msgspec import Struct

from tracegrade.model.errors import InputError

MIB = 1 << 20
BATCH_BYTES = MIB // 2
MAX_RECORD_BYTES = 64 * MIB
MAX_DAMAGED_BYTES = 4 * MAX_RECORD_BYTES
MAX_NESTING = 64
MAX_FAILURES_IN_A_ROW = 10_000

TOO_LARGE = f"a record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB"
TOO_DEEP = f"a value is nested deeper than the limit of {MAX_NESTING} levels"
TOO_MUCH_JUNK = f"{MAX_FAILURES_IN_A_ROW:,} records in a row are unreadable or empty"

Report: TypeAlias = Callable[[str], None]
"""Takes the cause of a loss after which reading goes on."""


class ReadProblem(Struct, frozen=True):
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


class Crowded(Damage, TooLarge):
    """Decoding a record would take many times its size."""

    def __init__(self, cause: str = "a record holds too many values for its size") -> None:
        super().__init__(cause)


class Junk(Damage):
    """One record holds as many useless items in a row as a whole stream may."""

    def __init__(self, cause: str = TOO_MUCH_JUNK) -> None:
        super().__init__(cause)


class Unrecognised(Damage):
    """A record is well formed, but is not telemetry."""

    def __init__(self, cause: str = "this JSON is not a trace record") -> None:
        super().__init__(cause)


def limited(report: Report) -> Report:
    """For one record. Each loss costs time and memory, and a small compressed record can hold millions."""
    losses = count(1)

    def within_limit(cause: str) -> None:
        if next(losses) > MAX_FAILURES_IN_A_ROW:
            raise Damage(f"more than {MAX_FAILURES_IN_A_ROW:,} of a record's items are unreadable")
        report(cause)

    return within_limit


def refuse_padding(data: bytes | bytearray) -> None:
    """Empty objects are no fault one by one, so nothing else would end a stream of them."""
    if len(data) > BATCH_BYTES // 4 and b"{}," * MAX_FAILURES_IN_A_ROW in data:
        raise Junk
