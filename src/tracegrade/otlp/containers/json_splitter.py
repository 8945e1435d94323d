"""Cuts one large JSON document into small documents of the same shape, so that memory stays flat."""

from collections.abc import Iterator

from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.problems import (
    BATCH_BYTES,
    MAX_FAILURES_IN_A_ROW,
    MAX_RECORD_BYTES,
    MIB,
    TOO_LARGE,
    Damage,
    Junk,
)
from tracegrade.otlp.shapes import ENVELOPES
from tracegrade.otlp.values import deeper

Piece = tuple[int, bytes]
"""The line on which a piece starts, and its JSON."""

_SCOPES = {b"scopespans", b"instrumentationlibraryspans", b"scopelogs"}
_GROUPS = {b"resourcespans", b"resourcelogs", b"resourcemetrics", b"batches"}
_LEAVES = {b"spans", b"logrecords"}
_LISTS = _GROUPS | _SCOPES | _LEAVES | {key.encode() for key in ENVELOPES}
_MAX_HELD_BYTES = 8 * MAX_RECORD_BYTES


def split(scanner: Scanner, key: bytes = b"", depth: int = 0) -> Iterator[Piece]:
    """Pieces of the value that starts here, which is found under `key`."""
    opening = scanner.next_byte()
    if opening == b"[":
        yield from _split_array(scanner, key, deeper(depth))
    elif opening == b"{" and key not in _LEAVES:
        yield from _split_object(scanner, key, deeper(depth))
    else:
        yield scanner.line, _take_whole(scanner)


def _split_array(scanner: Scanner, key: bytes, depth: int) -> Iterator[Piece]:
    items: list[bytes] = []
    line, size = scanner.line, 0
    try:
        for _ in _entries(scanner, b"]"):
            if not items:
                line, size = scanner.line, 0
            if item := (b"" if items else scanner.guess_items(BATCH_BYTES)) or _take_small(scanner):
                items.append(item)
                size += len(item)
            if len(items) >= MAX_FAILURES_IN_A_ROW:  # So many fit in one piece only if they are too short to be spans.
                raise Junk
            if items and (size > BATCH_BYTES // 2 or not item):
                yield line, b"[%b]" % b",".join(items)
                items = []
            if not item:
                yield from ((start, b"[%b]" % piece) for start, piece in split(scanner, key, depth))
    except Damage:
        if items:
            yield line, b"[%b]" % b",".join(items)
        raise
    if items:
        yield line, b"[%b]" % b",".join(items)


def _split_object(scanner: Scanner, parent: bytes, depth: int) -> Iterator[Piece]:
    """Each piece of a list is wrapped with the object's other members. It waits if the one it needs comes later."""
    line, start = scanner.line, scanner.cursor.offset
    others: dict[bytes, bytes] = {}
    held: list[Piece] = []

    def wrap(member: bytes) -> bytes:
        return b"{%b}" % b",".join([*others.values(), member])

    for _ in _entries(scanner, b"}"):
        name = _take_whole(scanner)
        _expect(scanner, b":")
        key = name.strip(b'"').replace(b"_", b"").lower()
        if key not in _LISTS:
            scanner.next_byte()
            others[key] = b"%b:%b" % (name, _take_whole(scanner))
            if len(others) > 1000 or sum(map(len, others.values())) > MAX_RECORD_BYTES:
                raise Damage(TOO_LARGE)
            continue
        needed = _needed(key, parent)
        for piece_line, piece in split(scanner, key, depth):
            if needed is None or needed in others:
                yield piece_line, wrap(b"%b:%b" % (name, piece))
            elif scanner.cursor.offset - start > _MAX_HELD_BYTES:
                raise Damage(f"one trace is larger than the limit of {_MAX_HELD_BYTES // MIB} MiB")
            else:
                held.append((piece_line, b"%b:%b" % (name, piece)))
        held.append((line, b"%b:[]" % name))  # Members after the list, such as a status, are read too.
        if len(held) > MAX_FAILURES_IN_A_ROW:
            raise Junk
    yield from ((piece_line, wrap(member)) for piece_line, member in held)
    if not held:
        yield line, b"{%b}" % b",".join(others.values())


def _needed(key: bytes, parent: bytes) -> bytes | None:
    """The member that describes the items of the list under `key`."""
    if key == b"spans":
        return {b"scopespans": b"scope", b"instrumentationlibraryspans": None}.get(parent, b"processes")
    return b"resource" if key in _SCOPES else None


def _entries(scanner: Scanner, closing: bytes) -> Iterator[None]:
    """Stops at the start of each entry of the array or object that opens here."""
    scanner.advance(1)
    if scanner.next_byte() == closing:
        scanner.advance(1)
        return
    while True:
        scanner.next_byte()
        yield
        if _expect(scanner, b"," + closing) == closing:
            return


def _expect(scanner: Scanner, allowed: bytes) -> bytes:
    if not (found := scanner.next_byte()):
        raise Damage("the JSON is cut short")
    if found not in allowed:
        raise Damage(f"not valid JSON (Expecting {allowed[:1].decode()!r} delimiter)")
    scanner.advance(1)
    return found


def _take_small(scanner: Scanner) -> bytes:
    """Gives b"" for a value that must be entered: a large one, or a damaged one whose start can be saved."""
    try:
        return scanner.take_value(2 * MIB)
    except Damage:
        return b""


def _take_whole(scanner: Scanner) -> bytes:
    if not (value := scanner.take_value(MAX_RECORD_BYTES)):
        raise Damage(TOO_LARGE)
    return value
