"""How well a judge's verdicts agree with labels. A pass is the positive class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import mul
from random import Random
from typing import NamedTuple

_DRAWS = 4_000


class Labelled(NamedTuple):
    source: str
    label: bool
    passed: bool
    score: float


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


class Agreement(NamedTuple):
    """A measure is None when the labels leave it undefined, such as recall when nobody labelled a pass."""

    labels: int
    sources: int
    false_passes: int
    false_fails: int
    agreement: Estimate | None
    precision: Estimate | None
    recall: Estimate | None
    kappa: Estimate | None
    true_passes: int = 0

    @property
    def true_fails(self) -> int:
        return self.labels - self.true_passes - self.false_passes - self.false_fails

    def __str__(self) -> str:
        counts = f"{self.labels} labels from {self.sources} sources, "
        counts += f"{self.false_passes} wrongly passed, {self.false_fails} wrongly failed"
        return "\n  ".join(
            [counts, *(f"{name:<10} {getattr(self, name) or 'undefined'}" for name in self._fields[4:8])]
        )


def measure(items: Sequence[Labelled], seed: int) -> Agreement:
    by_source: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for item in items:
        by_source[item.source][2 * item.label + item.passed] += 1
    cells = [sum(column) for column in zip(*by_source.values(), strict=True)]
    drawn = zip(*(_measures(*table) for table in _resampled(list(by_source.values()), seed)), strict=True)
    estimates = [_estimate(value, draws) for value, draws in zip(_measures(*cells), drawn, strict=True)]
    agreement, precision, recall, kappa = estimates
    return Agreement(len(items), len(by_source), cells[1], cells[2], agreement, precision, recall, kappa, cells[3])


def _estimate(value: float | None, draws: Sequence[float | None]) -> Estimate | None:
    ranked = sorted(draw for draw in draws if draw is not None)
    tail = len(ranked) // 40
    return None if value is None else Estimate(value, min(value, ranked[tail]), max(value, ranked[-1 - tail]))


def _measures(true_fails: float, false_passes: float, false_fails: float, true_passes: float) -> list[float | None]:
    """Agreement, precision, recall and kappa."""
    passed, failed = true_passes + false_passes, true_fails + false_fails
    good, bad = true_passes + false_fails, true_fails + false_passes
    kappa = 2 * (true_passes * true_fails - false_passes * false_fails), passed * bad + good * failed
    shares = (true_passes + true_fails, passed + failed), (true_passes, passed), (true_passes, good), kappa
    return [part / whole if whole else None for part, whole in shares]


def _resampled(tables: list[list[int]], seed: int) -> Iterator[list[float]]:
    """A Bayesian bootstrap over sources, since labels from one conversation are not independent.

    Each cell also gets half a source (Jeffreys' prior), or ten agreements in a row would leave no doubt at all.
    """
    size = sum(map(sum, tables)) / len(tables)
    weights: dict[tuple[float, ...], float] = dict(Counter(map(tuple, tables)))
    for cell in range(4):
        prior = tuple(size * (other == cell) for other in range(4))
        weights[prior] = weights.get(prior, 0) + 0.5
    gamma, columns = Random(seed).gammavariate, list(zip(*weights, strict=True))
    for _ in range(_DRAWS):
        shares = [gamma(weight, 1) for weight in weights.values()]
        yield [sum(map(mul, shares, column)) for column in columns]
