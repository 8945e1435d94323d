"""The Collector's framing: a 4-byte big-endian length, then a batch in protobuf or JSON, perhaps compressed."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

from tracegrade.model.spans import Record
from tracegrade.otlp.compression import decompress
from tracegrade.otlp.containers.bare_protobuf import batch_size
from tracegrade.otlp.containers.json_text import read_document
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MAX_DAMAGED_BYTES, MAX_RECORD_BYTES, TOO_LARGE, Damage, Report, TooLarge

_PREFIX_BYTES, _HEADER_BYTES = 4, 16
# A length within the limit, then the start of zstd, gzip, JSON, or a protobuf batch with its resource or scope.
_HEADER = re.compile(
    rb'[\x00-\x04]...(?:\x28\xb5\x2f\xfd|\x1f\x8b\x08|\{ ?"res|\n[\x80-\xff]{0,3}[\x01-\x7f][\n\x12])', re.DOTALL
)


def recognises(head: bytes) -> bool:
    if b"\0" not in head[:_PREFIX_BYTES]:
        return bool(_HEADER.match(head))
    # The first frame may be the damaged one.
    starts = [0, *(found.start() for found in islice(_HEADER.finditer(head), 8))]
    ends = (start + _frame_size(head[start : start + _PREFIX_BYTES]) for start in starts)
    return any(_HEADER.match(head, offset) for offset in (0, *ends))


def _frame_size(header: bytes) -> int:
    return _PREFIX_BYTES + int.from_bytes(header[:_PREFIX_BYTES], "big")


def boundaries(file: BinaryIO, size: int, step: int) -> Iterator[int]:
    offset = last = 0
    while file.seek(offset) < size and _HEADER.match(header := file.read(_HEADER_BYTES)):
        if offset - last >= step:
            yield (last := offset)
        offset += _frame_size(header)


def read(cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    while header := cursor.peek(_HEADER_BYTES):
        offset, size = cursor.offset, _frame_size(header)
        if size == _PREFIX_BYTES and _is_boundary(cursor, size):
            cursor.position += size
            continue
        records = findings.read("byte", offset, partial(_read_frame, cursor, size))
        if not findings.failures_in_a_row or (size <= MAX_RECORD_BYTES and _is_boundary(cursor, size)):
            cursor.position += size
        else:
            _pass_damage(cursor)
        yield records


def _read_frame(cursor: Cursor, size: int, report: Report) -> list[Record]:
    if size > MAX_RECORD_BYTES:
        raise Damage(f"{TOO_LARGE}, or its length is damaged")
    if cursor.fill(size) < size:
        raise Damage("the record is cut short")
    try:
        batch = decompress(cursor.data[cursor.position + _PREFIX_BYTES : cursor.position + size])
    except TooLarge as error:
        raise Damage(str(error)) from None
    if batch.startswith(b"{"):
        return read_document(batch, report)
    from tracegrade.otlp.protobuf import read_any_signal

    return read_any_signal(batch, report)


def _is_boundary(cursor: Cursor, distance: int) -> bool:
    held = cursor.fill(distance + _HEADER_BYTES)
    return held == distance or bool(_HEADER.match(cursor.data, cursor.position + distance))


def _pass_damage(cursor: Cursor) -> None:
    """The length cannot be trusted, as when an exporter died mid-record and later appended: look for the next frame."""
    start = cursor.offset
    cursor.position += 1
    while (held := cursor.fill(2 * _HEADER_BYTES)) > 0:
        if found := _HEADER.search(cursor.data, cursor.position):
            cursor.position = found.start()
            if _is_whole_frame(cursor):
                return
            cursor.position += 1
        else:
            cursor.position += held if cursor.ended else held - _HEADER_BYTES
        if cursor.offset - start > MAX_DAMAGED_BYTES:
            cursor.abandon(TOO_LARGE)


def _is_whole_frame(cursor: Cursor) -> bool:
    header = cursor.peek(_HEADER_BYTES)
    size = _frame_size(header)
    return (
        header[_PREFIX_BYTES] != ord("\n")
        or batch_size(header[_PREFIX_BYTES:]) == size - _PREFIX_BYTES
        or (size <= MAX_RECORD_BYTES and _is_boundary(cursor, size))
    )
