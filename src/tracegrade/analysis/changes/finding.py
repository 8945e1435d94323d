"""Which measures changed beyond chance, and to which slice each change is confined."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from tracegrade.analysis.changes.chance import discovery_threshold
from tracegrade.analysis.changes.measures import Measure, share_differs
from tracegrade.analysis.changes.sides import Cells, Contrast, Contrasts, Sides, describes_traffic
from tracegrade.analysis.changes.traffic import Column

FALSE_DISCOVERY_RATE = 0.03
FALSE_MIX_RATE = 0.01
"""Together they bound how often anything is said of two samples that differ by chance alone."""

_SPENT_ON_SLICES = 0.4
_MOST_SLICES = 3
_MOST_MIX_KEYS = 3


class Shift(NamedTuple):
    """A measure's change in one slice."""

    contrasts: Contrasts
    where: dict[str, str]
    cells: Cells
    contrast: Contrast

    @property
    def measure(self) -> Measure:
        return self.contrasts.measure


def mix_shifts(sides: Sides, looks: float) -> list[tuple[Shift, str]]:
    """For each key whose mix shifted, the value that gained most. A key that only follows another is left out."""
    keys = [key for key in sides.keys if describes_traffic(key)]
    everyone = sides.traffic.column("runs")
    tests = sum(len(sides.slices[key]) for key in keys)
    found: list[tuple[Shift, str]] = []
    while keys and len(found) < _MOST_MIX_KEYS:
        strata = sides.strata([shift.measure.name or "" for shift, _ in found])
        shifts = []
        for key in keys:
            for value, cells in sides.slices[key].items():
                runs = Column(sorted(run for cell in cells for run in sides.runs_of[cell]))
                contrasts = Contrasts(sides, Measure("traffic_mix", key, runs, everyone, share_differs(0.05)), strata)
                if contrast := contrasts.within(sides.everywhere):
                    shifts.append((Shift(contrasts, {}, sides.everywhere, contrast), value))
        real = [shift for shift, _ in shifts if shift.contrast.p * tests * looks <= FALSE_MIX_RATE]
        if not real:
            break
        keys.remove(key := max(real, key=lambda shift: round(shift.contrast.z, 6)).measure.name or "")
        of_key = [pair for pair in shifts if pair[0].measure.name == key]
        gainer = max(of_key, key=lambda pair: pair[0].contrast.change)
        loser = min(of_key, key=lambda pair: pair[0].contrast.change)
        found.append(gainer if gainer[0].contrast.change >= -loser[0].contrast.change / 2 else loser)
    return found


class Search:
    """Every measure is tested everywhere and in each slice.

    A measure's tests share one error rate (Bonferroni), and false discoveries are controlled across the measures.
    `looks` is the number of ways of choosing the sides among which these were the most striking.
    """

    def __init__(self, sides: Sides, measures: Sequence[Measure], strata: list[int], looks: float) -> None:
        self._sides, self._strata, self._looks = sides, strata, looks
        self._keys = list(sides.keys)
        tested = [(measure, shifts) for measure in measures if (shifts := self._test(measure)) is not None]
        least = [min((p for p, _ in shifts), default=1.0) for _, shifts in tested]
        self.threshold = discovery_threshold(least, FALSE_DISCOVERY_RATE)
        self._real = [[shift for p, shift in shifts if p <= self.threshold] for _, shifts in tested]
        if any(shifts and shifts[0].measure.what == "model" for shifts in self._real) and "model" in self._keys:
            self._keys.remove("model")  # each model now serves other runs than it did

    def _test(self, measure: Measure) -> list[tuple[float, Shift]] | None:
        """The shifts that may be real, with their adjusted probabilities. None when it cannot have changed."""
        sides = self._sides
        contrasts = Contrasts(sides, measure, self._strata)
        if not any(measure.amounts.amounts) or not (overall := contrasts.within(sides.everywhere)):
            return None
        in_slices = [
            Shift(contrasts, {key: value}, cells, contrast)
            for key in sides.keys
            if key != measure.what
            for value, cells in sides.slices[key].items()
            if (contrast := contrasts.within(cells)) and contrast.weight < overall.weight
        ]
        tries = measure.rivals * self._looks
        everywhere = Shift(contrasts, {}, sides.everywhere, overall)
        found = [(overall.p * tries / (1 - _SPENT_ON_SLICES * bool(in_slices)), everywhere)]
        found += [(shift.contrast.p * tries * len(in_slices) / _SPENT_ON_SLICES, shift) for shift in in_slices]
        contrasts.forget()
        return [(p, shift) for p, shift in found if p <= FALSE_DISCOVERY_RATE]

    def shifts(self) -> Iterator[Shift]:
        for shifts in self._real:
            for rising in (True, False):
                yield from self._located([shift for shift in shifts if (shift.contrast.change > 0) == rising])
            if shifts:
                shifts[0].contrasts.forget()

    def is_real(self, contrast: Contrast | None) -> bool:
        return contrast is not None and contrast.p * self._looks <= self.threshold

    def _located(self, shifts: list[Shift]) -> list[Shift]:
        """A few slices of one key outside which little changed, or else everywhere."""
        by_key = [found for key in self._keys if (found := [shift for shift in shifts if key in shift.where])]
        by_key.sort(key=lambda found: -round(_joined(found).z, 6))
        everywhere = [shift for shift in shifts if not shift.where]
        for found in by_key:
            if len(found) <= _MOST_SLICES and _is_confined(found, self._sides.everywhere, z=2.8, leak=1 / 3):
                return [self._narrowed(shift) for shift in found]
        return everywhere or (sorted(by_key[0], key=lambda shift: -shift.contrast.z)[:_MOST_SLICES] if by_key else [])

    def _narrowed(self, shift: Shift) -> Shift:
        """By a second key, when that leaves no doubt."""
        best = shift
        for key in self._keys:
            for value, cells in () if key in (*shift.where, shift.measure.what) else self._sides.slices[key].items():
                contrast = shift.contrasts.within(both := cells & shift.cells)
                if contrast and contrast.z > best.contrast.z + 1e-6 and contrast.change * shift.contrast.change > 0:
                    narrower = Shift(shift.contrasts, {} if cells == both else dict(shift.where), both, contrast)
                    narrower.where[key] = value
                    if _is_confined([narrower], shift.cells, z=3.2, leak=1 / 5):
                        best = narrower
        return best


def _cells(shifts: list[Shift]) -> Cells:
    return frozenset().union(*(shift.cells for shift in shifts))


def _joined(shifts: list[Shift]) -> Contrast:
    joined = shifts[0].contrasts.within(_cells(shifts), always_test=True) if len(shifts) > 1 else None
    return joined or shifts[0].contrast


def _is_confined(shifts: list[Shift], scope: Cells, *, z: float, leak: float) -> bool:
    """Whether the rest of the scope changed by at most `leak` as much, and is `z` standard errors from the slices."""
    inside, rest = _joined(shifts), shifts[0].contrasts.within(scope - _cells(shifts))
    if rest is None or not inside.change:
        return False
    followed = rest.change / inside.change
    if shifts[0].measure.unit in ("usd", "number") and min(inside.before, rest.before) > 0:
        followed *= inside.before / rest.before  # dear and cheap slices change in proportion
    if followed > 0 and rest.p < 0.001:
        return False
    return followed <= leak and inside.z * (1 - followed) >= z * sqrt(1 + inside.weight / rest.weight)
