"""A moving window on a stream of bytes, and the account of what was found in it."""

from collections.abc import Callable, Iterator
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any, BinaryIO

from tracegrade.model.spans import Record
from tracegrade.otlp.problems import MAX_FAILURES_IN_A_ROW, MIB, Crowded, Damage, Junk, Report, Unrecognised, limited

_LARGE_BYTES = 4 * MIB


class Cursor:
    """`data[position:]` is what has been fetched and not yet consumed."""

    def __init__(self, chunks: Iterator[bytes], offset: int = 0) -> None:
        self.data = b""
        self.position = 0
        self.ended = False
        self.failure = ""
        """Why the stream ended early, if it did."""
        self._chunks = chunks
        self._data_offset = offset

    @property
    def offset(self) -> int:
        return self._data_offset + self.position

    def fill(self, size: int) -> int:
        """Fetch until `size` bytes are at hand or the stream ends. Returns how many are at hand."""
        held = len(self.data) - self.position
        if held >= size or self.ended:
            return held
        pieces: list[bytes | memoryview] = [memoryview(self.data)[self.position :]] if held else []
        joined = BytesIO()
        try:
            while held < size:
                pieces.append(chunk := next(self._chunks))
                held += len(chunk)
                if held > _LARGE_BYTES:  # Joining them at the end would hold them twice.
                    joined.writelines(pieces)
                    pieces.clear()
        except StopIteration:
            self.ended = True
        except Damage as damage:
            self.ended, self.failure = True, str(damage)
        self._data_offset += self.position
        self.data, self.position = joined.getvalue() or b"".join(pieces), 0
        return held

    def peek(self, size: int) -> bytes:
        self.fill(size)
        return self.data[self.position : self.position + size]

    def take(self, size: int) -> bytes:
        taken = self.peek(size)
        self.position += len(taken)
        if len(taken) > _LARGE_BYTES:  # Not worth holding twice.
            self._data_offset += self.position
            self.data, self.position = self.data[self.position :], 0
        return taken

    def as_file(self) -> BinaryIO:
        """The rest of the stream, for libraries that read files."""
        return BufferedReader(_CursorFile(self), 65536)

    def abandon(self, cause: str) -> None:
        """End the stream here."""
        self.data = self.data[: self.position]
        self.ended, self.failure = True, f"{cause}, so the rest was not read"


class _CursorFile(RawIOBase):
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        taken = self._cursor.take(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)


class Findings:
    """The losses in one stream, and whether anything in it was telemetry."""

    def __init__(self) -> None:
        self.losses: list[tuple[str, int, str]] = []
        """Each is a unit ("line" or "byte"), a number and a cause."""
        self.recognised = False
        self.broken = False
        """Whether any record was malformed, rather than merely something else."""
        self.failures_in_a_row = 0

    def read(self, unit: str, number: int, reader: Callable[[Report], list[Record]]) -> list[Record]:
        """The records that `reader` gives, or none and a loss."""

        def report(cause: str) -> None:
            self.recognised = True
            self.failures_in_a_row += 1
            self.losses.append((unit, number, cause))

        try:
            return self.keep(reader(limited(report)))
        except Damage as damage:
            self.lose(unit, number, damage)
            return []

    def keep(self, records: list[Record]) -> list[Record]:
        self.recognised |= bool(records)
        self.failures_in_a_row = 0
        return records

    def lose(self, unit: str, number: int, damage: Damage) -> None:
        self.recognised |= isinstance(damage, Crowded)  # It was not looked into, so it may have been telemetry.
        self.broken |= not isinstance(damage, Unrecognised)
        self.failures_in_a_row += MAX_FAILURES_IN_A_ROW if isinstance(damage, Junk) else 1
        self.losses.append((unit, number, str(damage)))
