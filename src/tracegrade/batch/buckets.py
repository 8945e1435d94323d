"""What is done with one bucket, in whichever process or on whichever machine: records to runs, and runs to sinks."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import msgspec
from msgspec import Raw, Struct

from tracegrade.batch.assembling import AT_ONCE, ImportCounts, assemble
from tracegrade.batch.partition import (
    MIB,
    Chunks,
    Entry,
    Survey,
    entries_in,
    groups_in,
    partition,
    store,
    stored_buckets,
)
from tracegrade.files.spill import Row, append_rows, in_key_order, merge_rows, read_rows
from tracegrade.importing import ImportSettings
from tracegrade.model.runs import AgentRun
from tracegrade.pricing import PriceList
from tracegrade.sinks import Sink

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

    from tracegrade.batch.stored import StoredStretch

MAX_BUCKET_BYTES = 16 * MIB
_SUB_BUCKETS = 32

Contents: TypeAlias = Literal["traces", "joined traces", "first groups", "runs"]
RunGroup: TypeAlias = tuple[str | None, list[AgentRun]]
"""The runs with one key, in order of starting, or a run that has no key."""

decode_run = msgspec.json.Decoder(AgentRun).decode


def start_order(run: AgentRun) -> bytes:
    return f"{run.started_at}{run.trace_id}{run.span_id}".encode()


@dataclass
class RunHandler:
    """How runs are imported and what the sinks get of them: here, the runs themselves."""

    settings: ImportSettings = field(default_factory=ImportSettings)
    prices: PriceList = field(default_factory=PriceList)

    def key_of(self, run: AgentRun) -> str | None:
        """Runs with the same key are brought together, on the user's own machine, before `items` gets them."""
        return None

    @property
    def groups_twice(self) -> bool:
        return False

    def regrouped(self, runs: list[AgentRun]) -> Iterable[tuple[str, AgentRun]]:
        """If it `groups_twice`, the runs of a first group that join a second one, each with its key."""
        return ()

    def expected_keys(self) -> Iterable[str]:
        """Groups that `items` gets even if they have no run."""
        return ()

    def items(self, groups: Iterable[RunGroup], counts: Counter[str]) -> Iterable[tuple[bytes, Any]]:
        """What is added to the sinks, each under a key that orders its rows."""
        return ((start_order(run), run) for _, runs in groups for run in runs)

    def share_among(self, processes: "BaseContext") -> None:
        """Called before workers are started with copies of this handler."""


class RunRecords:
    """The sink that keeps each run, as JSON."""

    add = staticmethod(msgspec.json.encode)

    def merge(self, other: "RunRecords") -> None:
        """All that it has is in its rows."""


class Bucket(Struct):
    files: list[Path]
    stride: int
    """How many buckets the input was divided among."""
    contents: Contents
    survey: Survey


class BucketResult(Struct):
    counts: ImportCounts
    sinks: Sequence[Sink[Any]]
    files: list[Path] = []
    """Rows in key order: those of each sink, then the traces that wait for others."""

    def merge(self, other: "BucketResult") -> None:
        self.counts.merge(other.counts)
        for sink, theirs in zip(self.sinks, other.sinks, strict=True):
            sink.merge(theirs)


class Unsaved(Struct):
    """A bucket's result while its rows are in memory, as a cluster sends it back."""

    result: BucketResult
    rows: list[list[Row]]
    keyed_runs: list[Chunks]


