"""Intervals, and sums that do not depend on the order of their terms."""

from math import ldexp, sqrt

from msgspec import Struct

_Z_95 = 1.959963984540054
_FRACTION_BITS = 100


def wilson_interval(passed: int, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """The Wilson score interval of a pass rate. With nothing measured it is the whole range."""
    if total == 0:
        return (0.0, 1.0)
    z = _Z_95
    if confidence != 0.95:
        from statistics import NormalDist

        z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (passed + z * z / 2) / (total + z * z)
    margin = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return (0.0 if passed == 0 else centre - margin, 1.0 if passed == total else centre + margin)


def to_fixed(value: float) -> int:
    """Fixed point: these add up exactly, so workers can merge their sums in any order."""
    return int(ldexp(value, _FRACTION_BITS))


def from_fixed(total: int, count: int = 1) -> float:
    return total / (count << _FRACTION_BITS)


class PassCounts(Struct):
    """The pass rate is None when nothing was measured."""

    cases: int = 0
    passed: int = 0
    failed: int = 0

    @property
    def measured(self) -> int:
        return self.passed + self.failed

    @property
    def coverage(self) -> float:
        return self.measured / self.cases

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.measured if self.measured else None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.passed, self.measured)
