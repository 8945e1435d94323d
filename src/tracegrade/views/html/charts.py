"""Column charts as plain data, which `parts.html` draws."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from math import floor, log10
from typing import Any, NamedTuple

from tracegrade.model.words import spaced
from tracegrade.report.summary import STANDINGS

_EPOCH = datetime(1970, 1, 1)


class ChartColumn(NamedTuple):
    name: str
    """On the axis."""
    says: str
    """What it shows, in words, for a pointer and a screen reader."""
    parts: list[tuple[str, float]]
    """Each part's tone and size, from the bottom."""
    href: str | None = None
    marker: str | None = None
    """What began here, such as a release."""


def peak(columns: Iterable[ChartColumn]) -> float:
    """The top of the scale: a round number that no column passes. A whole one stays whole."""
    most = max((sum(size for _, size in column.parts) for column in columns), default=0)
    if most <= 0:
        return 0
    power = 10 ** floor(log10(most))
    top: float = next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= most * (1 - 1e-9))
    return top


def period_name(start_s: float, length_s: float) -> str:
    """In UTC, no finer than the period is."""
    start = _EPOCH + timedelta(seconds=start_s)
    return start.strftime("%Y-%m-%d" + ("" if length_s >= 86_400 else " %H:%M" if length_s >= 60 else " %H:%M:%S"))


def standing_column(name: str, standings: Mapping[Any, int]) -> ChartColumn:
    """What went wrong is at the bottom, where heights are easiest to compare."""
    counts = [(each, number) for each in STANDINGS if (number := standings.get(each, 0))]
    says = ", ".join(f"{number:,} {spaced(each)}" for each, number in counts) or "no runs"
    return ChartColumn(name, says, sorted(counts, key=lambda part: part[0] == "passed"))
