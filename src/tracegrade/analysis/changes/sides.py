"""Runs on two sides, the slices into which their keys cut them, and one measure's contrast in any slice."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import ceil, sqrt
from typing import NamedTuple, TypeAlias

from tracegrade.analysis.changes.chance import surprise
from tracegrade.analysis.changes.measures import Measure
from tracegrade.analysis.changes.traffic import Series, Traffic

Cells: TypeAlias = frozenset[int]
"""A set of runs, as the cells that they fill. A cell's runs are on one side, and alike in every key."""

BEFORE, AFTER = 0, 1
FEWEST_CONVERSATIONS = 5
"""On each side, for anything to be said."""

_MOST_VALUES = 30
_MUCH_OF_THE_SPREAD = 0.25
_OUTCOME = re.compile(r"status|outcome|error|result|success|fail|finish|resolved|escalated|cache|retr(y|ies)", re.I)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d|1\d{9}").match
_MACHINE = re.compile(r"instance|host|pod|container|process|node|replica|worker|thread|\bpid\b", re.I)
_SETTING = re.compile(
    r"version|release|revision|variant|flag|experiment|prompt|model|canary|build|commit|deploy(ment)?(.?id)?$"
    r"|(?<![a-z])(sha|git|vcs|arm|ab|image)(?![a-z])",
    re.I,
)
_PREFERENCE = {"agent": 0, "service": 1, "user": 3, "model": 4, "release": 5}


def slicing_keys(traffic: Traffic) -> list[str]:
    """The better name for a slice first. What a run led to would only find the runs that went wrong."""
    found = []
    for key, values in traffic.values.items():
        if not _OUTCOME.search(key) and not _MOMENT(next(filter(None, values), "")) and len(set(values)) > 1:
            found.append(key)
    return sorted(found, key=lambda key: _PREFERENCE.get(key, 2.5 if key.startswith("metadata.") else 2))


def names_a_machine(key: str) -> bool:
    return _MACHINE.search(key) is not None


def describes_traffic(key: str) -> bool:
    """Whether the key says who asked or for what, and not what served them."""
    return not (names_a_machine(key) or _SETTING.search(key))


class Contrast(NamedTuple):
    before: float
    """At the later side's mix of the strata."""
    after: float
    weight: float
    z: float = 0.0
    p: float = 1.0
    """Stays 1 for a change that is too small to matter."""

    @property
    def change(self) -> float:
        return self.after - self.before


