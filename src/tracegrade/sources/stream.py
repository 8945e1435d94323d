"""Reads a file, a range of one, or a pipe, and decides whether it is traces, damaged, empty or something else."""

import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import PurePath
from typing import BinaryIO

from msgspec import Raw
from msgspec.json import Decoder
from msgspec.structs import replace

from tracegrade.model.errors import InputError, MissingExtra
from tracegrade.model.spans import Record
from tracegrade.otlp.containers import CONTAINERS, HEAD_BYTES, container_of, json_text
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
    ReadProblem,
    Unrecognised,
)
from tracegrade.sources import unpacking, unread
from tracegrade.sources.exports import READ_IN_ORDER, Exports, feedback, kind_of
from tracegrade.sources.part import Part

_SCRAP_BYTES = 32
_SMALL_BYTES = 65536
"""Allocating a large buffer costs more than reading a small file."""
_WORKBOOK_MEMBERS = ("xl/workbook.xml", "META-INF/manifest.xml", "Index/Document.iwa")
"""Of Excel, LibreOffice and Numbers."""
_IS_WORKBOOK = "is a workbook: save its sheet as CSV UTF-8"
_FENCE_OR_COMMENT = re.compile(rb"(```|//|#).*\n\s*[\[{]")
_KEYS = Decoder(dict[str, Raw])


