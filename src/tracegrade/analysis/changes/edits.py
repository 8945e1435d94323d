"""Edits to the system prompt and to tools' definitions, as measures: the share of runs that have a passage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from math import sqrt
from random import Random

from tracegrade.analysis.changes.answer import FEWEST_CONVERSATIONS, What
from tracegrade.analysis.changes.columns import RunTexts, Series
from tracegrade.analysis.changes.finding import Shift
from tracegrade.analysis.changes.measures import Matters, Measure, tool_definitions
from tracegrade.analysis.changes.sides import AFTER, BEFORE, Sides
from tracegrade.analysis.changes.templates import Edit, Phrase, edit_between, passages
from tracegrade.analysis.changes.traffic import Traffic

_MOST_TEXTS = 4000
_MOST_CHARACTERS = 1_500_000
_MOST_PASSAGES = 40
_FEW_TEXTS = 8


@dataclass(eq=False)
class Passage(Measure):
    phrases: list[Phrase] = field(default_factory=list)
    texts: dict[int, str] = field(default_factory=dict)
    """Of the runs that were read."""


def texts_of(traffic: Traffic) -> Iterator[tuple[What, str | None, RunTexts]]:
    """Those that are not the same in every run."""
    for agent, prompts in traffic.prompts.items():
        if len(prompts.distinct) > 1:
            yield "system_prompt", agent or None, prompts
    for tool, definitions in tool_definitions(traffic).items():
        if len(definitions.distinct) > 1:
            yield "tools_offered", tool, definitions


def to_read(runs: Iterable[int], texts: RunTexts, conversations: Sequence[int]) -> list[int]:
    """A random run of each conversation, and fewer when the texts are many and long."""
    shuffled = [run for run in runs if run in texts]
    Random(0).shuffle(shuffled)
    chosen: dict[int, int] = {}
    distinct: set[str] = set()
    size = 0
    for run in shuffled:
        if chosen.setdefault(conversations[run], run) == run and texts[run] not in distinct:
            distinct.add(texts[run])
            size += len(texts[run])
        if len(chosen) >= _MOST_TEXTS or (size > _MOST_CHARACTERS and len(chosen) >= 50):
            break
    return sorted(chosen.values())


def passages_of(sides: Sides) -> Iterator[Passage]:
    """Those whose frequency differs most between the sides."""
    for what, name, texts in texts_of(sides.traffic):
        before, after = (to_read(runs, texts, sides.traffic.conversations) for runs in sides.runs)
        if not (before and after):
            continue
        read = {run: texts[run] for run in (*before, *after)}
        found = passages(list(read.values()), FEWEST_CONVERSATIONS)
        matters = _is_edit(fixed=len({texts[run] for run in before}) <= min(_FEW_TEXTS, len(before) // 5))
        unevenness = {bits: _unevenness(bits, len(before), len(after)) for bits in found}
        everyone = Series(read)
        for bits in (kept := sorted(found, key=unevenness.__getitem__, reverse=True)[:_MOST_PASSAGES]):
            holders = Series(run for run, bit in zip_longest(read, reversed(f"{bits:b}")) if bit == "1")
            rivals = len(found) // len(kept)
            yield Passage(what, name, holders, everyone, matters, rivals=rivals, phrases=found[bits], texts=read)


def _unevenness(bits: int, before: int, after: int) -> float:
    every, later = bits.bit_count(), (bits >> before).bit_count()
    return abs(later / after - (every - later) / before) / sqrt(every * (before + after - every))


def _is_edit(*, fixed: bool) -> Matters:
    """A document or a name is in some runs on both sides, or in few on either. A template's words are in all."""

    def matters(low: float, high: float) -> bool:
        if fixed and (low == 0 or high == 1):  # nothing varies by run, so an edit that only some runs have shows
            return high - low >= 0.05
        return (high >= 0.9 and low <= 0.1) or (high >= 0.99 and low <= 0.7)

    return matters


def edit_in(shifts: Sequence[Shift]) -> Edit:
    """The edit that these passages, all of one text in one slice, amount to."""
    lost: set[Phrase] = set()
    gained: set[Phrase] = set()
    for shift in shifts:
        passage = shift.measure
        assert isinstance(passage, Passage)
        texts = passage.texts
        (gained if shift.contrast.change > 0 else lost).update(passage.phrases)
    sides, cells = shifts[0].contrasts.sides, shifts[0].cells
    before, after = ([texts[run] for run in sides.runs_in(cells, side) if run in texts] for side in (BEFORE, AFTER))
    return edit_between(before, after, lost, gained)
