"""What is done with one bucket of traces, in whichever process or on whichever machine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Raw, Struct

from tracegrade.batch.partition import (
    MIB,
    decode_record,
    entries_in,
    groups_in,
    partition,
    store,
    stored_buckets,
)
from tracegrade.batch.spill import Row, append_rows, in_key_order, merge_rows, read_rows
from tracegrade.importing import ImportSettings, Piece, Trace
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.pricing import PriceList, RatesUsed

MAX_BUCKET_BYTES = 16 * MIB
_SUB_BUCKETS = 32
_TRACES_AT_ONCE = 32
"""Taking several traces through each stage together keeps that stage's code in the processor's cache."""


class Fold(Protocol):
    def merge(self, other: Any) -> None: ...


class Totals(Struct):
    runs: int = 0
    ignored_traces: int = 0
    """Traces with no model, tool or agent call."""
    unselected_runs: int = 0
    saw_run_span: bool = False
    rates: RatesUsed = {}
    fold: Fold | None = None
    """Whatever else the work sums up."""

    def merge(self, other: "Totals") -> None:
        self.runs += other.runs
        self.ignored_traces += other.ignored_traces
        self.unselected_runs += other.unselected_runs
        self.saw_run_span |= other.saw_run_span
        self.rates.update(other.rates)
        if self.fold and other.fold:
            self.fold.merge(other.fold)
        self.fold = self.fold or other.fold


@dataclass
class Work:
    """Makes a row of each run: its record as JSON. A subclass may make something else of it."""

    settings: ImportSettings = field(default_factory=ImportSettings)
    prices: PriceList = field(default_factory=PriceList)

    def rows(self, runs: list[AgentRun], totals: Totals) -> list[bytes]:
        return list(map(msgspec.json.encode, runs))


class Bucket(Struct):
    files: list[Path]
    stride: int
    """How many buckets the input was divided among."""
    joined: bool = False
    """Whether each group is the pieces of a tool loop, rather than one trace."""


class Share(Struct):
    """A bucket's outcome. Both files are in order of starting."""

    rows: Path
    pieces: Path
    totals: Totals


class HeldPiece(Struct, array_like=True):
    piece: Piece
    records: list[Raw]


def work_on(work: Work, bucket: Bucket) -> Share:
    first = bucket.files[0]
    share = Share(first.with_name(f"{first.name}.rows"), first.with_name(f"{first.name}.pieces"), Totals())
    if sum(path.stat().st_size for path in bucket.files) > MAX_BUCKET_BYTES and bucket.stride < 1 << 24:
        shares = [work_on(work, smaller) for smaller in _divide(bucket)]
        append_rows(share.rows, merge_rows(part.rows for part in shares))
        append_rows(share.pieces, merge_rows(part.pieces for part in shares))
        for part in shares:
            share.totals.merge(part.totals)
            part.rows.unlink()
            part.pieces.unlink()
    else:
        chunks = chain.from_iterable(map(read_rows, bucket.files))
        rows, pieces = work_on_chunks(work, chunks, share.totals, joined=bucket.joined)
        append_rows(share.rows, rows)
        append_rows(share.pieces, pieces)
    for path in bucket.files:
        path.unlink()
    return share


def _divide(bucket: Bucket) -> list[Bucket]:
    folder = bucket.files[0].with_name(f"{bucket.files[0].name}.parts")
    for order, chunk in chain.from_iterable(map(read_rows, bucket.files)):
        store(partition(entries_in(chunk), _SUB_BUCKETS, order, bucket.stride), folder)
    parts = stored_buckets(folder)
    stride = bucket.stride * _SUB_BUCKETS if len(parts) > 1 else 1 << 24  # one huge trace cannot be divided
    return [Bucket(files, stride, bucket.joined) for files in parts]


def work_on_chunks(work: Work, chunks: Iterable[Row], totals: Totals, *, joined: bool) -> tuple[list[Row], list[Row]]:
    """The rows of a bucket's whole runs, and the pieces that must wait for other buckets."""
    rows: list[Row] = []
    pieces: list[Row] = []
    groups = iter(groups_in(chunks))
    while some := list(islice(groups, _TRACES_AT_ONCE)):
        runs = _runs_of(some, work.settings, totals, None if joined else pieces)
        for run in runs:
            work.prices.price_run(run)
        keys = [f"{run.started_at}{run.trace_id}{run.span_id}".encode() for run in runs]
        rows += zip(keys, work.rows(runs, totals), strict=True)
    totals.rates.update(work.prices.rates_used)
    return in_key_order(rows), in_key_order(pieces)


def _runs_of(
    groups: list[list[Raw]], settings: ImportSettings, totals: Totals, pieces: list[Row] | None
) -> list[AgentRun]:
    """Loose pieces are set aside in `pieces`. Without that list, each group is a loop that was already joined."""
    decoded = [list(map(decode_record, group)) for group in groups]
    if pieces is None:
        whole = [Trace.join(_by_trace(records), settings) for records in decoded]
    else:
        whole = []
        traces = [Trace.read(records, settings) for records in decoded]
        for group, records, trace in zip(groups, decoded, traces, strict=True):
            if piece := trace.piece():
                key = f"{piece.start_ns:020}{records[0].trace_id}".encode()
                pieces.append((key, msgspec.msgpack.encode(HeldPiece(piece, group))))
            else:
                whole.append(trace)
    runs = [run for trace in whole for run in trace.runs()]
    totals.runs += len(runs)
    totals.saw_run_span |= any(trace.has_run_span for trace in whole)
    totals.ignored_traces += sum(not trace.scopes for trace in whole)
    totals.unselected_runs += sum(len(trace.scopes) for trace in whole) - len(runs)
    return runs


def _by_trace(records: list[Record]) -> Iterator[list[Record]]:
    traces: dict[str, list[Record]] = {}
    for record in records:
        traces.setdefault(record.trace_id, []).append(record)
    return iter(traces.values())
