"""Reads a file, a range of one, or a pipe, and decides whether it is traces, damaged, empty or something else."""

import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import BinaryIO

from msgspec.structs import replace

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp.compression import compression_of, inflate
from tracegrade.otlp.containers import CONTAINERS, HEAD_BYTES, container_of
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import (
    BATCH_BYTES,
    MAX_DAMAGED_BYTES,
    MAX_FAILURES_IN_A_ROW,
    MIB,
    TOO_MUCH_JUNK,
    Damage,
    EmptySource,
    NotTraces,
    Problem,
)
from tracegrade.sources.part import Part

_TRACE_KEY = re.compile(
    rb'"(?:(?:resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)|batches|traceI[dD])"|trace_id": "0x|res\w*$)'
)
_TRACE_NAME = re.compile(r"\.(jsonl?|ndjson|pb|binpb|proto?buf|otlp)(\.(gz|zstd?))?$", re.I)
_MAX_COMPRESSIONS = 3
_SCRAP_BYTES = 32
_SMALL_BYTES = 65536
"""Allocating a large buffer costs more than reading a small file."""


class StreamPart(Part, frozen=True, kw_only=True):
    """A local file. Subclasses open other things."""

    location: str
    named: bool = True
    """False for a file that a folder or pattern led to, which is passed over if it is not traces."""
    start: int = 0
    container: str | None = None
    """Set on the ranges of a file that was split."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        return open(self.location, "rb", buffering=0)  # noqa: PTH123

    def split(self, part_bytes: int) -> list[Part]:
        if not self.size or self.size < 1.5 * part_bytes:
            return [self]
        with self._opened() as file:
            head = file.read(HEAD_BYTES)
            container = None if compression_of(head) else container_of(head)
            if container is None or _is_other_json(head, container):
                return [self]
            starts = [0, *CONTAINERS[container].boundaries(file, self.size, part_bytes)]
        if len(starts) == 1:
            return [self]
        ranges = zip(starts, [*starts[1:], self.size], strict=True)
        return [replace(self, start=start, size=end - start, container=container) for start, end in ranges]

    def read(self, problems: list[Problem]) -> Iterator[list[Record]]:
        findings = Findings()
        with self._opened() as file:
            cursor = self._cursor(file)
            head = cursor.peek(HEAD_BYTES)
            container = self.container or container_of(head)
            if not self.container and _is_other_json(head, container):
                self._refuse(NotTraces, _what_it_is_not(head))
                return
            if container:
                yield from _batches(CONTAINERS[container].read(cursor, findings), cursor, findings)
            elif head.removeprefix(BOM_UTF8).strip() or not cursor.ended:
                findings.lose("byte", 0, Damage(f"the file {_what_it_is_not(head)}"))
            elif not cursor.failure:
                self._refuse(EmptySource, "is empty")
        if cursor.failure:
            findings.lose("byte", cursor.offset + cursor.fill(0), Damage(cursor.failure))
        if findings.recognised or self.container or (findings.broken and self._was_traces(head, container)):
            problems += self._problems(findings.losses)
        elif findings.losses:
            self._refuse(NotTraces, _what_it_is_not(head))

    def _refuse(self, error: type[InputError], reason: str) -> None:
        if self.named:
            raise error(f"{self.name} {reason}.")

    def _was_traces(self, head: bytes, container: str | None) -> bool:
        """Judges a malformed stream of which nothing could be read. In a folder, doubt counts as damage."""
        marked = _TRACE_KEY.search(head) or b"service.name" in head or compression_of(head[4:8])
        return bool(not head or (container and marked) or (not self.named and _TRACE_NAME.search(self.name)))

    def _cursor(self, file: BinaryIO) -> Cursor:
        if self.container:
            file.seek(self.start)
            return Cursor(_chunks(file, self.size), self.start)
        cursor = Cursor(_chunks(file, None, step=_SMALL_BYTES if self.size and self.size < _SMALL_BYTES else MIB))
        for _ in range(_MAX_COMPRESSIONS):
            if not (compression := compression_of(cursor.peek(4))):
                break
            cursor = Cursor(inflate(cursor, compression))
        return cursor

    def _problems(self, losses: list[tuple[str, int, str]]) -> list[Problem]:
        lines_before = 0
        if self.start and any(unit == "line" for unit, _, _ in losses):
            with self._opened() as file, suppress(Damage):
                lines_before = sum(chunk.count(b"\n") for chunk in _chunks(file, self.start))
        return [
            Problem(self.name, f"{unit} {number + lines_before * (unit == 'line')}", cause)
            for unit, number, cause in losses
        ]

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with self.open() as file:
                yield file
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror or error}.") from None


class StdinPart(StreamPart, frozen=True, kw_only=True):
    def open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(sys.stdin.buffer)


def _chunks(file: BinaryIO, size: int | None, step: int = MIB) -> Iterator[bytes]:
    left = sys.maxsize if size is None else size
    while left and (chunk := file.read(min(left, step))):
        left -= len(chunk)
        yield chunk
    if size and left:
        raise Damage("the file became shorter while it was read")


def _batches(lists: Iterator[list[Record]], cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    batch: list[Record] = []
    start = last = sound = cursor.offset
    scraps = 0
    for records in lists:
        batch += records
        scraps, last = 0 if records or cursor.offset - last > _SCRAP_BYTES else scraps + 1, cursor.offset
        if batch and cursor.offset - start >= BATCH_BYTES // 2:
            yield batch
            batch, start = [], cursor.offset
        if max(scraps, findings.failures_in_a_row) >= MAX_FAILURES_IN_A_ROW:
            cursor.abandon(TOO_MUCH_JUNK)
            break
        if not findings.failures_in_a_row:
            sound = last
        elif last - sound > MAX_DAMAGED_BYTES and not cursor.ended:
            cursor.abandon(f"{MAX_DAMAGED_BYTES // MIB} MiB in a row are unreadable")
            break
    if batch:
        yield batch


def _is_other_json(head: bytes, container: str | None) -> bool:
    """Spares a large report or dataset from being parsed to its end."""
    return container == "json" and len(head) == HEAD_BYTES and not _TRACE_KEY.search(head)


def _what_it_is_not(head: bytes) -> str:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "is UTF-16 text: save it as UTF-8"
    if _TRACE_KEY.search(head) and not container_of(head):
        return "has other text before its JSON: remove that text"
    return "does not hold traces: expected OTLP (JSON or protobuf), Jaeger, Tempo, Zipkin or console exporter output"
