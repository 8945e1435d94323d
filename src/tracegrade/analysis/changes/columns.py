"""Values by the position of their run, packed so that each takes a few bytes."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, repeat
from typing import Any
from zlib import crc32

_TEXT_BUDGET = 24_000_000


class Series:
    """Amounts, each of a run. A run may have several, or none."""

    __slots__ = ("_amounts", "runs")

    def __init__(self, runs: Iterable[int] = (), amounts: Iterable[float] | None = None) -> None:
        """Without amounts, each is 1. An array of runs is shared."""
        self.runs = runs if isinstance(runs, array) else array("I", runs)
        self._amounts = None if amounts is None else array("d", amounts)

    @property
    def amounts(self) -> Iterable[float]:
        return repeat(1.0, len(self.runs)) if self._amounts is None else self._amounts

    def add(self, run: int, amount: float) -> None:
        if self._amounts is None and amount != 1:
            self._amounts = array("d", self.amounts)
        if self._amounts is not None:
            self._amounts.append(amount)
        self.runs.append(run)

    def sums(self, group_of: Sequence[int] | None, groups: int) -> list[float]:
        """By the group of each run, or else by run."""
        sums = [0.0] * groups
        if group_of is None:
            for run, amount in self:
                sums[run] += amount
        else:
            for run, amount in self:
                sums[group_of[run]] += amount
        return sums

    def __iter__(self) -> Iterator[tuple[int, float]]:
        return zip(self.runs, self.amounts, strict=True)

    def __len__(self) -> int:
        return len(self.runs)


class Strings(Sequence[str]):
    """Short texts that seldom repeat, end to end."""

    def __init__(self) -> None:
        self._joined, self._ends = bytearray(), array("Q", [0])

    def append(self, text: str) -> None:
        self._joined += text.encode()
        self._ends.append(len(self._joined))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(at := range(len(self))[index], range):
            return [self[each] for each in at]
        return self._joined[self._ends[at] : self._ends[at + 1]].decode()

    def __len__(self) -> int:
        return len(self._ends) - 1


class RunTexts(Mapping[int, str]):
    """The text of each run that has one. Runs hold the numbers of their texts, and 0 is that of none."""

    def __init__(self, numbers: "array[int]", texts: list[str | None]) -> None:
        self._numbers, self._texts = numbers, texts

    @property
    def distinct(self) -> set[str]:
        return {text for text in self._texts if text is not None}

    def counts(self) -> Counter[str]:
        """How many runs have each text."""
        counts = Counter(map(self._texts.__getitem__, self._numbers))
        return Counter({text: runs for text, runs in counts.items() if text is not None})

    def derived(self, part: Callable[[str], str | None]) -> "RunTexts":
        """With some part of each text in its place."""
        return RunTexts(self._numbers, [None if text is None else part(text) for text in self._texts])

    def __getitem__(self, run: int) -> str:
        if run >= len(self._numbers) or (text := self._texts[self._numbers[run]]) is None:
            raise KeyError(run)
        return text

    def __contains__(self, run: Any) -> bool:
        return run < len(self._numbers) and self._texts[self._numbers[run]] is not None

    def __iter__(self) -> Iterator[int]:
        return compress(count(), self._has_text())

    def __len__(self) -> int:
        return sum(self._has_text())

    def _has_text(self) -> Iterator[bool]:
        return map([text is not None for text in self._texts].__getitem__, self._numbers)


class Texts(RunTexts):
    """Equal texts are kept once.

    When they vary too much to keep, the group with the most text loses half its runs, so that a young
    release stays whole beside an old one.
    """

    def __init__(self) -> None:
        super().__init__(array("I"), [None])
        self._number_of: dict[str | None, int] = {None: 0}
        self._runs: defaultdict[object, array[int]] = defaultdict(lambda: array("I"))
        self._sizes: Counter[object] = Counter()
        self._halvings: dict[object, int] = {}
        self._size = 0

    def add(self, run: int, text: str | None, group: object) -> None:
        if text is None or not self._is_kept(run, group):
            return
        self._runs[group].append(run)
        if (number := self._number_of.setdefault(text, len(self._texts))) == len(self._texts):
            self._texts.append(text)
            self._sizes[group] += len(text)
            self._size += len(text)
        self._numbers.extend([0] * (run - len(self._numbers)) + [number])
        if self._size > _TEXT_BUDGET:
            self._thin()

    def _is_kept(self, run: int, group: object) -> bool:
        return group not in self._halvings or crc32(b"%d" % run) < 1 << 32 >> self._halvings[group]

    def _thin(self) -> None:
        while self._sizes.total() > _TEXT_BUDGET * 3 // 4:
            [(group, _)] = self._sizes.most_common(1)
            self._halvings[group] = self._halvings.get(group, 0) + 1
            for run in self._runs[group]:
                self._numbers[run] *= self._is_kept(run, group)
            self._runs[group] = array("I", filter(self._numbers.__getitem__, self._runs[group]))
            self._sizes[group] = sum(map(len, {self[run] for run in self._runs[group]}))
        kept, self._number_of = map(self._texts.__getitem__, self._numbers), {None: 0}
        self._numbers = array("I", (self._number_of.setdefault(text, len(self._number_of)) for text in kept))
        self._texts, self._size = list(self._number_of), self._sizes.total()
