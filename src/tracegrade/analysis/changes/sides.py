"""Runs on two sides, the slices into which their keys cut them, and one measure's contrast in any slice."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from math import ceil, sqrt
from typing import Any, NamedTuple, TypeAlias

from tracegrade.analysis.changes.answer import FEWEST_CONVERSATIONS
from tracegrade.analysis.changes.chance import surprise
from tracegrade.analysis.changes.columns import Series
from tracegrade.analysis.changes.measures import Measure
from tracegrade.analysis.changes.traffic import Traffic

Cells: TypeAlias = frozenset[int]
"""A set of runs, as the cells that they fill. A cell's runs are on one side, and alike in every key."""

BEFORE, AFTER = 0, 1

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
        self.traffic, self.runs = traffic, (array("I", before), array("I", after))
        self.conversations = [len({traffic.conversations[run] for run in runs}) for runs in self.runs]
        self.shares: dict[str, list[dict[str | None, float]]] = {}
        """By key and side, each value's share of the runs."""
        kept = {key: values for key in slicing_keys(traffic) if (values := self._common_values(key))}
        self.keys = [key for key in kept if self.overlap(key) >= 0.1]
        columns = [(traffic.values[key], {value: value for value in kept[key]}) for key in self.keys]
        cells: defaultdict[tuple[Any, ...], array[int]] = defaultdict(lambda: array("I"))
        for side, runs in enumerate(self.runs):
            profiles = (map(common.get, map(values.__getitem__, runs)) for values, common in columns)
            for run, profile in zip(runs, zip(repeat(side), *profiles), strict=False):
                cells[profile].append(run)
        self.side_of: list[int] = [side for side, *_ in cells]
        self.runs_of = list(cells.values())
        self.everywhere: Cells = frozenset(range(len(cells)))
        self._profiles = [dict(zip(self.keys, profile, strict=True)) for _, *profile in cells]
        self.cell_of = array("I", [len(cells)]) * len(traffic)
        """Runs on neither side are in a cell of their own, which no slice holds."""
        self._sample_of, self._conversation_of = array("I", [0]) * len(traffic), array("I", [0])
        """A sample is the runs of one conversation in one cell. They are numbered from 1, cell by cell."""
        self._samples_in: list[slice] = []
        for cell, runs in enumerate(self.runs_of):
            first, samples = len(self._conversation_of), dict[int, int]()
            for run in runs:
                self.cell_of[run] = cell
                self._sample_of[run] = samples.setdefault(traffic.conversations[run], first + len(samples))
            self._conversation_of.extend(samples)
            self._samples_in.append(slice(first, first + len(samples)))
        self.slices = {key: self._cells_by_value(key) for key in self.keys}

    def _common_values(self, key: str) -> set[str | None]:
        """None of a key that has too many for these to hold most runs."""
        values, conversations = self.traffic.values[key], self.traffic.conversations
        self.shares[key] = [
            {value: count / len(runs) for value, count in Counter(map(values.__getitem__, runs)).items()}
            for runs in self.runs
        ]
        holders: defaultdict[str | None, set[int]] = defaultdict(set)
        for run in chain(*self.runs):
            holders[values[run]].add(conversations[run])
        ranked = sorted((-len(its), value) for value, its in holders.items() if value is not None)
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

        def spread(groups: Iterable[tuple[object, float, float]]) -> float:
            return sum((amount - mean * weight) ** 2 / weight for _, amount, weight in groups if weight)

        between = {
            key: spread((it, sum(amounts[at] for at in it), sum(weights[at] for at in it)) for it in its.values())
            for key, its in self.slices.items()
            if describes_traffic(key) and len(its) <= min(self.conversations) / (2 * FEWEST_CONVERSATIONS)
        }
        least = _MUCH_OF_THE_SPREAD * spread(measure.by_run(sorted(chain(*self.runs)), self.traffic)) if between else 0
        return [key for key in sorted(between, key=lambda key: -between[key])[:1] if between[key] > least]

    def sums(self, column: Series) -> list[float]:
        """By cell."""
        return column.sums(self.cell_of, len(self.runs_of) + 1)

    def samples(self, measure: Measure) -> Callable[[int], Iterator[tuple[int, float, float]]]:
        """For a cell, each conversation that was measured in it, with its amount and weight there."""
        size, conversations = len(self._conversation_of), self._conversation_of
        amounts, weights = (array("d", it.sums(self._sample_of, size)) for it in (measure.amounts, measure.weights))

        def of_cell(cell: int) -> Iterator[tuple[int, float, float]]:
            part = self._samples_in[cell]
            return (it for it in zip(conversations[part], amounts[part], weights[part], strict=True) if it[2] or it[1])

        return of_cell

    def runs_in(self, cells: Cells, side: int) -> list[int]:
        """In order."""
        return sorted(chain.from_iterable(self.runs_of[cell] for cell in cells if self.side_of[cell] == side))


class Contrasts:
    """One measure across the sides. Like is compared with like: runs only with those of their own stratum."""

    def __init__(self, sides: Sides, measure: Measure, strata: list[int]) -> None:
        self.sides, self.measure, self._strata = sides, measure, strata
        self._amounts, self._weights = sides.sums(measure.amounts), sides.sums(measure.weights)
        self._samples: Callable[[int], Iterator[tuple[int, float, float]]] | None = None
        self._tests: dict[Cells, tuple[float, float]] = {}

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
        # Keys often cut the same slice: an agent has its own service and model.
        if (tested := frozenset(cell for cell in live if strata[cell] in sums)) not in self._tests:
            self._tests[tested] = self._test(tested, sums, found.change)
        return Contrast(*found[:3], *self._tests[tested])

    def _test(self, cells: Cells, sums: dict[int, list[float]], change: float) -> tuple[float, float]:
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

    def _conversations_in(self, cell: int) -> Iterator[tuple[int, float, float]]:
        self._samples = self._samples or self.sides.samples(self.measure)
        return self._samples(cell)

    def forget(self) -> None:
        """Free what only tests need."""
        self._samples, self._tests = None, {}

    def shown(self, cells: Cells, side: int, stretches: int = 0) -> list[float]:
        """The value that people are shown, and then that in up to so many successive stretches of the runs."""
        wanted = self.sides.runs_in(cells, side)
        if times := self.measure.times:
            among = set(wanted)
            ordered = [ms for run, ms in times if run in among]
            parts = [sorted(ordered[part]) for part in _stretches(len(ordered), stretches)]
            return [part[ceil(self.measure.quantile * len(part)) - 1] for part in parts]
        _, amounts, weights = zip(*self.measure.by_run(wanted, self.sides.traffic), strict=True)
        return [sum(amounts[part]) / sum(weights[part]) for part in _stretches(len(amounts), stretches)]


def _stretches(length: int, most: int) -> list[slice]:
    """The whole, and then its parts."""
    count = min(most, ceil(length / 10))
    return [slice(length), *(slice(length * part // count, length * (part + 1) // count) for part in range(count))]
