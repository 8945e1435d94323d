"""JSON values one after another: JSON Lines, one document of any size, or pretty-printed documents."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from tracegrade.model.spans import Record
from tracegrade.otlp.budget import SPARSE_BYTES, gather, sparse_length
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.containers.json_splitter import split
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MIB, Damage, Report
from tracegrade.otlp.shapes import SHAPES, Shape, otlp, read_value

_WHOLE_BYTES = 4 * MIB
"""A value up to this size is decoded at once, and a larger one in pieces."""

_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_REQUEST = rb'\{ ?"resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)"'
_CONSOLE = rb'\{\r?\n    "(?:name": .*\n    "context"|body": (?:.*\n){1,999}?    "severity_number")'
_LATER_RECORD = re.compile(rb"\n(?:%b|%b)" % (_REQUEST, _CONSOLE))
_NEXT_IS_REQUEST = re.compile(rb"\s*" + _REQUEST)
_DOCUMENT = re.compile(rb"\[|\{.{0,200}\n[ \t\"]")
_CONSOLE_RECORD = re.compile(_CONSOLE)
_CONSOLE_ARRAY = re.compile(rb"\[\s*" + _CONSOLE)
_RECORD_OR_REMNANT = re.compile(rb'\{\s*($|"(name|body|resource))|"[^"]+": |\}')
# Valid JSON has these bytes only between two top-level values. Starting from the rarest makes the search quick.
_BETWEEN_VALUES = re.compile(rb"\n(?=\{)(?:(?<=\}\n)|(?<=\}[\r\n]\n)|(?<=\}\r\n\r\n))")


def recognises(head: bytes) -> bool:
    return bool(_OPENING.match(head) or _LATER_RECORD.search(head))


def boundaries(file: BinaryIO, size: int, step: int) -> Iterator[int]:
    offset = 0
    while (offset := offset + step) < size:
        file.seek(offset)
        seen = b""
        while not (found := _BETWEEN_VALUES.search(seen)):
            if len(seen) > 2 * _WHOLE_BYTES or not (more := file.read(len(seen) + 65536)):
                return
            seen += more
        offset += found.end()
        yield offset


def read_document(data: bytes, report: Report) -> list[Record]:
    """One value that is already in memory. Raises Damage when nothing of it can be read."""
    if sparse_length(data) == len(data):
        return read_value(data, report)
    scanner = Scanner(Cursor(iter([data])))
    records = gather((record for _, piece in split(scanner) for record in read_value(piece, report)), len(data))
    if scanner.next_byte():
        raise Damage("not valid JSON (Extra data)")
    return records


def read(cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    return read_from(Scanner(cursor), findings, SHAPES)


def read_from(scanner: Scanner, findings: Findings, shapes: Sequence[Shape]) -> Iterator[list[Record]]:
    cursor, console = scanner.cursor, None
    while scanner.next_byte():
        start, end = cursor.offset, _sparse_line_end(scanner)
        if end and (records := otlp.read_sound(memoryview(cursor.data)[cursor.position : end])):
            scanner.pass_line(end)
            yield findings.keep(records)
            continue
        if console is None:
            console = bool(_CONSOLE_RECORD.search(cursor.data, cursor.position))
        # The console exporter shares stdout with whatever else the program prints.
        printed = console and not _CONSOLE_ARRAY.match(cursor.data, cursor.position)
        if printed and end and not _RECORD_OR_REMNANT.match(cursor.data, cursor.position, end):
            scanner.pass_line(end)
            continue
        try:
            for line, value in _values(scanner, end, console=printed):
                yield findings.read("line", line, partial(read_value, value, shapes=shapes))
        except Damage as damage:
            findings.lose("line", scanner.line, damage)
            yield []
            scanner.pass_damage(start)


def _sparse_line_end(scanner: Scanner) -> int | None:
    """Where this line ends, if it can be decoded at once."""
    end, cursor = scanner.line_end(_WHOLE_BYTES), scanner.cursor
    if end and end - cursor.position <= SPARSE_BYTES:
        return end
    return (
        end if end and sparse_length(memoryview(cursor.data)[cursor.position : end]) == end - cursor.position else None
    )


def _values(scanner: Scanner, line_end: int | None, *, console: bool) -> Iterable[tuple[int, bytes | bytearray]]:
    """The next value, whole or in pieces. Of a damaged document this saves the start; a damaged line is lost whole."""
    cursor, line = scanner.cursor, scanner.line
    if line_end:
        if value := scanner.guess_line(line_end):
            return [(line, value)]
        length = line_end - cursor.position
        opening = cursor.peek(length + 256)
        if not opening.startswith(b"[") and _NEXT_IS_REQUEST.match(opening, length):
            return [(line, scanner.take_line_value(length))]
        if opening.startswith((b"{\n", b"{\r\n")) and (value := scanner.guess_document()):
            return [(line, value)]
    try:
        if value := scanner.take_value(_WHOLE_BYTES):
            return [(line, value)]
    except Damage:
        if line_end and (console or not _DOCUMENT.match(opening)):
            raise
    return split(scanner)
