"""Counting distinct texts among millions, across workers."""

from collections import defaultdict
from hashlib import blake2b

_SIZE = 12


class DistinctCounter:
    """Keeps 12 bytes of hash per text, in buckets, so that counting needs only one bucket as a set at a time."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, text: str) -> None:
        mark = blake2b(text.encode(), digest_size=_SIZE).digest()
        self._buckets[mark[0]] += mark

    def merge(self, other: "DistinctCounter") -> None:
        for key, marks in other._buckets.items():
            self._buckets[key] += marks

    def added(self) -> int:
        return sum(map(len, self._buckets.values())) // _SIZE

    def distinct(self) -> int:
        buckets = map(bytes, self._buckets.values())
        return sum(len({marks[at : at + _SIZE] for at in range(0, len(marks), _SIZE)}) for marks in buckets)
