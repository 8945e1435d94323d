"""Totals for each hour and day under each label, kept up as runs come and go."""

from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection

import msgspec
from msgspec import Struct, structs

from tracegrade.analysis.totals import Totals
from tracegrade.store.search import Label, labels_of
from tracegrade.store.stored_runs import StoredRun

HOUR_MS, DAY_MS = 3_600_000, 86_400_000
MAX_VALUES_A_DAY = 1000
"""A key with more is an id of some kind, whose rollups would be as many as its runs."""

_IDS = ("trace", "conversation")
_MERGE = """
INSERT INTO rollups VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, totals = merged(totals, excluded.totals)
"""
_CELL = "key = ? AND period_ms = ? AND start_ms = ?"


class _PackedTotals(Totals, array_like=True):
    """Its fields are stored by position."""


class Shares(Struct, array_like=True, gc=False):
    """What one run adds to totals. It is stored, so that it can be taken out again exactly."""

    labels: list[Label]
    whole: _PackedTotals
    by_model: dict[str, _PackedTotals]
    """When it called several."""

    @classmethod
    def of(cls, stored: StoredRun) -> "Shares":
        run, models = stored.run, {call.model for call in stored.run.llm_calls}
        by_model = {
            model: _coarse(Totals.of(run, stored.standing, [call for call in run.llm_calls if call.model == model]))
            for model in (models if len(models) > 1 else ())
            if model
        }
        return cls(labels_of(stored), _coarse(Totals.of(run, stored.standing)), by_model)

    def under(self, key: str, value: str | None) -> Totals:
        return self.by_model.get(value or "", self.whole) if key == "model" else self.whole


def _coarse(totals: Totals) -> _PackedTotals:
    """With latency to two digits, since the histograms of a month are merged for one page."""
    totals.latencies = {float(f"{milliseconds:.2g}"): runs for milliseconds, runs in totals.latencies.items()}
    return _PackedTotals(*structs.astuple(totals))


encode = msgspec.json.encode
decode_shares = msgspec.json.Decoder(Shares).decode
_decode_totals = msgspec.json.Decoder(_PackedTotals).decode


class RollupChanges:
    """Those of one transaction, added up so that each row is written once."""

    def __init__(self) -> None:
        self._hours: defaultdict[int, defaultdict[Label, Totals]] = defaultdict(lambda: defaultdict(_PackedTotals))

    def add(self, start_ms: int, shares: Shares, sign: int) -> None:
        cells = self._hours[start_ms - start_ms % HOUR_MS]
        for label in shares.labels:
            if label[0] not in _IDS:
                cells[label].merge(shares.under(*label) if shares.by_model else shares.whole, sign)

    def write(self, db: Connection) -> None:
        if not self._hours:
            return
        left_out = {key for (key,) in db.execute("SELECT key FROM rollup_keys WHERE has_many_values")}
        rows: defaultdict[tuple[str, int, int, str], Totals] = defaultdict(_PackedTotals)
        for hour, cells in self._hours.items():
            for (key, value), totals in cells.items():
                if key not in left_out:
                    rows[key, HOUR_MS, hour, value] = totals
                    rows[key, DAY_MS, hour - hour % DAY_MS, value].merge(totals)
        db.executemany(_MERGE, [(*cell, totals.runs, encode(totals)) for cell, totals in rows.items()])
        emptier = [cell for cell, totals in rows.items() if totals.runs <= 0]
        db.executemany(f"DELETE FROM rollups WHERE {_CELL} AND value = ? AND runs = 0", emptier)
        days = {cell[:3] for cell in rows if cell[1] == DAY_MS}
        db.executemany("INSERT OR IGNORE INTO rollup_keys VALUES (?, 0)", {day[:1] for day in days})
        for day in days:
            if db.execute(f"SELECT count(*) FROM rollups WHERE {_CELL}", day).fetchone()[0] > MAX_VALUES_A_DAY:
                db.execute("UPDATE rollup_keys SET has_many_values = 1 WHERE key = ?", day[:1])
                db.execute("DELETE FROM rollups WHERE key = ?", day[:1])


def merged(stored: bytes, change: bytes) -> bytes:
    """A function of every connection that writes."""
    totals = _decode_totals(stored)
    totals.merge(_decode_totals(change))
    return encode(totals)


def is_rolled_up(db: Connection, key: str) -> bool:
    query = "SELECT 1 FROM rollup_keys WHERE key = ? AND has_many_values"
    return key not in _IDS and not db.execute(query, (key,)).fetchone()


def divide(since_ms: int, until_ms: int, periods_ms: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """A window as stretches of the longest periods that fit, each with its period, which is 0 for the ragged ends."""
    if since_ms >= until_ms:
        return
    if not periods_ms:
        yield 0, since_ms, until_ms
        return
    period, shorter = periods_ms[0], periods_ms[1:]
    first, last = since_ms + -since_ms % period, until_ms - until_ms % period
    if first >= last:
        yield from divide(since_ms, until_ms, shorter)
    else:
        yield from divide(since_ms, first, shorter)
        yield period, first, last
        yield from divide(last, until_ms, shorter)


def read_rollups(
    db: Connection, key: str, value: str | None, period_ms: int, since_ms: int, until_ms: int
) -> Iterator[tuple[int, str, Totals]]:
    """The start, the value and the totals of each period. With None, for every value of the key."""
    query = (
        "SELECT start_ms, value, totals FROM rollups "
        "WHERE key = ? AND period_ms = ? AND start_ms >= ? AND start_ms < ? AND coalesce(value = ?, 1)"
    )
    rows = db.execute(query, (key, period_ms, since_ms, until_ms, value))
    return ((start_ms, found, _decode_totals(totals)) for start_ms, found, totals in rows)
