"""Reading numbers, and whether one follows from others by the arithmetic that people do in passing."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, combinations_with_replacement
from typing import Any

from tracegrade.model.patterns import pattern

NUMBER = pattern(r"\d{1,3}(?:[,. ]\d{3}){1,5}(?!\d)(?:[.,]\d{1,20})?|\d{1,20}(?:[.,]\d{1,20})?")
_QUANTITY = pattern(r"\d(?<![\w.:]\d)(?<!\w-\d)\d{0,11}(?:,\d{3}){0,4}(?:[.,]\d{1,20})?(?![\d:_-])", re.ASCII)
_SCALES = (100, 1e3, 1e6, 1e9)
_NOISE = 1e-9

FEW_OPERANDS = 30
"""Up to here two steps are tried. Beyond it, two steps give almost any figure, and so tell nothing."""
MOST_OPERANDS = 150
"""Beyond this, so does one step."""


def readings(written: str) -> set[float]:
    """1,234 is a thousand and more in one country, and one and a bit in another."""
    text = written.replace(" ", "")
    if text.isdigit():
        return {float(text)}
    values = set()
    for group, point in (",.", ".,"):
        whole, _, fraction = text.partition(point)
        if point not in fraction and group not in fraction and all(len(p) == 3 for p in whole.split(group)[1:]):
            values.add(float(f"{whole.replace(group, '')}.{fraction}"))
    return values


def quantities_in(text: str) -> set[float]:
    """The numbers that stand alone, and so are no part of an id, a date or a time."""
    found: set[float] = set()
    for written in set(_QUANTITY.findall(text)):
        if "," in written:
            found |= readings(written)
        else:
            found.add(float(written))
    return found


def quantities_of(result: Any) -> set[float]:
    """A result's numbers, with the lengths of its lists and the sums and means of its rows and columns."""
    found: set[float] = set()
    columns: dict[Any, list[float]] = defaultdict(list)
    texts, waiting = [], [(None, [result])]
    while waiting and len(found) <= MOST_OPERANDS:
        key, value = waiting.pop()
        row = []
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            if isinstance(item, str):
                texts.append(item)
            elif isinstance(item, (list, dict)):
                waiting.append((name, item))  # type: ignore[arg-type]
                found.add(len(item) if isinstance(item, list) else 0)
            elif type(item) in (int, float) and abs(item) < 1e15:
                row.append(item)
                if "cent" in str(name).lower():
                    found.add(item / 100)
                columns[name].append(item)
        found.update(row, _totals(row) if len(row) == len(value) else ())
    for column in columns.values():
        found.update(_totals(column))
    for prices, counts in combinations(list(columns.values())[:12], 2):
        if len(prices) == len(counts) > 1:
            found.add(sum(price * count for price, count in zip(prices, counts, strict=True)))
    return found | quantities_in("\n".join(texts))


def _totals(values: list[float]) -> tuple[float, ...]:
    return (sum(values), sum(values) / len(values)) if len(values) > 1 else ()


class Arithmetic:
    """Each method asks whether some result lies between `low` and `high`, the values that round to a figure."""

    def __init__(self, operands: Iterable[float]) -> None:
        self.operands = sorted({abs(operand) for operand in operands if operand})

    def has(self, low: float, high: float) -> bool:
        at = bisect_left(self.operands, low - _NOISE)
        return at < len(self.operands) and self.operands[at] <= high + _NOISE

    def rescales(self, low: float, high: float) -> bool:
        """Rounded, or from cents, thousands and the like."""
        return self.has(low, high) or self.converts(_SCALES, low, high)

    def converts_degrees(self, low: float, high: float) -> bool:
        return self.has((low - 32) / 1.8, (high - 32) / 1.8) or self.has(low * 1.8 + 32, high * 1.8 + 32)

    def gives_percent(self, low: float, high: float) -> bool:
        low, high = low / 100, high / 100
        ratios = ((low, high), (1 + low, 1 + high), (1 - high, 1 - low))
        shares = any(self.has(base * least, base * most) for base in self.operands for least, most in ratios)
        return shares or self.has(1 - high, 1 - low) or self.adds_up(100 * low, 100 * high, [100])

    def adds_up(self, low: float, high: float, terms: Iterable[float] = ()) -> bool:
        """As the sum or difference of two."""
        has = self.has
        return any(
            has(low - a, high - a) or has(low + a, high + a) or has(a - high, a - low) for a in (*self.operands, *terms)
        )

    def multiplies(self, low: float, high: float, *, with_rates: bool) -> bool:
        """As a product, a quotient, or a price with a rate added or taken off."""
        return any(self.has(low / factor, high / factor) for factor in self._factors(self.operands, with_rates))

    def gives_in_two_steps(self, low: float, high: float, counts: Iterable[float]) -> bool:
        """Three terms, as in two items less a voucher; or two and a factor, as in three nights and a fee."""
        pairs = combinations_with_replacement(self.operands, 2)
        for both in map(sum, pairs):
            if (
                self.has(low - both, high - both)
                or self.has(both - high, both - low)
                or self.has(low + both, high + both)
            ):
                return True
        for factor in self._factors(counts, with_rates=True):
            products = [factor * operand for operand in self.operands]
            if any(self.has(low - p, high - p) or self.has(p - high, p - low) for p in products):
                return True
            if self.adds_up(low / factor, high / factor):
                return True
        return False

    def converts(self, factors: Iterable[float], low: float, high: float) -> bool:
        """From a unit that is larger or smaller by one of the factors."""
        return any(self.has(low * factor, high * factor) or self.has(low / factor, high / factor) for factor in factors)

    @staticmethod
    def _factors(numbers: Iterable[float], with_rates: bool) -> Iterator[float]:
        for number in numbers:
            yield from (number, 1 / number)
            if with_rates and number < 100 and number != 1:
                rate = number if number < 1 else number / 100
                yield from (rate, 1 + rate, 1 - rate)


def is_total(low: float, high: float, parts: list[float]) -> bool:
    """Whether some of the parts, less one of them at most, come to the figure."""
    sums = {0.0}
    for part in parts[-9:]:
        sums |= {total + part for total in sums}
    totals = Arithmetic(sums)
    return any(totals.has(low + less, high + less) for less in (0, *parts[-9:]))
