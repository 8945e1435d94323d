"""Cuts one large JSON document into small documents of the same shape, so that memory stays flat."""

import re
from collections.abc import Iterator

from tracegrade.otlp.budget import refuse_crowding
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.problems import (
    BATCH_BYTES,
    MAX_FAILURES_IN_A_ROW,
    MAX_RECORD_BYTES,
    MIB,
    TOO_LARGE,
    Crowded,
    Damage,
    Junk,
)
from tracegrade.otlp.shapes import ENVELOPES
from tracegrade.otlp.values import deeper

Piece = tuple[int, bytearray]
"""The line on which a piece starts, and its JSON, which is wrapped in place because it may be huge."""

_SCOPES = {b"scopespans", b"instrumentationlibraryspans", b"scopelogs"}
_GROUPS = {b"resourcespans", b"resourcelogs", b"resourcemetrics", b"batches"}
_LEAVES = {b"spans", b"logrecords"}
_LISTS = _GROUPS | _SCOPES | _LEAVES
_ENVELOPES = {key.lower().encode() for key in ENVELOPES}
_OPENS_LISTS = re.compile(rb'\[|\{\s*"(?:resource_?[sSlLmM]|batches)')
_TOO_MUCH = f"{TOO_LARGE}, or holds too many values for its size"
_MAX_HELD_BYTES = 8 * MAX_RECORD_BYTES


def split(scanner: Scanner, key: bytes = b"", depth: int = 0) -> Iterator[Piece]:
    """Pieces of the value that starts here, which is found under `key`."""
    opening = scanner.next_byte()
    if opening == b"[":
        yield from _split_array(scanner, key, deeper(depth))
    elif opening == b"{" and key not in _LEAVES:
        yield from _split_object(scanner, key, deeper(depth))
    else:
        yield scanner.line, bytearray(_take_whole(scanner))


def _split_array(scanner: Scanner, key: bytes, depth: int) -> Iterator[Piece]:
    items: list[bytes] = []
    line, size = scanner.line, 0
    try:
        for _ in scanner.entries(b"]"):
            if not items:
                line, size = scanner.line, 0
            if item := (b"" if items else scanner.guess_items(BATCH_BYTES)) or _take_small(scanner):
                items.append(item)
                size += len(item)
            if len(items) >= MAX_FAILURES_IN_A_ROW:  # So many fit in one piece only if they are too short to be spans.
                raise Junk
            if items and (size > BATCH_BYTES // 2 or not item):
                yield line, _array(items)
                items = []
            if not item:
                yield from ((start, _wrapped(b"[", piece, b"]")) for start, piece in split(scanner, key, depth))
    except Damage:
        if items:
            yield line, _array(items)
        raise
    if items:
        yield line, _array(items)


def _array(items: list[bytes]) -> bytearray:
    return _wrapped(b"[", bytearray(b",").join(items), b"]")


def _wrapped(before: bytes | bytearray, piece: bytearray, after: bytes) -> bytearray:
    piece[:0] = before
    piece += after
    return piece


def _split_object(scanner: Scanner, parent: bytes, depth: int) -> Iterator[Piece]:
    """Each piece of a list is wrapped with the object's other members. It waits if the one it needs comes later."""
    line, start, count = scanner.line, scanner.cursor.offset, 0
    keys: set[bytes] = set()
    others = bytearray(b"{")
    held: list[tuple[bytes, Piece]] = []

    def wrap(name: bytes, piece: Piece) -> Piece:
        return piece[0], _wrapped(others + name + b":", piece[1], b"}")

    for _ in scanner.entries(b"}"):
        name = _take_whole(scanner)
        scanner.expect(b":")
        scanner.next_byte()
        key = name.strip(b'"').replace(b"_", b"").lower()
        if not _is_list(scanner, key, first=not keys):
            keys.add(key)
            count += 1
            others += b"%b:%b," % (name, _take_whole(scanner))
            if count > 1000 or len(others) > MAX_RECORD_BYTES:
                raise Crowded(_TOO_MUCH)
            continue
        refuse_crowding(others)
        needed = _needed(key, parent)
        for piece in split(scanner, key, depth):
            waited = scanner.cursor.offset - start
            if needed is None or needed in keys or (needed == b"scope" and waited > MAX_RECORD_BYTES):
                yield wrap(name, piece)
            elif waited > _MAX_HELD_BYTES:
                raise Damage(f"one trace is larger than the limit of {_MAX_HELD_BYTES // MIB} MiB")
            else:
                held.append((name, piece))
        held.append((name, (line, bytearray(b"[]"))))  # Members after the list, such as a status, are read too.
        if len(held) > MAX_FAILURES_IN_A_ROW:
            raise Junk
    refuse_crowding(others)
    if not held:
        others[len(others) - bool(keys) :] = b"}"
        yield line, others
    held.reverse()
    while held:
        yield wrap(*held.pop())


def _is_list(scanner: Scanner, key: bytes, *, first: bool) -> bool:
    """An envelope's key may also name a part of one record: a span has events, and a Langfuse download a trace."""
    if key not in _ENVELOPES:
        return key in _LISTS
    return (first or key != b"events") and bool(_OPENS_LISTS.match(scanner.cursor.peek(256)))


def _needed(key: bytes, parent: bytes) -> bytes | None:
    """The member that describes the items of the list under `key`."""
    if key == b"spans":
        return {b"scopespans": b"scope", b"instrumentationlibraryspans": None}.get(parent, b"processes")
    return b"resource" if key in _SCOPES else None


def _take_small(scanner: Scanner) -> bytes:
    """Gives b"" for a value that must be entered: a large one, or a damaged one whose start can be saved."""
    try:
        return scanner.take_value(2 * MIB)
    except Damage:
        return b""


def _take_whole(scanner: Scanner) -> bytes:
    if not (value := scanner.take_value(MAX_RECORD_BYTES)):
        raise Crowded(_TOO_MUCH)
    return value
