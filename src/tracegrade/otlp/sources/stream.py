"""Reads a file, a range of one, or a pipe, and decides whether it is traces, damaged, empty or something else."""

import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from tracegrade.model.errors import InputError
from tracegrade.model.spans import Record
from tracegrade.otlp.compression import compression_of, inflate
from tracegrade.otlp.containers import CONTAINERS, HEAD_BYTES, container_of
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import BATCH_BYTES, MAX_FAILURES_IN_A_ROW, MIB, EmptySource, NotTraces, Problem
from tracegrade.otlp.sources.part import Part

_TRACE_KEY = re.compile(rb'"(resource_?(spans|logs)|batches|traceid)"\s*:|"trace_id": "0x|^\s*\{\s*"res\w*$', re.I)
_TRACE_NAME = re.compile(r"\.(jsonl?|ndjson|pb|binpb|proto?buf|otlp)(\.(gz|zstd?))?$", re.I)
_MAX_COMPRESSIONS = 3


class StreamPart(Part, frozen=True, kw_only=True):
    """A local file. Subclasses open other things."""

    location: str
    named: bool = True
    """False for a file that a folder or pattern led to, which is passed over if it is not traces."""
    start: int = 0
    container: str | None = None
    """Set on the ranges of a file that was split."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        return Path(self.location).open("rb", buffering=0)

    def split(self, part_bytes: int) -> list[Part]:
        if not self.size or self.size < 1.5 * part_bytes:
            return [self]
        with self._opened() as file:
            head = file.read(HEAD_BYTES)
            container = None if compression_of(head) else container_of(head)
            if container is None or (container == "json" and not _TRACE_KEY.search(head)):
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
            try:
                if container:
                    yield from _batches(CONTAINERS[container].read(cursor, findings), cursor, findings)
            finally:
                if cursor.failure:
                    findings.losses.append(("byte", cursor.offset + cursor.fill(0), cursor.failure))
        if findings.recognised or self.container or self._is_damaged(head, container, cursor, findings):
            problems += self._problems(findings.losses)

    def _is_damaged(self, head: bytes, container: str | None, cursor: Cursor, findings: Findings) -> bool:
        """Judges a stream in which nothing could be read. Raises if the user named it and it never held traces."""
        if not head.removeprefix(BOM_UTF8).strip() and not cursor.failure:
            if self.named:
                raise EmptySource(f"{self.name} is empty.")
            return False
        unreadable = findings.broken or container is None
        if (cursor.failure and not head) or (container and unreadable and _looks_like_traces(head)):
            return True
        if self.named:
            raise NotTraces(f"{self.name} {_what_it_is_not(head)}")
        if container is None:
            findings.losses.append(("byte", 0, f"the file {_what_it_is_not(head)}"))
        return unreadable and bool(_TRACE_NAME.search(self.name))

    def _cursor(self, file: BinaryIO) -> Cursor:
        if self.container:
            file.seek(self.start)
            return Cursor(_chunks(file, self.size), self.start)
        cursor = Cursor(_chunks(file, None))
        for _ in range(_MAX_COMPRESSIONS):
            if not (compression := compression_of(cursor.peek(4))):
                break
            cursor = Cursor(inflate(cursor, compression))
        return cursor

    def _problems(self, losses: list[tuple[str, int, str]]) -> list[Problem]:
        earlier = {"line": 0, "byte": 0}
        if self.start and any(unit == "line" for unit, _, _ in losses):
            with self._opened() as file:
                earlier["line"] = sum(chunk.count(b"\n") for chunk in _chunks(file, self.start))
        return [Problem(self.name, f"{unit} {earlier[unit] + number}", cause) for unit, number, cause in losses]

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


def _chunks(file: BinaryIO, size: int | None) -> Iterator[bytes]:
    left = sys.maxsize if size is None else size
    while left and (chunk := file.read(min(left, MIB))):
        left -= len(chunk)
        yield chunk


def _batches(lists: Iterator[list[Record]], cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    batch: list[Record] = []
    start = cursor.offset
    for records in lists:
        batch += records
        if batch and cursor.offset - start >= BATCH_BYTES // 2:
            yield batch
            batch, start = [], cursor.offset
        if findings.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            cursor.abandon(f"{MAX_FAILURES_IN_A_ROW:,} records in a row are unreadable")
            break
    if batch:
        yield batch


def _looks_like_traces(head: bytes) -> bool:
    return bool(_TRACE_KEY.search(head)) or b"service.name" in head or bool(compression_of(head[4:8]))


def _what_it_is_not(head: bytes) -> str:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "is UTF-16 text: save it as UTF-8."
    return "does not hold traces: expected OTLP (JSON or protobuf), Jaeger, Tempo, Zipkin or console exporter output."