class Sides:
    def __init__(self, traffic: Traffic, before: Iterable[int], after: Iterable[int]) -> None:
        self.traffic, self.runs = traffic, (list(before), list(after))
        self.conversations = [len({traffic.conversations[run] for run in runs}) for runs in self.runs]
        self.shares: dict[str, list[dict[str | None, float]]] = {}
        """By key and side, each value's share of the runs."""
        kept = {key: values for key in slicing_keys(traffic) if (values := self._common_values(key))}
        self.keys = [key for key in kept if self.overlap(key) >= 0.1]
        columns = [[value if value in kept[key] else None for value in traffic.values[key]] for key in self.keys]
        profiles = list(zip(*columns, strict=True)) or [()] * len(traffic)
        cells: defaultdict[tuple[int, tuple[str | None, ...]], list[int]] = defaultdict(list)
        for side, runs in enumerate(self.runs):
            for run in runs:
                cells[side, profiles[run]].append(run)
        self.side_of = [side for side, _ in cells]
        self.runs_of = list(cells.values())
        self.everywhere: Cells = frozenset(range(len(cells)))
        self._profiles = [dict(zip(self.keys, profile, strict=True)) for _, profile in cells]
        self.cell_of = [len(cells)] * len(traffic)
        """Runs on neither side are in a cell of their own, which no slice holds."""
        for cell, runs in enumerate(self.runs_of):
            for run in runs:
                self.cell_of[run] = cell
        self.slices = {key: self._cells_by_value(key) for key in self.keys}

    def _common_values(self, key: str) -> set[str]:
        """None of a key that has too many for these to hold most runs."""
        values, conversations = self.traffic.values[key], self.traffic.conversations
        self.shares[key] = [
            {value: count / len(runs) for value, count in Counter(values[run] for run in runs).items()}
            for runs in self.runs
        ]
        pairs = {(values[run], conversations[run]) for runs in self.runs for run in runs}
        counts = Counter(value for value, _ in pairs)
        ranked = sorted((-count, value) for value, count in counts.items() if value is not None)
        return {value for count, value in ranked[:_MOST_VALUES] if -count >= 2 * FEWEST_CONVERSATIONS}

    def overlap(self, key: str) -> float:
        """Near 0 for a key that only tells the sides apart, such as a commit."""
        before, after = self.shares[key]
        return sum(min(share, after.get(value, 0)) for value, share in before.items())

    def _cells_by_value(self, key: str) -> dict[str, Cells]:
        found = defaultdict(list)
        for cell, profile in enumerate(self._profiles):
            if (value := profile[key]) is not None:
                found[value].append(cell)
        return {value: frozenset(found[value]) for value in sorted(found)}

    def strata(self, keys: Sequence[str]) -> list[int]:
        """For each cell, a number that it shares with the cells that are alike in these keys."""
        numbers: dict[tuple[str | None, ...], int] = {}
        return [numbers.setdefault(tuple(each[key] for key in keys), len(numbers)) for each in self._profiles]

    def weighty_keys(self, measure: Measure) -> list[str]:
        """The key, if any, that accounts for much of the spread of an amount, as a heavy tenant does for cost.

        It is chosen without regard to the sides, so that comparing within it only takes noise away."""
        if measure.what not in ("cache_share", "model_calls", "input_tokens", "output_tokens", "latency", "cost"):
            return []
        amounts, weights = self.sums(measure.amounts), self.sums(measure.weights)
        if not (whole := sum(weights[:-1])):
            return []
        mean = sum(amounts[:-1]) / whole

        def spread(groups: Iterable[Sequence[float]]) -> float:
            return sum((amount - mean * weight) ** 2 / weight for *_, amount, weight in groups if weight)

        between = {
            key: spread((sum(amounts[cell] for cell in it), sum(weights[cell] for cell in it)) for it in its.values())
            for key, its in self.slices.items()
            if describes_traffic(key) and len(its) <= min(self.conversations) / (2 * FEWEST_CONVERSATIONS)
        }
        least = _MUCH_OF_THE_SPREAD * spread(measure.by_run({*self.runs[BEFORE], *self.runs[AFTER]}))
        return [key for key in sorted(between, key=lambda key: -between[key])[:1] if between[key] > least]

    def sums(self, column: Series) -> list[float]:
        """By cell."""
        sums, cell_of = [0.0] * (len(self.runs_of) + 1), self.cell_of
        for run, amount in column:
            sums[cell_of[run]] += amount
        return sums

    def runs_in(self, cells: Cells, side: int) -> set[int]:
        return {run for cell in cells if self.side_of[cell] == side for run in self.runs_of[cell]}


