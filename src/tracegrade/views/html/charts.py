"""Column charts as plain data, which `parts.html` draws."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tracegrade.model.words import spaced
from tracegrade.report.summary import STANDINGS

_EPOCH = datetime(1970, 1, 1)


class Column(NamedTuple):
    name: str
    """On the axis."""
    says: str
    """What it shows, in words, for a pointer and a screen reader."""
    parts: list[tuple[str, float]]
    """Each part's tone and size, from the bottom."""
    href: str | None = None
    marker: str | None = None
    """What began here, such as a release."""


def peak(columns: Iterable[Column]) -> float:
    return max((sum(size for _, size in column.parts) for column in columns), default=0)


def period_name(start_s: float, length_s: float) -> str:
    """In UTC, no finer than the period is."""
    start = _EPOCH + timedelta(seconds=start_s)
    return start.strftime("%Y-%m-%d" + ("" if length_s >= 86_400 else " %H:%M" if length_s >= 60 else " %H:%M:%S"))


def standing_column(name: str, standings: Mapping[Any, int]) -> Column:
    """What went wrong is at the bottom, where heights are easiest to compare."""
    counts = [(each, number) for each in STANDINGS if (number := standings.get(each, 0))]
    says = ", ".join(f"{number:,} {spaced(each)}" for each, number in counts) or "no runs"
    return Column(name, says, sorted(counts, key=lambda part: part[0] == "passed"))
