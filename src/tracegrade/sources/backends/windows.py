"""The times to ask a backend for. Where searches have a cap and no paging, a window that fills it is halved."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from typing import TypeVar

from tracegrade.model.selection import Selection
from tracegrade.otlp.problems import TooLarge
from tracegrade.sources.backends.client import Client

T = TypeVar("T")

PAGE, LARGEST_PAGE = 100, 10_000
_SECOND_NS = 10**9
_WIDEST_NS = 86_400 * _SECOND_NS
# A run that starts in the range may reach the chosen service only after it.
_LATE_NS = 600 * _SECOND_NS
_LONGEST_RUN_NS = 3600 * _SECOND_NS

Search = Callable[[int, int, int], tuple[dict[str, T], bool]]
"""From a start and end in Unix nanoseconds and a cap, to what was found by trace id, and whether more may be there."""


def span_range(selection: Selection) -> tuple[int, int]:
    """For backends that list spans, which must give the whole of a run that crosses either end of the range."""
    now = time.time_ns()
    end = now if selection.until_ns is None else min(selection.until_ns + _LONGEST_RUN_NS, now)
    return max((selection.since_ns or 0) - _LONGEST_RUN_NS, 0), end


def search_all(
    client: Client, selection: Selection, searches: Sequence[Search[T]], tick_ns: int
) -> Iterator[dict[str, T]]:
    """Pages that hold each trace once, oldest first. `tick_ns` is the narrowest window that the backend understands."""
    seen: set[str] = set()
    pending = [(search, *window) for search in searches for window in _days(selection, tick_ns)][::-1]
    while pending:
        search, start, end = pending.pop()
        half = (end - start) // tick_ns // 2 * tick_ns
        cap = PAGE if half else LARGEST_PAGE
        try:
            page, full = search(start, end, cap)
        except TooLarge:
            page, full = {}, True
        if full and half:
            pending += [(search, start + half, end), (search, start, start + half)]
            continue
        if full:
            client.lose(timestamp(start), "more traces start at this moment than one search can return")
        yield {trace: found for trace, found in page.items() if trace not in seen and selection.samples(trace)}
        seen.update(page)


def timestamp(time_ns: int) -> str:
    seconds, fraction = divmod(time_ns, _SECOND_NS)
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%dT%H:%M:%S}.{fraction // 1000:06}Z"


def _days(selection: Selection, tick_ns: int) -> list[tuple[int, int]]:
    """Backends refuse long ranges: Tempo's default limit is a week. No window ends after the present tick."""
    since, now = max(selection.since_ns or 0, tick_ns), time.time_ns()
    until = now if selection.until_ns is None else min(selection.until_ns + _LATE_NS * bool(selection.service), now)
    first, last = since // tick_ns * tick_ns, (until // tick_ns + 1) * tick_ns
    return [(start, min(start + _WIDEST_NS, last)) for start in range(first, last, _WIDEST_NS)]