class StreamPart(Part, frozen=True, kw_only=True):
    """A local file. Subclasses open other things."""

    location: str
    named: bool = True
    """False for a file that a folder, pattern or archive led to, which is passed over if it is not traces."""
    start: int = 0
    container: str | None = None
    """Set on the ranges of a file that was split."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        return open(self.location, "rb", buffering=0)  # noqa: PTH123

    @property
    def _found_as(self) -> str | None:
        return None if self.named else self.name

    def split(self, part_bytes: int) -> list[Part]:
        if not self.size or self.size < 1.5 * part_bytes:
            return [self]
        with self._opened() as file:
            cursor = Cursor(_chunks(file, None))
            head = cursor.peek(HEAD_BYTES)
            container = _container(head) if unpacking.unwrapped(cursor) is cursor else None
            if container not in CONTAINERS or (container == "json" and not _has_independent_lines(head)):
                return [self]
            starts = [0, *CONTAINERS[container].boundaries(file, self.size, part_bytes)]
        if len(starts) == 1:
            return [self]
        ranges = zip(starts, [*starts[1:], self.size], strict=True)
        return [replace(self, start=start, size=end - start, container=container) for start, end in ranges]

    def read(self, problems: list[ReadProblem]) -> Iterator[list[Record]]:
        with self._opened() as file:
            if self.container:
                file.seek(self.start)
                yield from self._read(Cursor(_chunks(file, self.size), self.start), None, problems)
                return
            stored = Cursor(_chunks(file, None, step=_SMALL_BYTES if self.size and self.size < _SMALL_BYTES else MIB))
            cursor = unpacking.unwrapped(stored)
            yield from self._read(cursor, file if cursor is stored and self.size else None, problems)

    def _read(
        self, cursor: Cursor, file: BinaryIO | None, problems: list[ReadProblem], depth: int = 0
    ) -> Iterator[list[Record]]:
        """`file` has the same bytes as the cursor, and can seek."""
        head = cursor.peek(HEAD_BYTES)
        container = self.container or _container(head)
        findings, exports = Findings(), Exports()
        if container in ("zip", "tar"):
            yield from self._read_archive(container, cursor, file, findings, problems, depth)
        elif head.removeprefix(BOM_UTF8).strip() or not cursor.ended:
            yield from filter(None, self._records(container, head, cursor, file, findings, exports))
            if waiting := findings.read("byte", cursor.offset, exports.finish):
                yield waiting
        elif not (cursor.failure or self.container):
            self._refuse(EmptySource, "is empty")
        if cursor.failure:
            # Well-formed rows of something else end a file too, when there are enough of them.
            is_other = cursor.failure.startswith(TOO_MUCH_JUNK) and not findings.broken
            findings.lose(
                "byte", cursor.offset + cursor.fill(0), (Unrecognised if is_other else Damage)(cursor.failure)
            )
        if (
            findings.recognised
            or self.container
            or (findings.broken and unread.was_traces(head, container, self._found_as))
        ):
            problems += self._problems(findings.losses)
        elif findings.losses or exports.passed_over:
            reason = unread.why_unread(self.name, head, cursor)
            self._refuse(NotTraces, reason or _why_not_traces(head, findings))
            problems += [ReadProblem(self.name, "byte 0", f"the file {reason}")] if reason else []

    def _records(
        self,
        container: str | None,
        head: bytes,
        cursor: Cursor,
        file: BinaryIO | None,
        findings: Findings,
        exports: Exports,
    ) -> Iterator[list[Record]]:
        if container == "json" and not self.container and unread.is_other_json(head):
            findings.lose("byte", 0, Unrecognised())
        elif container == "json":
            yield from batches(exports.read_json(cursor, findings), cursor, findings)
        elif container in CONTAINERS:
            yield from batches(CONTAINERS[container].read(cursor, findings), cursor, findings)
        else:
            from tracegrade.sources import tables

            if container == "parquet":
                try:
                    with unpacking.seekable(cursor, file) as whole:
                        yield from tables.read_parquet(whole, exports, findings, self._found_as)
                except (MissingExtra, Damage) as error:
                    self._refuse(InputError, f"cannot be read as Parquet. {str(error).rstrip('.')}")
                    findings.recognised = True
                    findings.lose("byte", 0, Damage(f"it cannot be read as Parquet. {error}"))
            elif layout := tables.csv_layout(head, exports, self._found_as):
                yield from tables.read_csv(cursor.as_file(), layout, findings)
            else:
                findings.lose("byte", 0, Damage(f"the file {unread.NOT_TRACES}"))

    def _read_archive(
        self,
        kind: str,
        cursor: Cursor,
        file: BinaryIO | None,
        findings: Findings,
        problems: list[ReadProblem],
        depth: int,
    ) -> Iterator[list[Record]]:
        """As a folder is read."""
        before = len(problems)
        try:
            if depth >= unpacking.MAX_LAYERS:
                raise Damage(f"archives lie more than {unpacking.MAX_LAYERS} deep")
            for name, chunks in unpacking.members(kind, cursor, file):
                if name in _WORKBOOK_MEMBERS:
                    self._refuse(NotTraces, _IS_WORKBOOK)
                    if feedback.speaks_of_labels(PurePath(self.name).name):
                        raise Damage(f"the file {_IS_WORKBOOK}")
                if not any(map(unread.is_passed_over, PurePath(name).parts)):
                    member = StreamPart(name=f"{self.name}/{name}", location=self.location, named=False)
                    for batch in member._read(unpacking.unwrapped(Cursor(chunks)), None, problems, depth + 1):
                        yield findings.keep(batch)
        except Damage as damage:
            findings.recognised = True
            findings.lose("byte", cursor.offset, damage)
        if not findings.recognised and len(problems) == before and not cursor.failure:
            self._refuse(NotTraces, unread.NOT_TRACES)
        findings.recognised = True

    def _refuse(self, error: type[InputError], reason: str) -> None:
        if self.named:
            raise error(f"{self.name} {reason}.")

    def _problems(self, losses: list[tuple[str, int, str]]) -> list[ReadProblem]:
        lines_before = 0
        if self.start and any(unit == "line" for unit, _, _ in losses):
            with self._opened() as file, suppress(Damage):
                lines_before = sum(chunk.count(b"\n") for chunk in _chunks(file, self.start))
        return [
            ReadProblem(self.name, f"{unit} {number + lines_before * (unit == 'line')}", cause)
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


def _why_not_traces(head: bytes, findings: Findings) -> str:
    """JSON that was edited by hand may be wrong before it shows what it holds."""
    if unread.OWN_OUTPUT.match(head):
        return "does not hold traces: it is a result of tracegrade's. Reports are read by view, gate and compare"
    if _FENCE_OR_COMMENT.match(head):
        return f"{unread.NOT_TRACES}. Remove the text before its JSON"
    if findings.broken and json_text.recognises(head):
        return "{}. At {} {}: {}".format(unread.NOT_TRACES, *findings.losses[0])
    return unread.NOT_TRACES


def _chunks(file: BinaryIO, size: int | None, step: int = MIB) -> Iterator[bytes]:
    left = sys.maxsize if size is None else size
    while left and (chunk := file.read(min(left, step))):
        left -= len(chunk)
        yield chunk
    if size and left:
        raise Damage("the file became shorter while it was read")


def batches(lists: Iterator[list[Record]], cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    """Lists of a steady size, up to where the stream has turned to junk."""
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


def _container(head: bytes) -> str | None:
    """None for a table or anything else."""
    if head.startswith(b"PAR1"):
        return "parquet"
    # A rotated file may start in the middle of a row.
    return unpacking.archive_kind(head) or container_of(head) or ("json" if _kind_of_line(head, 1) else None)


def _has_independent_lines(head: bytes) -> bool:
    """A range cannot tell that its file is something else, so the first line must show what it is."""
    kind = _kind_of_line(head, 0)
    return kind not in (*READ_IN_ORDER, "cloudwatch event") and bool(kind or unread.has_trace_key(head))


def _kind_of_line(head: bytes, number: int) -> str | None:
    try:
        return kind_of(_KEYS.decode(head.removeprefix(BOM_UTF8).split(b"\n", number + 1)[number]))
    except (ValueError, IndexError, RecursionError):
        return None
