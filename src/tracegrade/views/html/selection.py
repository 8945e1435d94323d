"""Choosing the cases that the page shows in full, in flat memory."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

MAX_CASES = 2_000
MAX_CHARACTERS = 20_000_000

T = TypeVar("T")


class Selection(Generic[T]):
    """Keeps the lowest ranks. Within a rank the kinds take turns, so that a common failure cannot hide a rare one."""

    def __init__(self, size_of: Callable[[T], int]) -> None:
        self._size_of = size_of
        self._seen: Counter[Hashable] = Counter()
        self._offers = 0
        self._kept: list[tuple[tuple[int, int, int], T]] = []
        """A heap with the least wanted on top."""
        self._size = 0
        self._best_dropped: tuple[int, int, int] | None = None

    def offer(self, rank: int, kind: Hashable, make: Callable[[], T]) -> None:
        """`make` is called only for an item that would be kept."""
        if (rank, kind) not in self._seen and len(self._seen) >= MAX_CASES:
            kind = None
        self._seen[rank, kind] += 1
        self._offers += 1
        worth = (-rank, -self._seen[rank, kind], -self._offers)
        if self._best_dropped and worth < self._best_dropped:
            return
        item = make()
        heapq.heappush(self._kept, (worth, item))
        self._size += self._size_of(item)
        while len(self._kept) > MAX_CASES or self._size > MAX_CHARACTERS:
            self._best_dropped, dropped = heapq.heappop(self._kept)
            self._size -= self._size_of(dropped)

    def kept(self) -> list[T]:
        """The most wanted first."""
        return [item for _, item in sorted(self._kept, reverse=True)]
