"""Totals by tag, time, tool and latency, as a fold whose size does not grow with the report."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime, timezone
from itertools import accumulate

from msgspec import Struct

from tracegrade.model.results import CaseResult, Status, Trial
from tracegrade.model.runs import AgentRun
from tracegrade.report.statistics import Rates
from tracegrade.views.reasons import executions

_MAX_PERIODS = 40
_HOUR, _DAY = 3_600, 86_400
_PERIOD_SECONDS = (1, 5, 15, 60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY)
"""Each divides the next, so that periods can be joined."""


class Tally(Rates):
    priced: int = 0
    recorded_usd: float = 0.0

    def add(self, status: Status, cost_usd: float | None = None) -> None:
        self.merge(Tally(1, status == "passed", status == "failed_quality", cost_usd is not None, cost_usd or 0.0))

    def merge(self, other: "Tally") -> None:
        self.cases += other.cases
        self.passed += other.passed
        self.failed += other.failed
        self.priced += other.priced
        self.recorded_usd += other.recorded_usd

    @property
    def mean_usd(self) -> float | None:
        """Over the runs whose cost is known."""
        return self.recorded_usd / self.priced if self.priced else None


class ToolTally(Struct):
    calls: int = 0
    errors: int = 0
    unknown: int = 0
    first_error: str = ""


class Periods:
    """Runs by their start, in periods that lengthen as the report spans more time."""

    def __init__(self) -> None:
        self.seconds = 1
        self._tallies: defaultdict[int, Tally] = defaultdict(Tally)

    def add(self, run: AgentRun, status: Status) -> None:
        try:
            started = int(datetime.fromisoformat((run.started_at or "").replace("Z", "+00:00")).timestamp())
        except (ValueError, OverflowError):
            return
        if started <= 0:  # A clock that was never set.
            return
        self._tallies[started // self.seconds].add(status, run.cost_usd if run.all_calls_seen else None)
        while max(self._tallies) - min(self._tallies) >= _MAX_PERIODS:
            self._lengthen()

    def _lengthen(self) -> None:
        longer = next((seconds for seconds in _PERIOD_SECONDS if seconds > self.seconds), 2 * self.seconds)
        shorter, self._tallies = self._tallies, defaultdict(Tally)
        for period, tally in shorter.items():
            self._tallies[period * self.seconds // longer].merge(tally)
        self.seconds = longer

    def series(self) -> list[tuple[str, Tally]]:
        """Every period from the first to the last, labelled with its start in UTC."""
        periods = range(min(self._tallies, default=0), max(self._tallies, default=-1) + 1)
        form = "%Y-%m-%d" if self.seconds >= _DAY else "%Y-%m-%d %H:%M" if self.seconds >= 60 else "%Y-%m-%d %H:%M:%S"
        starts = (datetime.fromtimestamp(period * self.seconds, timezone.utc).strftime(form) for period in periods)
        return [(start, self._tallies[period]) for start, period in zip(starts, periods, strict=True)]


class Latencies:
    """Kept to three digits, which is as many as the page shows."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, ms: float) -> None:
        self._counts[float(f"{ms:.3g}")] += 1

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


class Breakdown:
    MAX_NAMES = 1_000
    """Of tags, and of tools. A tag may be as fine as a user id."""

    def __init__(self) -> None:
        self.tags: defaultdict[str, Tally] = defaultdict(Tally)
        self.tools: defaultdict[str, ToolTally] = defaultdict(ToolTally)
        self.periods = Periods()
        self.latencies = Latencies()

    def add(self, result: CaseResult) -> None:
        for tag in set(result.tags):
            if self._has_room(self.tags, tag):
                self.tags[tag].add(result.status)
        for graded in executions(result):
            if graded.latency_ms is not None:
                self.latencies.add(graded.latency_ms)
            if isinstance(graded, Trial) and (run := graded.run):
                self.periods.add(run, graded.status)
                self._add_tools(run)

    def _add_tools(self, run: AgentRun) -> None:
        for call in run.tool_calls or ():
            if self._has_room(self.tools, call.name):
                tool = self.tools[call.name]
                tool.calls += 1
                tool.errors += call.error is not None or call.succeeded is False
                tool.unknown += call.error is None and call.succeeded is None
                tool.first_error = tool.first_error or (call.error or "")[:300]

    def _has_room(self, tallies: Collection[str], name: str) -> bool:
        return name in tallies or len(tallies) < self.MAX_NAMES

    def worst_tags(self) -> list[tuple[str, Tally]]:
        return sorted(self.tags.items(), key=lambda item: (-item[1].failed, item[1].coverage, item[0]))

    def worst_tools(self) -> list[tuple[str, ToolTally]]:
        return sorted(self.tools.items(), key=lambda item: (-item[1].errors, -item[1].calls, item[0]))
