"""JSON values one after another: JSON Lines, one document of any size, or pretty-printed documents."""

import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from tracegrade.model.spans import Record
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.containers.json_splitter import split
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import MIB, Damage
from tracegrade.otlp.shapes import otlp, read_value

_WHOLE_BYTES = 4 * MIB
"""A value up to this size is decoded at once, and a larger one in pieces."""

_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_REQUEST = rb'\{ ?"resource_?(?:[sS]pans|[lL]ogs|[mM]etrics)"'
_CONSOLE_SPAN = rb'\{\r?\n +"name": .*\n +"context": \{'
_LATER_RECORD = re.compile(rb"\n(?:%b|%b)" % (_REQUEST, _CONSOLE_SPAN))
_NEXT_IS_REQUEST = re.compile(rb"\s*" + _REQUEST)
_DOCUMENT = re.compile(rb"\[|\{.{0,200}\n[ \t\"]")
_CONSOLE = re.compile(_CONSOLE_SPAN)
_PRINTED = re.compile(rb'(?!["}]|\{\s*("|$)|.*": )')
# Valid JSON has these bytes only between two top-level values.
_BETWEEN_VALUES = re.compile(rb"\}[\r\n]*\n(?=\{)")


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


def read(cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
    scanner = Scanner(cursor)
    # The console exporter shares stdout with whatever else the program prints.
    console = False
    while scanner.next_byte():
        line, end = scanner.line, scanner.line_end(_WHOLE_BYTES)
        if end and (records := otlp.read_sound(memoryview(cursor.data)[cursor.position : end])):
            scanner.pass_line(end)
            findings.recognised, findings.failures_in_a_row = True, 0
            yield records
            continue
        console = console or (not findings.recognised and bool(_CONSOLE.search(cursor.peek(65536))))
        end = scanner.line_end(_WHOLE_BYTES)
        if console and end and _PRINTED.match(cursor.data[cursor.position : end]):
            scanner.pass_line(end)
            continue
        try:
            for line, value in _values(scanner, end):
                yield findings.read("line", line, partial(read_value, value))
        except Damage as damage:
            findings.lose("line", scanner.line, damage)
            scanner.pass_damage()
            yield []


def _values(scanner: Scanner, line_end: int | None) -> Iterator[tuple[int, bytes]]:
    """The next value, whole or in pieces. Of a damaged document this saves the start; a damaged line is lost whole."""
    cursor, line = scanner.cursor, scanner.line
    opening = cursor.data[cursor.position : cursor.position + 256]
    if line_end and not opening.startswith(b"["):
        length = line_end - cursor.position
        if _NEXT_IS_REQUEST.match(cursor.peek(length + 64), length):
            yield line, scanner.take_value(length, or_fail=True)
            return
    try:
        value = scanner.take_value(_WHOLE_BYTES)
    except Damage:
        if line_end and not _DOCUMENT.match(opening):
            raise
        value = b""
    yield from [(line, value)] if value else split(scanner)
