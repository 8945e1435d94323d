"""A report's totals by tag, tool, time and latency. Their size does not grow with the report."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import accumulate
from typing import Generic, TypeVar

from msgspec import Struct, field

from tracegrade.model.runs import ToolUse
from tracegrade.model.times import parse_time
from tracegrade.report.statistics import from_fixed, to_fixed
from tracegrade.report.summary import Standing

MAX_NAMES = 1_000
_MAX_PERIODS = 40
_HOUR, _DAY = 3_600, 86_400
_PERIOD_SECONDS = (1, 5, 15, 60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY)
"""Each divides the next, so that periods can be joined."""


class Slice(Struct):
    """The cases that have one tag, or the runs that started in one period."""

    standings: Counter[Standing] = field(default_factory=Counter)
    priced: int = 0
    _fixed_cost: int = 0

    def add(self, standing: Standing, cost_usd: float | None = None) -> None:
        self.standings[standing] += 1
        if cost_usd is not None and 0 <= cost_usd < 1e100:
            self.priced += 1
            self._fixed_cost += to_fixed(cost_usd)

    def merge(self, other: "Slice") -> None:
        self.standings.update(other.standings)
        self.priced += other.priced
        self._fixed_cost += other._fixed_cost

    @property
    def mean_usd(self) -> float | None:
        """Over the runs whose cost is known."""
        return from_fixed(self._fixed_cost, self.priced) if self.priced else None


class ToolSummary(Struct):
    calls: int = 0
    errors: int = 0
    unknown: int = 0
    error: str = ""
    """One of its errors: the greatest, so that it is the same in any order."""

    def add(self, call: ToolUse) -> None:
        self.calls += 1
        if call.error is not None or call.succeeded is False:
            self.errors += 1
            self.error = max(self.error, (call.error or "")[:300])
        elif call.succeeded is None:
            self.unknown += 1

    def merge(self, other: "ToolSummary") -> None:
        self.calls += other.calls
        self.errors += other.errors
        self.unknown += other.unknown
        self.error = max(self.error, other.error)


Part = TypeVar("Part", Slice, ToolSummary)


class ByName(Struct, Generic[Part]):
    """A tag may be as fine as a user id. The shortest names are kept, which makes their totals exact in any order."""

    _new: Callable[[], Part]
    _parts: dict[str, Part] = {}

    def __getitem__(self, name: str) -> Part:
        if (part := self._parts.get(name)) is None:
            if len(self._parts) >= 2 * MAX_NAMES:
                self._parts = self.kept()
            part = self._parts[name] = self._new()
        return part

    def merge(self, other: "ByName[Part]") -> None:
        for name, part in other._parts.items():
            self[name].merge(part)

    def kept(self) -> dict[str, Part]:
        return dict(sorted(self._parts.items(), key=lambda item: (len(item[0]), item[0]))[:MAX_NAMES])


class Periods(Struct):
    """Runs by their start, in periods that lengthen as the report spans more time."""

    seconds: int = 1
    _slices: defaultdict[int, Slice] = field(default_factory=lambda: defaultdict(Slice))

    def add(self, started_at: str, standing: Standing, cost_usd: float | None) -> None:
        try:
            started = int(parse_time(started_at).timestamp())
        except (ValueError, OverflowError):
            return
        if started > 0:  # Otherwise the clock was never set.
            known = len(self._slices)
            self._slices[started // self.seconds].add(standing, cost_usd)
            if len(self._slices) > known:
                self._fit(self.seconds)

    def merge(self, other: "Periods") -> None:
        self._fit(other.seconds)
        for period, part in other._slices.items():
            self._slices[period * other.seconds // self.seconds].merge(part)
        self._fit(self.seconds)

    def _fit(self, least: int) -> None:
        while self.seconds < least or max(self._slices, default=0) - min(self._slices, default=0) >= _MAX_PERIODS:
            longer = next((seconds for seconds in _PERIOD_SECONDS if seconds > self.seconds), 2 * self.seconds)
            shorter, self._slices = self._slices, defaultdict(Slice)
            for period, part in shorter.items():
                self._slices[period * self.seconds // longer].merge(part)
            self.seconds = longer

    def series(self) -> dict[int, Slice]:
        """Every period from the first to the last, by its start in Unix seconds."""
        periods = range(min(self._slices, default=0), max(self._slices, default=-1) + 1)
        return {period * self.seconds: self._slices.get(period, Slice()) for period in periods}


class Latencies(Struct):
    """Kept to three digits, which is as many as a view shows."""

    _counts: Counter[float] = field(default_factory=Counter)

    def add(self, ms: float) -> None:
        self._counts[float(f"{ms:.3g}")] += 1

    def merge(self, other: "Latencies") -> None:
        self._counts.update(other._counts)

    @property
    def total(self) -> int:
        return self._counts.total()

    def quantile(self, share: float) -> float | None:
        """By nearest rank."""
        values = sorted(self._counts)
        ranks = list(accumulate(self._counts[value] for value in values))
        return values[bisect_left(ranks, share * self.total)] if values else None

    def histogram(self, bins: int = 24) -> list[tuple[float, int]]:
        """Each bin's lower edge and runs. The last bin takes the slowest 1% too."""
        width = (self.quantile(0.99) or 1) / (bins - 1)
        runs = [0] * bins
        for value, number in self._counts.items():
            runs[int(min(value / width, bins - 1))] += number
        return [(index * width, number) for index, number in enumerate(runs)]
