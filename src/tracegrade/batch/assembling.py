"""The traces of a bucket to priced runs, and the joining of traces that are only part of one."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from tracegrade.batch.partition import Entry, Survey, records_in
from tracegrade.files.spill import Row, merge_rows
from tracegrade.importing import Fragment, ImportSettings, Route, Routes, Trace, join_fragments
from tracegrade.importing.unread import MOST_NAMES, agent_like_names
from tracegrade.model.annotations import on_its_scale
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record
from tracegrade.pricing import PriceList, RatesUsed

AT_ONCE = 64
"""Taking several traces through each stage together keeps that stage's code in the processor's cache.
Many more would push their own data out of it."""


class ImportCounts(Struct):
    runs: int = 0
    ignored_traces: int = 0
    """Traces with no model, tool or agent call."""
    unread_names: set[str] = set()
    """Some attributes of those traces that look like an agent's."""
    waiting_traces: int = 0
    waiting_failures: int = 0
    routes: Routes = field(default_factory=Routes)
    unselected_runs: int = 0
    untimed_runs: int = 0
    """Those of them that a `since` left out because their start was not recorded."""
    saw_run_span: bool = False
    tag_keys: set[str] = set()
    """Those of the settings' tags that some run has."""
    rates: RatesUsed = {}
    of_handler: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "ImportCounts") -> None:
        self.runs += other.runs
        self.ignored_traces += other.ignored_traces
        self.unread_names = set(sorted(self.unread_names | other.unread_names)[:MOST_NAMES])
        self.waiting_traces += other.waiting_traces
        self.waiting_failures += other.waiting_failures
        self.routes.merge(other.routes)
        self.unselected_runs += other.unselected_runs
        self.untimed_runs += other.untimed_runs
        self.saw_run_span |= other.saw_run_span
        self.tag_keys |= other.tag_keys
        self.rates.update(other.rates)
        self.of_handler.update(other.of_handler)


class _Held(Struct, array_like=True):
    """A trace that waits for others: a fragment, a host, or a failed request with its routes."""

    fit: Fragment | None
    bundles: list[Raw]
    """Empty for a host whose runs have gone on already. It is here so that their repeats are not runs too."""
    failed: list[Route] = []


_encode = msgspec.msgpack.Encoder().encode
_decode_held = msgspec.msgpack.Decoder(_Held).decode
_FAILED, _GUESSED = "failed", "guessed"


def assemble(
    groups: dict[str, list[Raw]],
    settings: ImportSettings,
    prices: PriceList,
    counts: ImportCounts,
    waiting: list[Row] | None,
    survey: Survey,
) -> Iterator[AgentRun]:
    """Traces that need others are set aside in `waiting`. Without that list, each group is already joined."""

    def runs_in(some: list[tuple[str, list[Raw]]]) -> list[AgentRun]:
        """On return the spans are freed, while they are still in the cache."""
        decoded = [records_in(group) for _, group in some]
        if waiting is None:
            traces = [_join(key, records, settings) for (key, _), records in zip(some, decoded, strict=True)]
        else:
            read = Trace.read_all(decoded, settings)
            traces = [
                trace
                for (trace_id, group), trace in zip(some, read, strict=True)
                if _goes_on(trace, trace_id, group, counts, waiting, survey.stray_tools)
            ]
        runs = list(chain.from_iterable(Trace.runs_of_each(traces)))
        counts.runs += len(runs)
        counts.unselected_runs += sum(len(trace.scopes) for trace in traces) - len(runs)
        if settings.selection.since_ns:
            counts.untimed_runs += sum(not it.roots[0].op.span.start_ns for trace in traces for it in trace.scopes)
        return runs

    items = iter(groups.items())
    while some := list(islice(items, AT_ONCE)):
        runs = runs_in(some)
        for run in runs:
            prices.price_run(run)
            if run.annotations:
                run.annotations = [on_its_scale(each, survey.wide_scales) for each in run.annotations]
        if settings.tags:
            counts.tag_keys.update(tag.partition("=")[0] for run in runs for tag in run.tags)
        yield from runs
    counts.rates.update(prices.rates_used)


def _goes_on(
    trace: Trace,
    trace_id: str,
    group: list[Raw],
    counts: ImportCounts,
    waiting: list[Row],
    stray_tools: Collection[str],
) -> bool:
    """Whether its runs are handed on now. Otherwise it is ignored or waits, so no run is handed on twice."""
    counts.saw_run_span |= trace.has_run_span
    fit = trace.fragment()
    if not (fit and (fit.is_tool or fit.repeats)):
        trace.note_routes(counts.routes)
    if not trace.scopes:
        if failed := trace.failed_routes():
            waiting.append((trace_id.encode(), _encode(_Held(None, group, failed))))
            counts.waiting_failures += 1
        elif trace.tree.nodes or not trace.tree.feedback:
            counts.ignored_traces += 1
            if len(counts.unread_names) < MOST_NAMES:
                counts.unread_names |= agent_like_names(trace.tree)
        return False
    fit, waits = (fit, True) if fit else trace.host(stray_tools)
    waiting.append((f"{fit.start_ns:020}{trace_id}".encode(), _encode(_Held(fit, group if waits else []))))
    counts.waiting_traces += waits
    return not waits


def joined_entries(files: list[Path], counts: ImportCounts) -> Iterator[Entry]:
    """The records of the traces that waited, under a key for each group that they form."""
    fragments = ((held.fit, held.bundles) for held in _held_in(files if counts.waiting_traces else []) if held.fit)
    for number, members in enumerate(join_fragments(fragments)):
        if members[0]:
            yield from ((str(number), bundle) for bundles in members for bundle in bundles)
    for number, held in enumerate(held for held in _held_in(files if counts.waiting_failures else []) if held.failed):
        verdict = counts.routes.judge(held.failed)
        if verdict == "no run":
            counts.ignored_traces += 1
        else:
            yield from ((f"{_FAILED if verdict == 'run' else _GUESSED} {number}", bundle) for bundle in held.bundles)


def _held_in(files: list[Path]) -> Iterator[_Held]:
    return (_decode_held(data) for _, data in merge_rows(files))


def _join(key: str, records: list[Record], settings: ImportSettings) -> Trace:
    trace = Trace.join(Trace.read_all(_by_trace(records), settings))
    return trace.as_failed_request(guessed=key.startswith(_GUESSED)) if key.startswith((_FAILED, _GUESSED)) else trace


def _by_trace(records: list[Record]) -> Iterator[list[Record]]:
    traces: dict[str, list[Record]] = {}
    for record in records:
        traces.setdefault(record.trace_id, []).append(record)
    return iter(traces.values())
