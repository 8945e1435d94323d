"""Reading a data folder without importing again those traces whose stored runs are what importing would give."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from tracegrade.batch.assembling import ImportCounts
from tracegrade.batch.partition import MAX_BUCKETS
from tracegrade.importing import ImportSettings
from tracegrade.importing.fragments import MAX_PAUSE_NS
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.pricing import PriceList
from tracegrade.sources import Part
from tracegrade.sources.store import StorePart, open_for_reading, transaction
from tracegrade.store.joins import known_routes
from tracegrade.store.migrations import pending
from tracegrade.store.scales import wide_scales
from tracegrade.store.search import started_ms
from tracegrade.store.stored_runs import import_digest, load_runs

_EARLIEST_WAITING = """
SELECT min(latest_ns) FROM traces
WHERE id IN (SELECT id FROM traces WHERE due IS NOT NULL AND imported_with IS NULL
    UNION ALL SELECT trace FROM fragments WHERE waiting_since IS NOT NULL)
"""
_UNSETTLED = """
WITH changing AS (
    SELECT id FROM traces WHERE id BETWEEN ? AND ? AND latest_ns >= ? AND (imported_with IS NOT ? OR latest_ns >= ?)
)
SELECT id FROM changing
UNION SELECT member.trace FROM fragments own JOIN fragments member USING (head) WHERE own.trace IN changing
"""
_SETTLED = """
SELECT id, records = (SELECT count(*) FROM feedback WHERE trace = id)
    OR EXISTS (SELECT 1 FROM fragments WHERE trace = id)
FROM traces WHERE id BETWEEN ? AND ? AND latest_ns >= ?
"""


@dataclass
class StoredStretch:
    """The runs of some traces in a store, but for those that are imported again."""

    part: StorePart
    unsettled: frozenset[int]

    @property
    def size(self) -> int:
        return (self.part.size or 0) // 4  # roughly the work, against importing

    def runs(self, settings: ImportSettings, prices: PriceList, counts: ImportCounts) -> Iterator[AgentRun]:
        part = self.part
        with open_for_reading(Path(part.location)) as db, transaction(db, "DEFERRED"):
            counts.routes.merge(known_routes(db))
            counts.saw_run_span = True
            for trace, is_accounted_for in db.execute(_SETTLED, (part.first, part.last, part.since_ns)):
                if trace in self.unsettled:
                    continue
                found = load_runs(db, "r.trace = ?", trace)
                counts.ignored_traces += not (found or is_accounted_for)
                for run in (stored.run for stored in found):
                    if _is_selected(run, settings.selection):
                        counts.runs += 1
                        counts.tag_keys.update(tag.partition("=")[0] for tag in run.tags if settings.tags)
                        yield _repriced(run, prices)
                    else:
                        counts.unselected_runs += 1
        counts.rates.update(prices.rates_used)


def stored_scales(location: str) -> set[str]:
    """Also those that only traces outside a selection show."""
    with open_for_reading(Path(location)) as db:
        return set() if pending(db) else wide_scales(db)


def use_stored_runs(parts: list[Part], settings: ImportSettings) -> tuple[list[Part], list[StoredStretch]]:
    """For the parts of one store and nothing else: what is left to import, and the runs that it has.

    --service and --where look at every span, and media is saved from spans, so those need the spans.
    """
    own = [part for part in parts if isinstance(part, StorePart)]
    needs_spans = settings.selection.service is not None or settings.selection.attributes or settings.media_dir
    if needs_spans or len(own) < len(parts) or len({part.location for part in own}) != 1:
        return parts, []
    with open_for_reading(Path(own[0].location)) as db, transaction(db, "DEFERRED"):
        if pending(db) or not db.execute("SELECT 1 FROM stored_runs").fetchone():
            return parts, []
        # A trace that waits may yet join one that was graded, if that is near it in time.
        (waiting_ns,) = db.execute(_EARLIEST_WAITING).fetchone()
        near_ns = None if waiting_ns is None else waiting_ns - MAX_PAUSE_NS
        values = own[0].first, own[-1].last, own[0].since_ns, import_digest(settings), near_ns
        unsettled = sorted(trace for (trace,) in db.execute(_UNSETTLED, values))

    def within(part: StorePart) -> frozenset[int]:
        return frozenset(unsettled[bisect_left(unsettled, part.first) : bisect_right(unsettled, part.last)])

    left: list[Part] = [structs.replace(part, only=only) for part in own if (only := within(part))]
    step = -(-len(own) // MAX_BUCKETS)
    groups = (own[start : start + step] for start in range(0, len(own), step))
    wide = (structs.replace(some[0], last=some[-1].last, size=sum(each.size or 0 for each in some)) for some in groups)
    return left, [StoredStretch(part, within(part)) for part in wide]


def _is_selected(run: AgentRun, selection: Selection) -> bool:
    start_ms = started_ms(run)
    is_early = selection.since_ns is not None and start_ms < selection.since_ns // 10**6
    is_late = selection.until_ns is not None and start_ms * 10**6 >= selection.until_ns
    return not (is_early or is_late) and selection.samples(run.trace_id)


def _repriced(run: AgentRun, prices: PriceList) -> AgentRun:
    """The reader's prices may not be the server's."""
    run.gaps = [gap for gap in run.gaps if gap not in ("unpriced_model", "partial_cost")]
    prices.price_run(run)
    return run
