"""Which measures changed beyond chance, and to which slice each change is confined."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from math import sqrt
from typing import NamedTuple

from tracegrade.analysis.changes.chance import discovery_threshold
from tracegrade.analysis.changes.columns import Series
from tracegrade.analysis.changes.measures import Measure, share_differs
from tracegrade.analysis.changes.sides import AFTER, Cells, Contrast, Contrasts, Sides, describes_traffic

_FALSE_ALARM_RATE = 0.03
_FALSE_MIX_RATE = 0.01
_FALSE_TROUBLE_RATE = 0.01
"""Together they bound how often anything is said of two samples that differ by chance alone."""

_FALSE_DISCOVERY_RATE = 0.05
_SPENT_ON_SLICES = 0.3
_LIKELY_PLACE = 0.002
_WORSE_THAN_THE_REST = 0.02
_WEIGHT_FOR_EVERY_LOOK = 45
_ALSO_ELSEWHERE = 0.01
_APART = 3.1
"""Standard errors between a slice's change and that of the rest."""

_MOST_SLICES = 3
_MOST_MIX_KEYS = 3


class Shift(NamedTuple):
    """A measure's change in one slice."""

    contrasts: Contrasts
    where: dict[str, str]
    cells: Cells
    contrast: Contrast
    elsewhere: Cells = frozenset()
    """The runs outside the slice, when they changed too, by far less."""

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
                runs = Series(sorted(run for cell in cells for run in sides.runs_of[cell]))
                contrasts = Contrasts(sides, Measure("traffic_mix", key, runs, everyone, share_differs(0.05)), strata)
                if contrast := contrasts.within(sides.everywhere):
                    shifts.append((Shift(contrasts, {}, sides.everywhere, contrast), value))
                contrasts.forget()
        real = [shift for shift, _ in shifts if shift.contrast.p * tests * looks <= _FALSE_MIX_RATE]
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
    `looks` is the number of ways of choosing the sides among which these were the most striking. It raises
    the bar for the first finding, after which the sides are known to differ.

    So many tests would hide a tool that broke in one region. But such a slice is worse than the rest even with both
    sides taken together, which says nothing about the sides. The few that are share an error rate of their own.
    """

    def __init__(self, sides: Sides, measures: Sequence[Measure], alike_in: list[str], looks: float) -> None:
        self._sides = sides
        self._alike_in = {measure: (*alike_in, *sides.weighty_keys(measure)) for measure in measures}
        self._strata = cache(sides.strata)
        self._keys = list(sides.keys)
        self._trouble_spots: list[Shift] = []
        tested = [*filter(None, map(self._test, measures))]
        broken = {id(shift) for shift in self._trouble_spots if self._broke(shift, looks)}
        self._tested = [[(0.0 if id(shift) in broken else p, shift) for p, shift in shifts] for shifts in tested]
        least = [min(p for p, _ in shifts) for shifts in self._tested]
        self._threshold = discovery_threshold(least, _FALSE_ALARM_RATE / looks, _FALSE_DISCOVERY_RATE)
        self._tested = [shifts for p, shifts in zip(least, self._tested, strict=True) if p <= self._threshold]
        if any(shifts[0][1].measure.what == "model" for shifts in self._tested) and "model" in self._keys:
            self._keys.remove("model")  # each model now serves other runs than it did

    def _test(self, measure: Measure) -> list[tuple[float, Shift]]:
        """Its shift everywhere, then in each slice, with adjusted probabilities. Empty if it cannot have changed."""
        sides = self._sides
        contrasts = Contrasts(sides, measure, self._strata(self._alike_in[measure]))
        if not any(measure.amounts.amounts) or not (overall := contrasts.within(sides.everywhere)):
            return []
        in_slices = [
            Shift(contrasts, {key: value}, cells, contrast)
            for key in sides.keys
            if key != measure.what
            for value, cells in sides.slices[key].items()
            if (contrast := contrasts.within(cells)) and contrast.weight < overall.weight
        ]
        for shift in in_slices if measure.is_trouble else ():
            if contrasts.above_the_rest(shift.cells, sides.everywhere) <= _WORSE_THAN_THE_REST:
                self._trouble_spots.append(shift)
        contrasts.forget()
        tries = measure.rivals
        everywhere = Shift(contrasts, {}, sides.everywhere, overall)
        found = [(overall.p * tries / (1 - _SPENT_ON_SLICES * bool(in_slices)), everywhere)]
        # Each key has an equal part, so that thirty users do not drown three regions.
        values = Counter(tuple(shift.where) for shift in in_slices)
        tries_by_key = {key: tries * len(values) * count / _SPENT_ON_SLICES for key, count in values.items()}
        return found + [(shift.contrast.p * tries_by_key[tuple(shift.where)], shift) for shift in in_slices]

    def _broke(self, spot: Shift, looks: float) -> bool:
        """A slice with few calls has few moments to choose among. Only a rise counts, which is one tail."""
        looks = max(1, looks * min(1, spot.contrast.weight / _WEIGHT_FOR_EVERY_LOOK))
        tries = looks * len(self._trouble_spots)
        return spot.contrast.change > 0 and spot.contrast.p / 2 * tries <= _FALSE_TROUBLE_RATE

    def shifts(self) -> Iterator[Shift]:
        for tested in self._tested:
            for sign in (1, -1):
                located = self._located([(p, shift) for p, shift in tested if sign * shift.contrast.change > 0])
                yield from filter(self._outlasts_the_mix, located)
            tested[0][1].contrasts.forget()

    def _outlasts_the_mix(self, shift: Shift) -> bool:
        """Not when most of it comes from a shift in some key's mix that is itself within chance."""
        whole, alike_in = shift.contrast, self._alike_in[shift.measure]
        keys = filter(describes_traffic, self._sides.keys)
        finer = (shift.contrasts.within(shift.cells, finer=self._strata((*alike_in, key))) for key in keys)
        return not any(it and it.weight > 0.8 * whole.weight and it.change / whole.change < 0.4 for it in finer)

    def is_real(self, contrast: Contrast) -> bool:
        return contrast.p <= self._threshold

    def _located(self, tested: list[tuple[float, Shift]]) -> list[Shift]:
        """A few slices of one key outside which little changed, or else everywhere."""
        real = [shift for p, shift in tested if p <= self._threshold]
        if not real:
            return []
        everywhere = [shift for shift in real if not shift.where]
        # That it changed is settled, so a slice needs less to be where it did.
        likely = [shift for p, shift in tested if p <= self._threshold or shift.contrast.p <= _LIKELY_PLACE]
        by_key = [found for key in self._keys if (found := [shift for shift in likely if key in shift.where])]
        by_key.sort(key=lambda found: -round(_joined(found).z, 6))
        for found in by_key:
            if len(found) <= _MOST_SLICES and (rest := _rest(found, self._sides.everywhere, leak=1 / 3)):
                if everywhere and len(found) > 1 and _joined(found).weight > 1.5 * rest.weight:
                    break  # several slices that hold most of the runs are no place
                also = rest.p <= _ALSO_ELSEWHERE and rest.change * found[0].contrast.change > 0
                outside = self._sides.everywhere - _cells(found) if also else frozenset()
                return [self._narrowed(shift._replace(elsewhere=outside)) for shift in found]
        overall = tested[0][1]
        if by_key and not overall.where and _is_widespread(by_key[0], overall):
            return [overall]
        strongest = sorted(real, key=lambda shift: -round(shift.contrast.z, 6))
        strongest = [shift for shift in strongest if shift.where.keys() <= set(self._keys)]
        strongest = [shift for shift in strongest if shift.where.keys() == strongest[0].where.keys()]
        return everywhere or [shift for shift in strongest[:_MOST_SLICES] if not self._is_followed(shift)]

    def _is_followed(self, shift: Shift) -> bool:
        """Whether the rest changed much as it did. Then the change is of the whole, and too small to matter there."""
        rest = shift.contrasts.within(self._sides.everywhere - shift.cells, always_test=True)
        return rest is not None and rest.p <= _FALSE_DISCOVERY_RATE and rest.change / shift.contrast.change > 0.4

    def _narrowed(self, shift: Shift) -> Shift:
        """By a second key, when that leaves no doubt."""
        best = shift
        for key in self._keys:
            for value, cells in () if key in (*shift.where, shift.measure.what) else self._sides.slices[key].items():
                contrast = shift.contrasts.within(both := cells & shift.cells)
                if (
                    contrast
                    and not shift.elsewhere
                    and contrast.z > best.contrast.z + 1e-6
                    and contrast.change * shift.contrast.change > 0
                ):
                    narrower = Shift(shift.contrasts, {} if cells == both else dict(shift.where), both, contrast)
                    narrower.where[key] = value
                    if _rest([narrower], shift.cells, leak=1 / 8):
                        best = narrower
        return best


