"""Whether the mean cost or latency of a run rose by more than a margin."""

from array import array
from collections.abc import Callable
from math import ceil, exp, fsum, sqrt

from tracegrade.acceptance.comparison.result import Rise
from tracegrade.acceptance.decision import Decision, Finding

_Z = 1.7
_FEWEST_SOURCES = 5
_LEAST_COVERAGE = 0.98
_LONGEST_REACH = 50.0


class Amounts:
    """One side's costs or latencies, with their sums by source."""

    def __init__(self) -> None:
        self.runs = 0
        self.known = array("d")
        self.by_source: dict[object, tuple[float, int]] = {}

    def add(self, source: object, amount: float | None) -> None:
        self.runs += 1
        if amount is not None:
            self.known.append(amount)
            total, count = self.by_source.get(source, (0.0, 0))
            self.by_source[source] = total + amount, count + 1

    @property
    def mean(self) -> float | None:
        return fsum(self.known) / len(self.known) if self.known else None

    @property
    def coverage(self) -> float:
        return len(self.known) / (self.runs or 1)

    def percentile(self, share: float) -> float | None:
        return sorted(self.known)[ceil(share * len(self.known)) - 1] if self.known else None


def rise_between(old: Amounts, new: Amounts, max_rise: float | None, *, decidable: bool) -> Rise:
    before, after = old.mean, new.mean
    change = interval = None
    enough = min(len(old.by_source), len(new.by_source)) >= _FEWEST_SOURCES
    if before is not None and after is not None and (before or not after):
        change = after / before - 1 if before else 0.0
        if enough:
            interval = _interval(old, new, after / before) if before and after else (change, change)
    decision: Decision | None = None if max_rise is None else "indeterminate"
    if max_rise is not None and decidable and enough and old.coverage >= _LEAST_COVERAGE:
        # No interval means that the baseline was free. Runs without an amount count as 0 here, the least it could be.
        if interval is None or (1 + interval[0]) * new.coverage > 1 + max_rise + 1e-9:
            decision = "reject"
        elif interval[1] <= max_rise + 1e-9 and new.coverage >= _LEAST_COVERAGE:
            decision = "accept"
    return Rise(before, after, change, interval, (old.coverage, new.coverage), max_rise, decision)


def _interval(old: Amounts, new: Amounts, ratio: float) -> tuple[float, float]:
    """For the logarithm of the ratio, by each source's influence on it. A source on both sides is a pair.

    Costs and times have long tails, so each end is widened for few sources and for skewness (Johnson, 1978).
    """
    of_old, of_new = _influences(old), _influences(new)
    spreads = [len(its) * fsum(each * each for each in its.values()) for its in (of_old, of_new)]
    pooled = (spreads[0] * len(of_old) + spreads[1] * len(of_new)) / (len(of_old) + len(of_new))
    influences: dict[object, float] = {}
    for sign, its, spread in zip((-1, 1), (of_old, of_new), spreads, strict=True):
        # A small side may have missed the tail, so it is taken to vary at least as both together do.
        scale = sign * sqrt(max(1, pooled / spread if spread > 1e-12 else 1) * len(its) / (len(its) - 1))
        for source, influence in its.items():
            influences[source] = influences.get(source, 0.0) + scale * influence
    second, third = (fsum(each**power for each in influences.values()) for power in (2, 3))
    if second < 1e-24:
        return ratio - 1, ratio - 1
    freedom = min(len(old.by_source), len(new.by_source)) - 1
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    lean = third / second**1.5 * (2 * _Z**2 + 1) / 6
    below, above = (min(_LONGEST_REACH, (t + max(0.0, side * lean)) * sqrt(second)) for side in (-1, 1))
    return ratio * exp(-below) - 1, ratio * exp(above) - 1


def _influences(side: Amounts) -> dict[object, float]:
    total = fsum(side.known)
    return {source: amount / total - count / len(side.known) for source, (amount, count) in side.by_source.items()}


def rise_finding(name: str, rise: Rise, show: Callable[[float | None], str]) -> Finding:
    """For a rise that was judged and not accepted."""
    shown = f"The mean {name} of a run went from {show(rise.baseline)} to {show(rise.candidate)}"
    if rise.interval:
        shown += ", a change of {:+,.1%} to {:+,.1%}".format(*rise.interval)
    beyond = f"a rise of more than {(rise.max_rise or 0) * 100:g}%"
    if rise.decision == "reject":
        return Finding("quality", f"{name}_rose", name, f"{shown}: that is {beyond}.")
    if min(rise.coverage) < _LEAST_COVERAGE:
        known = "{:.1%} of the baseline's runs and {:.1%} of the candidate's".format(*rise.coverage)
        message = f"The {name} is known for {known}, and judging it takes {_LEAST_COVERAGE:.0%} of each."
        return Finding("evidence", "not_measured", name, message)
    message = f"{shown}: {beyond} is neither shown nor ruled out. More cases on each side may settle it."
    return Finding("evidence", "inconclusive", name, message)
