"""OTLP protobuf with no framing. It is a run of resource batches, so it is read one batch at a time."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from tracegrade.model.spans import Record
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MAX_RECORD_BYTES, TOO_LARGE, Damage

_HEADER_BYTES = 6


def recognises(head: bytes) -> bool:
    # The first tag is also a newline, but text never holds the tag of an attribute's value or of a scope.
    return head.startswith(b"\n") and b"\x12" in head[:512]


def batch_size(header: bytes) -> int | None:
    """The size, header included, of the resource batch that starts with these bytes."""
    size = 0
    if header.startswith(b"\n"):
        for index, byte in enumerate(header[1:_HEADER_BYTES]):
            size |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                return size + index + 2
    return None


def boundaries(file: BinaryIO, size: int, step: int) -> Iterator[int]:
    return iter(())


def read(cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    from tracegrade.otlp.protobuf import read_any_signal

    while header := cursor.peek(_HEADER_BYTES):
        offset, size = cursor.offset, batch_size(header)
        if size is None or size > MAX_RECORD_BYTES:
            findings.recognised |= size is not None
            cursor.abandon(TOO_LARGE if size else "not valid OTLP protobuf")
        elif len(batch := cursor.take(size)) < size:
            findings.lose("byte", offset, Damage("the protobuf is cut short"))
        else:
            yield findings.read("byte", offset, partial(read_any_signal, batch))