def _cells(shifts: list[Shift]) -> Cells:
    return frozenset().union(*(shift.cells for shift in shifts))


def _joined(shifts: list[Shift]) -> Contrast:
    joined = shifts[0].contrasts.within(_cells(shifts), always_test=True) if len(shifts) > 1 else None
    return joined or shifts[0].contrast


def _is_widespread(shifts: list[Shift], overall: Shift) -> bool:
    """Several slices that hold most of the runs are no place, though the others dilute their change."""
    return len(shifts) > 1 and _joined(shifts).weight > 0.6 * overall.contrast.weight


def _rest(shifts: list[Shift], scope: Cells, *, leak: float) -> Contrast | None:
    """The rest of the scope, if it changed by at most `leak` as much as the slices, and that beyond chance."""
    contrasts, inside = shifts[0].contrasts, _joined(shifts)
    rest = contrasts.within(scope - _cells(shifts))
    if rest is None or not inside.change:
        return None
    followed = rest.change / inside.change
    if contrasts.measure.unit in ("usd", "number") and min(inside.before, rest.before) > 0:
        followed *= inside.before / rest.before  # dear and cheap slices change in proportion
    if followed > leak:
        return None
    if contrasts.measure.unit == "share" and max(inside.before, rest.before) < inside.change / 4:
        # Where it was rare everywhere, only the later runs tell where it is, however many the earlier ones are.
        later = frozenset(cell for cell in scope if contrasts.sides.side_of[cell] == AFTER)
        if contrasts.above_the_rest(_cells(shifts) & later, later) > _LIKELY_PLACE:
            return None
    z = inside.z
    if contrasts.measure.unit == "share" and (whole := contrasts.within(scope, always_test=True)) and whole.z:
        # Had the change been everywhere, the slices' share would vary as that of the whole does.
        z = max(z, whole.z * abs(inside.change / whole.change) * sqrt(inside.weight / whole.weight))
    apart = z * (1 - followed) / sqrt(1 + inside.weight / rest.weight)
    return rest if apart >= _APART * (1.5 if followed > 0.2 else 1) else None
