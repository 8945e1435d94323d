"""Whether a figure follows from others by the arithmetic that people do in passing."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

from tracegrade.evaluators.detectors.prose import leaves

NUMBER = re.compile(r"\d{1,3}(?:[,. \u202f]\d{3}){1,5}(?!\d)(?:[.,]\d{1,20})?|\d{1,20}(?:[.,]\d{1,20})?")
_PLAIN_NUMBER = re.compile(r"(?<![\w.:-])-?(\d{1,12}(?:\.\d{1,20})?)(?![\d:_-])")
_SCALES = (100, 1e3, 1e6, 1e9, 1024, 1024**2, 1024**3, 60, 3600)
_UNITS = (7, 12, 24, 1.609344, 2.20462, 2.54, 3.28084, 3.6, 3.78541)
_MOST_OPERANDS = 400
"""With more numbers than this, some pair gives almost any figure."""


def readings(written: str) -> set[float]:
    """1,234 is a thousand and more in one country, and one and a bit in another."""
    text = written.replace(" ", "").replace("\u202f", "")
    values = set()
    for group, point in (",.", ".,"):
        whole, _, fraction = text.partition(point)
        if point not in fraction and group not in fraction and all(len(p) == 3 for p in whole.split(group)[1:]):
            values.add(float(f"{whole.replace(group, '')}.{fraction}"))
    return values


def numbers_in(text: str) -> set[float]:
    """Every way to read the digits of a text."""
    found = {float(plain) for plain in re.findall(r"\d{1,20}(?:\.\d{1,20})?", text)}
    if "," in text or "." in text:
        found.update(
            value for written in set(NUMBER.findall(text)) if not written.isdigit() for value in readings(written)
        )
    return found


def quantities_in(text: str) -> set[float]:
    """The numbers that stand alone, and so are no part of an id, a date or a time."""
    return {float(plain) for plain in _PLAIN_NUMBER.findall(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))}


def aggregates(result: Any) -> Iterator[float]:
    """The lengths of a result's lists, and the sums and means of its columns."""
    if not isinstance(result, list | dict):
        return
    waiting, rows = [result], list[list[float]]()
    while waiting:
        value = waiting.pop()
        items = list(value.values()) if isinstance(value, dict) else value
        yield len(items)
        nested = [item for item in items if isinstance(item, list | dict)]
        waiting += nested
        rows.append([item for item in items if type(item) in (int, float) and abs(item) < 1e15])
    columns = defaultdict(list)
    for key, value in leaves(result):
        if type(value) in (int, float) and abs(value) < 1e15:
            columns[key].append(value)
    for values in (*columns.values(), *rows):
        if len(values) > 1:
            yield from (sum(values), sum(values) / len(values))
    for prices, counts in combinations(list(columns.values())[:12], 2):
        if len(prices) == len(counts) > 1:
            yield sum(price * count for price, count in zip(prices, counts, strict=True))


class Arithmetic:
    def __init__(self, operands: Iterable[float]) -> None:
        self._operands = sorted({abs(operand) for operand in operands if operand})

    def rescales(self, figure: float, slack: float) -> bool:
        """Rounded, or in another unit."""
        if self._has(figure - slack, figure + slack):
            return True
        low, high = figure - slack, figure + slack
        if any(self._has(low * scale, high * scale) or self._has(low / scale, high / scale) for scale in _SCALES):
            return True
        return self._has((low - 32) / 1.8, (high - 32) / 1.8) or self._has(low * 1.8 + 32, high * 1.8 + 32)

    def converts(self, figure: float, slack: float) -> bool:
        low, high = figure - slack, figure + slack
        return any(self._has(low * unit, high * unit) or self._has(low / unit, high / unit) for unit in _UNITS)

    def gives(self, figure: float, slack: float, *, percent: bool = False) -> bool:
        """By one step: a sum, difference, product, quotient or percentage."""
        if len(self._operands) > _MOST_OPERANDS:
            return True
        low, high, has = figure - slack, figure + slack, self._has
        for a in self._operands:
            if has(low - a, high - a) or has(low + a, high + a):
                return True
            if percent:
                ratios = [(low / 100, high / 100), (1 + low / 100, 1 + high / 100), (1 - high / 100, 1 - low / 100)]
                if any(has(a * least, a * most) for least, most in ratios) or (a <= 100 and low <= 100 - a <= high):
                    return True
                continue
            factors = [a, 1 / a]
            if a < 100:
                rate = a if a < 1 else a / 100
                factors += [rate, 1 + rate, 1 - rate]
            if any(has(low / factor, high / factor) for factor in factors):
                return True
        return False

    def _has(self, low: float, high: float) -> bool:
        at = bisect_left(self._operands, low - 1e-9)
        return at < len(self._operands) and self._operands[at] <= high + 1e-9


def is_total(figure: float, slack: float, parts: Iterable[float]) -> bool:
    """Whether a few of the parts, added or taken away, come to the figure."""
    parts = list(parts)[:12]
    sums = {0.0}
    for part in parts:
        sums |= {round(total + part, 6) for total in sums}
    return any(abs(abs(total - less) - figure) <= slack for total in sums for less in (0, *parts[:6]))
