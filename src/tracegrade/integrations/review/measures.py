"""How well a judge's verdicts agree with labels. A pass is the positive class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from tracegrade.model.errors import import_extra

_DRAWS = 10_000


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

    def __str__(self) -> str:
        counts = f"{self.labels} labels from {self.sources} sources, "
        counts += f"{self.false_passes} wrongly passed, {self.false_fails} wrongly failed"
        return "\n  ".join([counts, *(f"{name:<10} {getattr(self, name) or 'undefined'}" for name in self._fields[4:])])


def measure(items: Sequence[Labelled], seed: int) -> Agreement:
    numpy = import_extra("numpy", "review")
    by_source: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for item in items:
        by_source[item.source][2 * item.label + item.passed] += 1
    cells = numpy.sum(list(by_source.values()), axis=0)
    with numpy.errstate(invalid="ignore"):
        values = _measures(*cells)
    lows, highs = numpy.quantile(_measures(*_resampled(list(by_source.values()), seed).T), [0.025, 0.975], axis=1)
    estimates = [
        None if numpy.isnan(value) else Estimate(float(value), float(min(low, value)), float(max(high, value)))
        for value, low, high in zip(values, lows, highs, strict=True)
    ]
    return Agreement(len(items), len(by_source), int(cells[1]), int(cells[2]), *estimates)


def _measures(true_fails: Any, false_passes: Any, false_fails: Any, true_passes: Any) -> list[Any]:
    """Agreement, precision, recall and kappa, for every draw at once. scikit-learn's take one draw per call."""
    passed, failed = true_passes + false_passes, true_fails + false_fails
    good, bad = true_passes + false_fails, true_fails + false_passes
    kappa = 2 * (true_passes * true_fails - false_passes * false_fails) / (passed * bad + good * failed)
    return [(true_passes + true_fails) / (passed + failed), true_passes / passed, true_passes / good, kappa]


def _resampled(tables: list[list[int]], seed: int) -> Any:
    """A Bayesian bootstrap over sources, since labels from one conversation are not independent.

    Each cell also gets half a source (Jeffreys' prior), or ten agreements in a row would leave no doubt at all.
    """
    size = sum(map(sum, tables)) / len(tables)
    weights: dict[tuple[float, ...], float] = dict(Counter(map(tuple, tables)))
    for cell in range(4):
        prior = tuple(size * (other == cell) for other in range(4))
        weights[prior] = weights.get(prior, 0) + 0.5
    draws = import_extra("scipy.stats", "review").dirichlet.rvs(list(weights.values()), _DRAWS, random_state=seed)
    return draws @ list(weights)
