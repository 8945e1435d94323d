"""The traces of a bucket to priced runs, and the joining of traces that are only part of one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from tracegrade.batch.partition import Entry, decode_record
from tracegrade.files.spill import Row, merge_rows
from tracegrade.importing import ImportSettings, Piece, Trace, join_pieces
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.pricing import PriceList, RatesUsed

_TRACES_AT_ONCE = 32
"""Taking several traces through each stage together keeps that stage's code in the processor's cache."""


class ImportCounts(Struct):
    runs: int = 0
    ignored_traces: int = 0
    """Traces with no model, tool or agent call."""
    unselected_runs: int = 0
    saw_run_span: bool = False
    tag_keys: set[str] = set()
    """Those of the settings' tags that some run has."""
    rates: RatesUsed = {}
    of_handler: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "ImportCounts") -> None:
        self.runs += other.runs
        self.ignored_traces += other.ignored_traces
        self.unselected_runs += other.unselected_runs
        self.saw_run_span |= other.saw_run_span
        self.tag_keys |= other.tag_keys
        self.rates.update(other.rates)
        self.of_handler.update(other.of_handler)


class HeldPiece(Struct, array_like=True):
    piece: Piece
    records: list[Raw]


def assemble(
    groups: Iterable[list[Raw]],
    settings: ImportSettings,
    prices: PriceList,
    counts: ImportCounts,
    waiting: list[Row] | None,
) -> Iterator[AgentRun]:
    """Traces that need others are set aside in `waiting`. Without that list, each group is already joined."""
    groups = iter(groups)
    while some := list(islice(groups, _TRACES_AT_ONCE)):
        runs = _runs_of(some, settings, counts, waiting)
        for run in runs:
            prices.price_run(run)
        if settings.tags:
            counts.tag_keys.update(tag.partition("=")[0] for run in runs for tag in run.tags)
        yield from runs
    counts.rates.update(prices.rates_used)


def joined_entries(files: list[Path]) -> Iterator[Entry]:
    """The records of the traces that waited, under a key for each run that they form."""
    held = (msgspec.msgpack.decode(data, type=HeldPiece) for _, data in merge_rows(files))
    for number, loop in enumerate(join_pieces((one.piece, one.records) for one in held)):
        yield from ((str(number), record) for records in loop for record in records)


def _runs_of(
    groups: list[list[Raw]], settings: ImportSettings, counts: ImportCounts, waiting: list[Row] | None
) -> list[AgentRun]:
    decoded = [list(map(decode_record, group)) for group in groups]
    if waiting is None:
        whole = [Trace.join(_by_trace(records), settings) for records in decoded]
    else:
        whole = []
        traces = [Trace.read(records, settings) for records in decoded]
        for group, records, trace in zip(groups, decoded, traces, strict=True):
            if piece := trace.piece():
                key = f"{piece.start_ns:020}{records[0].trace_id}".encode()
                waiting.append((key, msgspec.msgpack.encode(HeldPiece(piece, group))))
            else:
                whole.append(trace)
    runs = [run for trace in whole for run in trace.runs()]
    counts.runs += len(runs)
    counts.saw_run_span |= any(trace.has_run_span for trace in whole)
    counts.ignored_traces += sum(not trace.scopes for trace in whole)
    counts.unselected_runs += sum(len(trace.scopes) for trace in whole) - len(runs)
    return runs


def _by_trace(records: list[Record]) -> Iterator[list[Record]]:
    traces: dict[str, list[Record]] = {}
    for record in records:
        traces.setdefault(record.trace_id, []).append(record)
    return iter(traces.values())
