"""Sorting records into buckets by trace id, so that a trace comes together wherever in the input its spans lie."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tracegrade.dialects import Dialect
from tracegrade.files.spill import Row, append_rows, in_key_order
from tracegrade.importing import stray_tool_name
from tracegrade.model.spans import KIND_CONSUMER, KIND_SERVER, Record, Span
from tracegrade.otlp import ReadProblem
from tracegrade.sources import Part, read_part

MIB = 1 << 20
MAX_BUCKETS = 128
BUFFER_BYTES = 4 * MIB
PROBLEMS_KEPT = 20
_MOST_STRAY_TOOLS = 10_000
_ENTRY_KINDS = (KIND_SERVER, KIND_CONSUMER)

Entry: TypeAlias = tuple[str, object]
"""The key of a group, and a record or whatever else is to be brought together under it."""
Chunks: TypeAlias = dict[int, Row]
"""By bucket: some of its entries, under a key that sorts in the order of the input."""

_encode_into = msgspec.msgpack.Encoder().encode_into
_decode_entries = msgspec.msgpack.Decoder(list[tuple[str, Raw]]).decode
decode_record = msgspec.msgpack.Decoder(Record).decode


class Losses(Struct):
    """What could not be read: the first few problems, and how many there were."""

    problems: list[ReadProblem] = []
    count: int = 0

    def add(self, problems: list[ReadProblem], count: int) -> None:
        self.problems = (self.problems + problems)[:PROBLEMS_KEPT]
        self.count += count

    def sentences(self) -> list[str]:
        more = self.count - len(self.problems)
        told = [f"Part of the input could not be read: {problem}" for problem in self.problems]
        return [*told, f"{more:,} more parts of the input could not be read."] if more else told


def _size(part: Part) -> int:
    return 4 * MAX_BUCKETS * MIB if part.size is None else part.size


def bucket_count(parts: list[Part]) -> int:
    """Enough to share among workers even if the input is compressed; beyond that, each costs a file to append to."""
    megabytes = 1 + sum(map(_size, parts)) // MIB
    return min(MAX_BUCKETS, max(min(megabytes, 32), megabytes // 4))


def tasks_of(parts: list[Part], task_bytes: int) -> list[tuple[bytes, list[Part]]]:
    """Parts in groups that are worth a task, each with a key that sorts in the order of the input."""
    groups: list[list[Part]] = []
    room = 0
    for part in parts:
        if room <= 0:
            groups.append([])
            room = task_bytes
        groups[-1].append(part)
        room -= _size(part)
    return [(number.to_bytes(4, "big"), group) for number, group in enumerate(groups)]


def entries_of(parts: list[Part], losses: Losses) -> Iterator[Entry]:
    for part in parts:
        problems: list[ReadProblem] = []
        for records in read_part(part, problems):
            for record in records:
                yield record.trace_id, record
        losses.add(problems, len(problems))


def noting_stray_tools(entries: Iterable[Entry], dialects: tuple[Dialect, ...], names: set[str]) -> Iterator[Entry]:
    for entry in entries:
        span = entry[1]
        if type(span) is Span and (not span.parent_id or span.kind in _ENTRY_KINDS):
            name = stray_tool_name(span, dialects)
            if name is not None and len(names) < _MOST_STRAY_TOOLS:
                names.add(name)
        yield entry


def partition(entries: Iterable[Entry], buckets: int, order: bytes, stride: int = 1) -> Iterator[Chunks]:
    """`stride` is how many buckets these entries were divided among before, so that they now divide afresh."""
    buffers, counts = [bytearray(5) for _ in range(buckets)], [0] * buckets
    held = flushes = 0
    for entry in entries:
        bucket = crc32(entry[0].encode()) // stride % buckets
        buffer = buffers[bucket]
        held -= len(buffer)
        _encode_into(entry, buffer, -1)
        held += len(buffer)
        counts[bucket] += 1
        if held > BUFFER_BYTES:
            yield _chunks(buffers, counts, order + flushes.to_bytes(4, "big"))
            buffers, counts = [bytearray(5) for _ in range(buckets)], [0] * buckets
            held, flushes = 0, flushes + 1
    yield _chunks(buffers, counts, order + flushes.to_bytes(4, "big"))


def _chunks(buffers: list[bytearray], counts: list[int], key: bytes) -> Chunks:
    for buffer, count in zip(buffers, counts, strict=True):
        buffer[:5] = b"\xdd" + count.to_bytes(4, "big")  # makes the entries one MessagePack array
    return {bucket: (key, bytes(buffer)) for bucket, buffer in enumerate(buffers) if counts[bucket]}


def store(chunks: Iterable[Chunks], folder: Path) -> None:
    """Append to a file per bucket and process, so that no two writers share one."""
    for by_bucket in filter(None, chunks):
        folder.mkdir(exist_ok=True)
        for bucket, row in by_bucket.items():
            append_rows(folder / f"{bucket}.{os.getpid()}", [row])


def stored_buckets(folder: Path) -> list[list[Path]]:
    buckets: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        buckets.setdefault(path.stem, []).append(path)
    return list(buckets.values())


def entries_in(chunk: bytes) -> list[tuple[str, Raw]]:
    return _decode_entries(chunk)


def groups_in(chunks: Iterable[Row]) -> dict[str, list[Raw]]:
    """Each group's records in the order of the input, still encoded: as objects they are several times larger."""
    groups: dict[str, list[Raw]] = {}
    for _, chunk in in_key_order(chunks):
        for key, record in _decode_entries(chunk):
            groups.setdefault(key, []).append(record)
    return groups