class BucketWorker:
    """Every process has a copy."""

    def __init__(self, handler: RunHandler, sinks: Sequence[Sink[Any]], folder: Path, buckets: int) -> None:
        self.handler, self.folder, self.buckets = handler, folder, buckets
        self._empty_sinks = pickle.dumps(sinks)

    def process(self, bucket: Bucket) -> BucketResult:
        name = bucket.files[0]
        if sum(path.stat().st_size for path in bucket.files) > MAX_BUCKET_BYTES and bucket.stride < 1 << 24:
            result = self._combine([self.process(smaller) for smaller in _divide(bucket)], name)
        else:
            chunks = chain.from_iterable(map(read_rows, bucket.files))
            result = self.save(self.process_chunks(chunks, bucket.contents, bucket.survey), name)
        for path in bucket.files:
            path.unlink()
        return result

    def process_stored(self, stretch: "StoredStretch") -> BucketResult:
        return self.save(self.process_chunks((), stretch, Survey()), self.folder / f"stored{stretch.part.first}")

    def process_chunks(self, chunks: Iterable[Row], contents: "Contents | StoredStretch", survey: Survey) -> Unsaved:
        result = BucketResult(ImportCounts(), pickle.loads(self._empty_sinks))
        rows: list[list[Row]] = [[] for _ in range(len(result.sinks) + 1)]
        keyed: list[Entry] = []
        groups: Iterable[RunGroup]
        if not isinstance(contents, str):
            groups = self._unkeyed(contents.runs(self.handler.settings, self.handler.prices, result.counts), keyed)
        elif contents in ("first groups", "runs"):
            groups = ((key, _runs_in(entries)) for key, entries in groups_in(chunks).items())
            groups = groups if contents == "runs" else self._regrouping(groups, keyed)
        else:
            handler, waiting = self.handler, rows[-1] if contents == "traces" else None
            runs = assemble(groups_in(chunks), handler.settings, handler.prices, result.counts, waiting, survey)
            groups = self._unkeyed(runs, keyed)
        items = iter(self.handler.items(groups, result.counts.of_handler))
        while some := list(islice(items, AT_ONCE)):
            for sink, its_rows in zip(result.sinks, rows, strict=False):
                its_rows += [(order, row) for order, item in some if (row := sink.add(item)) is not None]
        return Unsaved(
            result, list(map(in_key_order, rows)), list(partition(keyed, self.buckets, b"")) if keyed else []
        )

    def save(self, unsaved: Unsaved, name: Path) -> BucketResult:
        unsaved.result.files = _row_files(name, unsaved.rows)
        store(unsaved.keyed_runs, self.folder / "runs")
        return unsaved.result

    def _unkeyed(self, runs: Iterable[AgentRun], keyed: list[Entry]) -> Iterator[RunGroup]:
        for run in runs:
            if (key := self.handler.key_of(run)) is None:
                yield None, [run]
            else:
                keyed.append(_entry(key, run))

    def _regrouping(self, groups: Iterable[RunGroup], keyed: list[Entry]) -> Iterator[RunGroup]:
        for key, runs in groups:
            keyed += (_entry(*moved) for moved in self.handler.regrouped(runs))
            yield key, runs

    @staticmethod
    def _combine(results: list[BucketResult], name: Path) -> BucketResult:
        """Into as few files as one bucket has, because all are open at once in the end."""
        whole, lanes = results[0], list(zip(*(result.files for result in results), strict=True))
        whole.files = _row_files(name, map(merge_rows, lanes))
        for result in results[1:]:
            whole.merge(result)
        for path in chain.from_iterable(lanes):
            path.unlink()
        return whole


def _row_files(name: Path, lanes: Iterable[Iterable[Row]]) -> list[Path]:
    paths = []
    for number, rows in enumerate(lanes):
        paths.append(name.with_name(f"{name.name}.rows{number}"))
        append_rows(paths[-1], rows)
    return paths


_decode_keyed = msgspec.msgpack.Decoder(tuple[bytes, bytes] | None).decode


def _entry(key: str, run: AgentRun) -> Entry:
    return key, (start_order(run), msgspec.json.encode(run))


def _runs_in(entries: list[Raw]) -> list[AgentRun]:
    """An entry that is None only says that the group is expected."""
    return [decode_run(data) for _, data in sorted(filter(None, map(_decode_keyed, entries)), key=itemgetter(0))]


def _divide(bucket: Bucket) -> list[Bucket]:
    folder = bucket.files[0].with_name(f"{bucket.files[0].name}.parts")
    for order, chunk in chain.from_iterable(map(read_rows, bucket.files)):
        store(partition(entries_in(chunk), _SUB_BUCKETS, order, bucket.stride), folder)
    parts = stored_buckets(folder)
    stride = bucket.stride * _SUB_BUCKETS if len(parts) > 1 else 1 << 24  # one huge group cannot be divided
    return [Bucket(files, stride, bucket.contents, bucket.survey) for files in parts]
