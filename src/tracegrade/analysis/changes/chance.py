"""How often chance alone would put conversations on two sides as unevenly as they lie."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import erfc, exp, log, sqrt

_PLAINLY_CHANCE = 2.0
_GRAIN = 50
_LONGEST_TILT = 30.0


def surprise(excess: float, residuals: Sequence[float], chances: Sequence[float]) -> tuple[float, float]:
    """A z score, and the two-sided probability of as large an `excess` on the later side.

    Each conversation has a residual, and falls on that side with its own chance. The normal curve is far too thin
    in the tail when events are rare, costs are skewed or one side is small, so the tail is found by tilting the sum's
    own distribution (a saddlepoint approximation), with a correction for its steps.
    """
    alike = Counter(zip(residuals, chances, strict=True)).items()  # of a yes or no there are few kinds
    variance = sum(count * chance * (1 - chance) * each * each for (each, chance), count in alike)
    if variance <= 0:
        return 0.0, 1.0
    z = abs(excess) / sqrt(variance)
    if z < _PLAINLY_CHANCE:
        return z, erfc(z / sqrt(2))
    typical = sqrt(sum(count * each * each for (each, _), count in alike) / len(residuals))
    grain = typical / _GRAIN * (1 if excess > 0 else -1)
    kinds: defaultdict[tuple[int, float], int] = defaultdict(int)
    for (each, chance), count in alike:
        kinds[round(each / grain), chance] += count
    terms = [(size / _GRAIN, chance, count) for (size, chance), count in kinds.items() if size]
    squares = sum(count * size**2 for size, _, count in terms)
    step = sum(count * abs(size) ** 3 for size, _, count in terms) / squares
    step = max(step, 2 * sum(count * abs(size) for size, _, count in terms) / len(residuals))
    spread = sqrt(sum(count * chance * (1 - chance) * size**2 for size, chance, count in terms))
    return z, erfc(sqrt(_rate(max(0.0, z * spread - step / 2), terms)))


def _rate(excess: float, terms: list[tuple[float, float, int]]) -> float:
    """The Legendre transform of the sum's cumulant generating function, at `excess`."""

    def tilted(tilt: float) -> tuple[float, float]:
        cumulant = mean = 0.0
        for size, chance, count in terms:
            top = max(0.0, tilt * size)
            there = chance * exp(tilt * size - top)
            total = there + (1 - chance) * exp(-top)
            cumulant += count * (top + log(total) - tilt * size * chance)
            mean += count * size * (there / total - chance)
        return cumulant, mean

    low, high = 1e-4, _LONGEST_TILT
    for _ in range(10):
        middle = sqrt(low * high)
        low, high = (middle, high) if tilted(middle)[1] < excess else (low, middle)
    return max(0.0, low * excess - tilted(low)[0])


def discovery_threshold(probabilities: Sequence[float], first_rate: float, rate: float) -> float:
    """Benjamini and Hochberg's, in two stages. Where nothing changed, anything is at or below it with a chance of
    `first_rate`. Once something did, `rate` of the findings are expected to be false, among what is left to find."""
    ranked = sorted(probabilities)

    def discoveries(step: float) -> int:
        return max((rank for rank, p in enumerate(ranked, 1) if p <= rank * step), default=0)

    if not (found := discoveries(step := first_rate / max(1, len(ranked)))):
        return step
    step = rate / max(1, len(ranked) - found)
    return min(rate, step * discoveries(step))
