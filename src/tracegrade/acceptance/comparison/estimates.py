"""From the cases of one check to its change in pass rate, and to how many cases would settle it."""

from math import ceil

from tracegrade.acceptance.comparison import intervals
from tracegrade.acceptance.comparison.intervals import RateChange, effective_sample
from tracegrade.acceptance.comparison.pairing import Pairing
from tracegrade.acceptance.comparison.result import Design
from tracegrade.acceptance.decision import Decision

_MOST_CASES = 10**8


def verdict(estimate: RateChange, max_drop: float) -> Decision:
    if estimate.low >= -max_drop:
        return "accept"
    return "reject" if estimate.high < -max_drop else "indeterminate"


class Evidence:
    """What two reports show of one check: its pairs, and two samples of the cases that have no partner."""

    def __init__(self, pairing: Pairing, check: str) -> None:
        pairs, new = pairing.pairs.sources(check), pairing.candidate.unpaired.sources(check)
        old = pairing.baseline.unpaired.sources(check) or pairing.paired_baseline.sources(check)
        self.regressed = int(sum(source.minus_ones * count for source, count in pairs.items()))
        self.fixed = int(sum(source.ones * count for source, count in pairs.items()))
        self._paired_cases = sum(source.size * count for source, count in pairs.items())
        self._unpaired_cases = sum(source.size * count for source, count in new.items()) if old else 0
        self._pairs = effective_sample(pairs, lowest=-1)
        self._old, self._new = effective_sample(old, lowest=0), effective_sample(new, lowest=0)

    @property
    def cases(self) -> float:
        return self._paired_cases + self._unpaired_cases

    @property
    def design(self) -> Design:
        if not self._paired_cases:
            return "unpaired"
        return "mixed" if self._unpaired_cases else "paired"

    def estimate(self, growth: float = 1) -> RateChange:
        """With `growth`, what that many times the cases would show at the same rates."""
        parts = []
        if self._paired_cases:
            parts.append((self._paired_cases, intervals.paired(self._pairs.scaled(growth))))
        if self._unpaired_cases:
            parts.append((self._unpaired_cases, intervals.unpaired(self._old.scaled(growth), self._new.scaled(growth))))
        return intervals.weighted(parts)

    def more_cases(self, max_drop: float) -> int | None:
        """To two digits. None when the change is so near the margin that no real number would do."""

        def settles(growth: float) -> bool:
            return verdict(self.estimate(growth), max_drop) != "indeterminate"

        too_little, enough = 1.0, _MOST_CASES / self.cases
        if not settles(enough):
            return None
        while enough > too_little * 1.001:
            middle = (too_little * enough) ** 0.5
            too_little, enough = (too_little, middle) if settles(middle) else (middle, enough)
        more = max(1, ceil((enough - 1) * self.cases))
        return -(-more // (unit := int(10 ** max(0, len(str(more)) - 2)))) * unit