class Contrasts:
    """One measure across the sides. Like is compared with like: runs only with those of their own stratum."""

    def __init__(self, sides: Sides, measure: Measure, strata: list[int]) -> None:
        self.sides, self.measure, self._strata = sides, measure, strata
        self._amounts, self._weights = sides.sums(measure.amounts), sides.sums(measure.weights)
        self._by_cell: dict[int, list[tuple[int, float, float]]] = {}

    def within(self, cells: Cells, *, always_test: bool = False, finer: list[int] | None = None) -> Contrast | None:
        """None when no stratum was measured on both sides. With `finer` strata, there is no test."""
        sums: dict[int, list[float]] = {}
        strata, side_of = finer or self._strata, self.sides.side_of
        for cell in (live := [cell for cell in cells if self._weights[cell]]):
            its = sums.setdefault(strata[cell], [0.0] * 4)
            its[side_of[cell]] += self._amounts[cell]
            its[2 + side_of[cell]] += self._weights[cell]
        sums = {stratum: its for stratum, its in sums.items() if its[2] and its[3]}
        if not sums:
            return None
        weight = sum(its[3] for its in sums.values())
        before = sum(old * new_weight / old_weight for old, _, old_weight, new_weight in sums.values()) / weight
        after = sum(its[1] for its in sums.values()) / weight
        found = Contrast(before, after, sum(its[2] * its[3] / (its[2] + its[3]) for its in sums.values()))
        if (
            finer
            or before == after
            or not (always_test or self.measure.matters(min(before, after), max(before, after)))
        ):
            return found
        return Contrast(*found[:3], *self._test([cell for cell in live if strata[cell] in sums], sums, found.change))

    def _test(self, cells: list[int], sums: dict[int, list[float]], change: float) -> tuple[float, float]:
        """A conversation is one sample: its runs' residuals are added up."""
        residuals: tuple[defaultdict[int, float], ...] = defaultdict(float), defaultdict(float)
        homes: tuple[dict[int, int], ...] = {}, {}
        for cell in sorted(cells):
            stratum, side = self._strata[cell], self.sides.side_of[cell]
            old, new, old_weight, new_weight = sums[stratum]
            ratio, its, home = (old + new) / (old_weight + new_weight), residuals[side], homes[side]
            for conversation, amount, weight in self._conversations_in(cell):
                its[conversation] += amount - ratio * weight
                home[conversation] = stratum
        excess = sum(residuals[AFTER].values())
        if min(map(len, residuals)) < FEWEST_CONVERSATIONS or excess * change <= 0:
            return 0.0, 1.0
        stratum_of = [*homes[BEFORE].values(), *homes[AFTER].values()]
        # Residuals about a stratum's own mean are too small, by much when it has few conversations.
        widening = {stratum: sqrt(size / max(1, size - 1)) for stratum, size in Counter(stratum_of).items()}
        chance = {s: min(max(round(its[3] / (its[2] + its[3]), 4), 1e-4), 1 - 1e-4) for s, its in sums.items()}
        every = (*residuals[BEFORE].values(), *residuals[AFTER].values())
        widened = [residual * widening[stratum] for residual, stratum in zip(every, stratum_of, strict=True)]
        return surprise(excess, widened, [chance[stratum] for stratum in stratum_of])

    def above_the_rest(self, cells: Cells, scope: Cells) -> float:
        """How often chance would make these cells as much higher than the rest of the scope, whatever their sides."""
        amount, weight = (sum(sums[cell] for cell in cells) for sums in (self._amounts, self._weights))
        all_amount, all_weight = (sum(sums[cell] for cell in scope) for sums in (self._amounts, self._weights))
        if not 0 < weight < all_weight:
            return 1.0
        inside, outside = amount / weight, (all_amount - amount) / (all_weight - weight)
        if inside <= outside or not self.measure.matters(outside, inside):
            return 1.0
        mean = all_amount / all_weight
        residuals: defaultdict[tuple[int, bool], float] = defaultdict(float)
        for cell in sorted(cell for cell in scope if self._weights[cell]):
            for conversation, its_amount, its_weight in self._conversations_in(cell):
                residuals[conversation, cell in cells] += its_amount - mean * its_weight
        chances = [weight / all_weight] * len(residuals)
        return surprise(amount - mean * weight, list(residuals.values()), chances)[1] / 2

    def _conversations_in(self, cell: int) -> list[tuple[int, float, float]]:
        if not self._by_cell:
            totals: defaultdict[int, dict[int, list[float]]] = defaultdict(dict)
            cell_of, conversations = self.sides.cell_of, self.sides.traffic.conversations
            for position, column in enumerate((self.measure.amounts, self.measure.weights)):
                for run, amount in column:
                    totals[cell_of[run]].setdefault(conversations[run], [0.0, 0.0])[position] += amount
            self._by_cell = {cell: [(number, a, w) for number, (a, w) in its.items()] for cell, its in totals.items()}
        return self._by_cell[cell]

    def forget(self) -> None:
        """Free what only tests need."""
        self._by_cell = {}

    def shown(self, cells: Cells, side: int, stretches: int = 1) -> list[float]:
        """The value that people are shown, in up to so many successive stretches of the runs."""
        wanted = self.sides.runs_in(cells, side)
        if times := self.measure.times:
            ordered = [ms for run, ms in times if run in wanted]
            parts = [sorted(ordered[part]) for part in _stretches(len(ordered), stretches)]
            return [part[ceil(self.measure.quantile * len(part)) - 1] for part in parts]
        runs = self.measure.by_run(wanted)
        return [
            sum(amount for _, amount, _ in runs[part]) / sum(weight for _, _, weight in runs[part])
            for part in _stretches(len(runs), stretches)
        ]


def _stretches(length: int, most: int) -> list[slice]:
    count = min(most, ceil(length / 10))
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
