"""Sorting records into buckets by trace id, so that a trace comes together wherever in the input its spans lie."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tracegrade.dialects import Dialect
from tracegrade.files.spill import Row, append_rows, in_key_order
from tracegrade.importing import stray_tool_names
from tracegrade.model.annotations import wide_scales_in
from tracegrade.model.spans import Attributes, Record, Span
from tracegrade.otlp import ReadProblem
from tracegrade.otlp.budget import cached_when_small
from tracegrade.sources import Part, read_part

MIB = 1 << 20
MAX_BUCKETS = 128
BUFFER_BYTES = 4 * MIB
PROBLEMS_KEPT = 20
_MOST_NAMES = 10_000
_NO_RESOURCE: Attributes = {}

Entry: TypeAlias = tuple[str, object]
"""The key of a group, and a bundle or whatever else is to be brought together under it."""
Bundle: TypeAlias = tuple[bytes, list[Record]]
"""Neighbouring records of one trace, after their resource. That stays encoded, as few are different."""
Chunks: TypeAlias = dict[int, Row]
"""By bucket: some of its entries, under a key that sorts in the order of the input."""

_encode = msgspec.msgpack.Encoder().encode
_decode_entries = msgspec.msgpack.Decoder(list[tuple[str, Raw]]).decode
_decode_bundle = msgspec.msgpack.Decoder(Bundle).decode
_decode_resource = cached_when_small(msgspec.msgpack.Decoder(Attributes).decode)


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


class Survey(Struct):
    """What the whole input shows, and no trace can by itself."""

    stray_tools: set[str] = set()
    """The tools that start traces of their own."""
    wide_scales: set[str] = set()
    """The names of feedback that has a score above 1."""

    def add(self, records: list[Record], dialects: tuple[Dialect, ...]) -> None:
        if len(self.stray_tools) < _MOST_NAMES:
            self.stray_tools.update(stray_tool_names(records, dialects))
        if len(self.wide_scales) < _MOST_NAMES:
            self.wide_scales |= wide_scales_in(records)

    def merge(self, other: "Survey") -> None:
        self.stray_tools |= other.stray_tools
        self.wide_scales |= other.wide_scales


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


def entries_of(parts: list[Part], losses: Losses, dialects: tuple[Dialect, ...], survey: Survey) -> Iterator[Entry]:
    """The parts' records by trace id."""
    for part in parts:
        problems: list[ReadProblem] = []
        for records in read_part(part, problems):
            survey.add(records, dialects)
            yield from _bundled(records)
        losses.add(problems, len(problems))


def _bundled(records: list[Record]) -> list[Entry]:
    """Takes the resource off each span."""
    entries: list[Entry] = []
    bundle: list[Record] = []
    trace_id = resource = None
    for record in records:
        its_resource = _NO_RESOURCE
        if type(record) is Span:
            its_resource, record.resource = record.resource, _NO_RESOURCE
        if record.trace_id != trace_id or its_resource is not resource:
            trace_id, resource, bundle = record.trace_id, its_resource, []
            entries.append((trace_id, (_encode(resource), bundle)))
        bundle.append(record)
    return entries


def records_in(bundles: list[Raw]) -> list[Record]:
    records: list[Record] = []
    for encoded, bundle in map(_decode_bundle, bundles):
        resource = _decode_resource(encoded)
        for record in bundle:
            if type(record) is Span:
                record.resource = resource
        records += bundle
    return records


def partition(entries: Iterable[Entry], buckets: int, order: bytes, stride: int = 1) -> Iterator[Chunks]:
    """`stride` is how many buckets these entries were divided among before, so that they now divide afresh."""
    encoded: dict[int, list[bytes]] = defaultdict(list)
    held = flushes = 0
    for entry in entries:
        encoded[crc32(entry[0].encode()) // stride % buckets].append(data := _encode(entry))
        held += len(data)
        if held > BUFFER_BYTES:
            yield _chunks(encoded, order + flushes.to_bytes(4, "big"))
            held, flushes = 0, flushes + 1
    yield _chunks(encoded, order + flushes.to_bytes(4, "big"))


def _chunks(encoded: dict[int, list[bytes]], key: bytes) -> Chunks:
    """Empties `encoded`. A bucket's entries become one MessagePack array."""
    chunks = {}
    while encoded:
        bucket, entries = encoded.popitem()
        chunks[bucket] = key, b"".join([b"\xdd" + len(entries).to_bytes(4, "big"), *entries])
    return chunks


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
    """Each group's entries in the order of the input, still encoded: as objects they are several times larger."""
    groups: dict[str, list[Raw]] = {}
    for _, chunk in in_key_order(chunks):
        for key, entry in _decode_entries(chunk):
            groups.setdefault(key, []).append(entry)
    return groups
