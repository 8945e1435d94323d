"""The tenant, release, model or agent in which some runs are concentrated."""

from collections import Counter
from collections.abc import Iterable
from math import lgamma, log

from tracegrade.analysis.keys import keys_of
from tracegrade.model.runs import AgentRun

_MOST_VALUES = 1000
"""An attribute with more values than this is an id, and is no longer counted."""
_CHANCE = 0.001
_NO_SLICES = ("conversation", "service.instance.id")


def slices_of(run: AgentRun) -> list[tuple[str, str]]:
    slices = keys_of(run).items()
    return [(key, value) for key, value in slices if value and key not in _NO_SLICES and value != run.conversation_id]


class SliceCounts:
    def __init__(self) -> None:
        self.runs = 0
        self._counts: dict[str, Counter[str] | None] = {}

    def add(self, slices: Iterable[tuple[str, str]]) -> None:
        self.runs += 1
        for key, value in slices:
            self._count(key, value, 1)

    def merge(self, other: "SliceCounts") -> None:
        self.runs += other.runs
        for key, counts in other._counts.items():
            if counts is None:
                self._counts[key] = None
            for value, runs in (counts or {}).items():
                self._count(key, value, runs)

    def _count(self, key: str, value: str, runs: int) -> None:
        if key not in self._counts:
            self._counts[key] = Counter()
        if (counts := self._counts[key]) is not None:
            counts[value] += runs
            if len(counts) > _MOST_VALUES:
                self._counts[key] = None

    def concentration(self, everyone: "SliceCounts") -> dict[str, str]:
        """The slice that holds most of these runs, at twice the rate of the rest and beyond chance. Else nothing."""
        tests = sum(len(counts) for counts in everyone._counts.values() if counts and len(counts) > 1)
        found = []
        for key, counts in self._counts.items():
            if counts and (totals := everyone._counts.get(key)):
                for value, hits in counts.items():
                    inside, outside = totals[value], everyone.runs - totals[value]
                    if outside and hits > self.runs / 2 and hits / inside >= 2 * (self.runs - hits) / outside:
                        found.append((_log_chance(hits, inside, self.runs, everyone.runs), key, value))
        chance, key, value = min(found, default=(0.0, "", ""))
        return {key: value} if chance < log(_CHANCE / max(tests, 1)) else {}


def _log_chance(hits: int, inside: int, all_hits: int, runs: int) -> float:
    """Fisher's exact test, with the tail bounded above by the geometric series of its first two terms."""

    def ways(of: int, chosen: int) -> float:
        return lgamma(of + 1) - lgamma(chosen + 1) - lgamma(of - chosen + 1)

    exactly = ways(inside, hits) + ways(runs - inside, all_hits - hits) - ways(runs, all_hits)
    ratio = (inside - hits) * (all_hits - hits) / ((hits + 1) * (runs - inside - all_hits + hits + 1))
    return round(exactly - log(1 - ratio), 9) if ratio < 1 else 0.0
