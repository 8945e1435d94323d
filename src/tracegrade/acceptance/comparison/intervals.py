"""Intervals for a change in pass rate, each end a one-sided 95% bound.

They invert score tests: Tango's (1998) for pairs, Farrington and Manning's (1990) for two samples. Plain score tests
err more than 5% of the time on small samples and near 100%, so these are corrected for skewness and continuity.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import acos, cos, hypot, pi, sqrt
from typing import NamedTuple, TypeAlias

_Z = 1.7
"""Not 1.645, with which exact enumeration finds error rates just over 5%."""
_SKEW = (_Z * _Z - 1) / 6

Moments: TypeAlias = Callable[[float], tuple[float, float]]
"""The variance and third central moment of the observed change, were the true change the one given."""


class RateChange(NamedTuple):
    change: float
    low: float
    high: float


class Sample(NamedTuple):
    """Values of 1, 0 and -1: passes and failures, or pairs that were fixed, unchanged and regressed."""

    size: float
    ones: float
    minus_ones: float = 0

    @property
    def mean(self) -> float:
        return (self.ones - self.minus_ones) / self.size

    def scaled(self, factor: float) -> "Sample":
        return Sample(self.size * factor, self.ones * factor, self.minus_ones * factor)


def effective_sample(sources: Counter[Sample], lowest: int) -> Sample:
    """The independent sample that is worth as much as these sources, whose values run from `lowest` to 1."""
    total = Sample(*(sum(source[at] * count for source, count in sources.items()) for at in range(3)))
    if not total.size:
        return total
    typical_size = sum(source.size**2 * count for source, count in sources.items()) / total.size
    between = sum((source.size * (source.mean - total.mean)) ** 2 * count for source, count in sources.items())
    within = total.ones + total.minus_ones - total.size * total.mean**2
    # A source that goes wrong as a whole may be too rare to have been seen, so one at each extreme is assumed.
    unseen = typical_size * ((1 - total.mean) ** 2 + (lowest - total.mean) ** 2)
    design_effect = (between + typical_size * unseen) / (within + unseen)
    return total.scaled(1 / max(1, min(design_effect, typical_size)))


def paired(pairs: Sample) -> RateChange:
    size, fixed, regressed = pairs

    def moments(change: float) -> tuple[float, float]:
        b = (2 * size - fixed + regressed) * change - fixed - regressed
        regressing = (sqrt(max(0, b * b + 8 * size * regressed * change * (1 - change))) - b) / (4 * size)
        flipping = 2 * regressing + change
        return (flipping - change**2) / size, change * (1 - 3 * flipping + 2 * change**2) / size**2

    # The fewer pairs are unchanged, the more nearly the change moves in steps of two.
    return _invert(pairs.mean, (1 + ((fixed + regressed) / size) ** 2) / (2 * size), moments)


def unpaired(baseline: Sample, candidate: Sample) -> RateChange:
    def moments(change: float) -> tuple[float, float]:
        new = _likeliest_rate(baseline, candidate, change)
        old = new - change
        of_new, of_old = new * (1 - new) / candidate.size, old * (1 - old) / baseline.size
        return of_new + of_old, of_new * (1 - 2 * new) / candidate.size - of_old * (1 - 2 * old) / baseline.size

    return _invert(candidate.mean - baseline.mean, 0.5 / min(baseline.size, candidate.size), moments)


def weighted(parts: Sequence[tuple[float, RateChange]]) -> RateChange:
    """The weighted mean of independent estimates, with their margins added in squares (Zou and Donner, 2008)."""
    total = sum(weight for weight, _ in parts)
    change = sum(weight * part.change for weight, part in parts) / total
    below = hypot(*(weight * (part.change - part.low) for weight, part in parts)) / total
    above = hypot(*(weight * (part.high - part.change) for weight, part in parts)) / total
    return RateChange(change, change - below, change + above)


def _likeliest_rate(baseline: Sample, candidate: Sample, change: float) -> float:
    """The candidate's most likely rate, given the change: the middle root of a cubic."""
    ratio = baseline.size / candidate.size
    b = -(1 + ratio + candidate.mean + ratio * baseline.mean + change * (ratio + 2)) / (1 + ratio)
    c = (change**2 + change * (2 * candidate.mean + ratio + 1) + candidate.mean + ratio * baseline.mean) / (1 + ratio)
    d = -candidate.mean * change * (1 + change) / (1 + ratio)
    u = sqrt(max(b * b / 9 - c / 3, 1e-30))
    v = b**3 / 27 - b * c / 6 + d / 2
    root = 2 * u * cos((pi + acos(max(-1, min(1, v / u**3)))) / 3) - b / 3
    return max(0, change, min(root, 1, 1 + change))


def _invert(observed: float, half_step: float, moments: Moments) -> RateChange:
    def bound(side: int) -> float:
        plausible, refuted = observed, float(side)
        for _ in range(40):
            change = (plausible + refuted) / 2
            variance, third = moments(change)
            reach = _Z * sqrt(variance) - side * _SKEW * third / variance if variance > 0 else 0
            if side * (change - observed) > half_step + reach:
                refuted = change
            else:
                plausible = change
        return refuted

    return RateChange(observed, bound(-1), bound(1))
