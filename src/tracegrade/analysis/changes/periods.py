"""Choosing the two sides: a baseline, a time, the newest releases, or the moment at which the traffic changed most."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations
from math import log
from statistics import median
from typing import NamedTuple

from tracegrade.analysis.changes.answer import FEWEST_CONVERSATIONS, Basis
from tracegrade.analysis.changes.edits import texts_of, to_read
from tracegrade.analysis.changes.measures import Measure, measures_of
from tracegrade.analysis.changes.sides import names_a_machine, slicing_keys
from tracegrade.analysis.changes.templates import passages
from tracegrade.analysis.changes.traffic import Traffic
from tracegrade.model.errors import InputError
from tracegrade.model.words import count

_LOOKS = 30
"""Trying every moment finds chance differences about as often as this many separate tries would."""

_LOOKS_FOR_AN_EPISODE = 600
_RUNS_SCANNED = 3000
_COARSE_CUTS = 24
_SERIES_REFINED = 12
_VALUES_SCANNED = 12
_DIGITS = bytes.maketrans(b"\0\1", b"01")
_HEAD_START = 5.0
"""In log likelihood, for trouble in a slice that has more of it than the rest: see `Search`."""


class Split(NamedTuple):
    basis: Basis
    labels: tuple[str, str]
    runs: tuple[Sequence[int], Sequence[int]]
    looks: int = 1

    @property
    def sentence(self) -> str:
        (earlier, later), before, after = self.labels, count(len(self.runs[0]), "run"), f"{len(self.runs[1]):,}"
        why = {"releases": ", the two newest", "largest_change": ", when the traffic changed most"}.get(self.basis, "")
        if self.basis in ("time", "largest_change"):
            return f"Comparing {before} {earlier} with {after} {later}{why}."
        return f"Comparing {earlier} ({before}) with {later} ({after}){why}."


def from_baseline(traffic: Traffic, runs: int) -> Split:
    return Split("baseline", ("the baseline", "the sources"), (range(runs), range(runs, len(traffic))))


def at_time(traffic: Traffic, time: str) -> Split:
    if not 0 < (cut := bisect_left(traffic.times, time)) < len(traffic):
        first, last, side = _shown(traffic.times[0]), _shown(traffic.times[-1]), "from" if cut else "before"
        raise InputError(f"There is no run {side} {_shown(time)}. Choose a time between {first} and {last}.")
    return Split("time", (f"before {_shown(time)}", "since"), (range(cut), range(cut, len(traffic))))


def at_largest_change(traffic: Traffic) -> Split:
    cut = _largest_change(traffic)
    labels = f"before {_shown(traffic.times[cut])}", "since"
    return Split("largest_change", labels, (range(cut), range(cut, len(traffic))), _LOOKS)


def during_an_episode(traffic: Traffic) -> Split | None:
    """The stretch with the most unusual trouble, which has since ended, against the runs on both sides of it."""
    runs = range(0, len(traffic), -(-len(traffic) // _RUNS_SCANNED))
    troubles = [measure for measure in measures_of(traffic) if measure.is_trouble]
    slices, firsts_of = _slices(traffic, runs), _firsts_among(traffic, runs)
    candidates: dict[_Series, _Series] = {}
    for series in filter(None, (_above_usual(traffic, measure, runs) for measure in troubles)):
        firsts = firsts_of(series.known)
        candidates |= {series.among(part): series.among(part & firsts) for part in (series.known, *slices)}
    candidates = {series: its for series, its in candidates.items() if its.yes.bit_count() >= FEWEST_CONVERSATIONS}
    edges = range(step := max(FEWEST_CONVERSATIONS, len(runs) // _COARSE_CUTS), len(runs) - step, step)
    stretches = list(combinations(edges, 2))
    if not (candidates and stretches):
        return None

    def excess(series: _Series, start: int, end: int) -> float:
        return _excess(series, (1 << end) - (1 << start))

    def strength(series: _Series, tried: list[tuple[int, int]]) -> float:
        return max(excess(candidates[series], *stretch) for stretch in tried)

    promising = sorted(candidates, key=lambda each: strength(each, stretches[::5]))[-_SERIES_REFINED:]
    best = max(promising, key=lambda each: strength(each, stretches))
    start, end = max(stretches, key=lambda stretch: excess(best, *stretch))
    start = max(range(start - step + 1, min(start + step, end)), key=lambda at: (excess(best, at, end), at))
    end = max(range(max(end - step, start + 1), end + step), key=lambda at: excess(best, start, at))
    start, end = runs[start], runs[end]
    labels = "at other times", f"from {_shown(traffic.times[start])} to {_shown(traffic.times[end])}"
    others = [*range(start), *range(end, len(traffic))]
    return Split("largest_change", labels, (others, range(start, end)), _LOOKS_FOR_AN_EPISODE)


def _shown(time: str) -> str:
    return f"{time[:19].replace('T', ' ')} UTC"


def newest_releases(traffic: Traffic) -> Split | None:
    """Services have their own versions, so these are of the service that was released last, and of any like it."""
    services = traffic.values.get("service") or [None] * len(traffic)
    runs: defaultdict[str | None, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for run, (service, release) in enumerate(zip(services, traffic.values.get("release", ()), strict=False)):
        if release is not None:
            runs[service][release].append(run)
    pairs = {service: _newest(releases) for service, releases in runs.items() if len(releases) > 1}
    if not pairs:
        return None
    old, new = pair = pairs[max(pairs, key=lambda service: runs[service][pairs[service][1]][0])]
    alike = [runs[service] for service in pairs if pairs[service] == pair]
    before, after = (sorted(run for releases in alike for run in releases[release]) for release in pair)
    return Split("releases", (f"release {old}", f"release {new}"), (before, after))


def _newest(releases: dict[str, list[int]]) -> tuple[str, str]:
    """By first appearance. Of two that run side by side from the start, the higher number is the newer."""
    *_, old, new = releases
    together = releases[new][0] < releases[old][len(releases[old]) // 4]
    return (new, old) if together and _numbers(new) < _numbers(old) else (old, new)


def _numbers(version: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,18}", version)]


class _Series(NamedTuple):
    """A yes or no for some of the runs scanned, as a bit for each."""

    known: int
    yes: int

    def among(self, runs: int) -> "_Series":
        return _Series(self.known & runs, self.yes & runs)


def _largest_change(traffic: Traffic) -> int:
    """The first run after the change. A large input is scanned in a sample, and then again around that moment."""
    runs, measures = range(len(traffic)), list(measures_of(traffic))
    while True:
        stride = -(-len(runs) // _RUNS_SCANNED)
        cut = _best_cut(traffic, measures, runs[::stride])
        if cut is None or stride == 1:
            return runs[len(runs) // 2 if cut is None else cut]
        reach = max(30 * stride, _RUNS_SCANNED // 2)
        runs = runs[max(0, cut * stride - reach) : cut * stride + reach]


def _best_cut(traffic: Traffic, measures: list[Measure], runs: range) -> int | None:
    everyone = (1 << len(runs)) - 1
    slices = _slices(traffic, runs)
    measured = [(measure, series) for measure in measures if (series := _above_usual(traffic, measure, runs))]
    whole = [*(series for _, series in measured), *_passages(traffic, runs)]
    troubles = {series for measure, series in measured if measure.is_trouble}
    trouble_spots = set()
    # A conversation is one sample in choosing among the series. All of its runs help to place the cut.
    independent, firsts_of = {}, _firsts_among(traffic, runs)
    for series in (*whole, *(_Series(everyone, part) for part in slices)):
        firsts = firsts_of(series.known)
        for part in (everyone, *slices) if series in whole else (everyone,):
            if 0 < series.yes & part != series.known & part:
                independent[series.among(part)] = series.among(part & firsts)
                if series in troubles and _excess(series.among(firsts), part) >= _HEAD_START:
                    trouble_spots.add(series.among(part))
    edge = max(2 * FEWEST_CONVERSATIONS, len(runs) // 100)
    cuts = range(edge, len(runs) - edge + 1)
    if not (cuts and independent):
        return None
    coarse = [*cuts[:: max(1, len(cuts) // _COARSE_CUTS)], cuts[-1]]

    def strength(series: _Series, tried: Sequence[int]) -> float:
        return max(_evidence(independent[series], tried)) + _HEAD_START * (series in trouble_spots)

    promising = sorted(independent, key=lambda each: strength(each, coarse))[-_SERIES_REFINED:]
    best = max(promising, key=lambda each: strength(each, cuts))
    # Between two of its own runs the best series cannot tell, and the others may.
    others = map(sum, zip(*(_evidence(it, cuts) for it in promising), strict=True))
    scores = [own + theirs / 50 for own, theirs in zip(_evidence(best, cuts), others, strict=True)]
    return cuts[scores.index(max(scores))]


def _slices(traffic: Traffic, runs: range) -> list[int]:
    return [
        _bits([traffic.values[key][run] == value for run in runs])
        for key in slicing_keys(traffic)
        if not names_a_machine(key)
        for value, _ in Counter(traffic.values[key][run] for run in runs).most_common(_VALUES_SCANNED)
    ]


def _excess(series: _Series, part: int) -> float:
    """The log likelihood ratio of a higher rate of yes in this part than in the rest."""
    (yes, known), (other_yes, others) = (
        (it.yes.bit_count(), it.known.bit_count()) for it in (series.among(part), series.among(~part))
    )
    evidence = _fit(yes, known) + _fit(other_yes, others) - _fit(yes + other_yes, known + others)
    return evidence if yes * others > other_yes * known else 0.0


def _firsts_among(traffic: Traffic, runs: range) -> Callable[[int], int]:
    """From some of these runs to the first of each conversation among them, both as bits."""

    @cache  # most series are known for the same runs
    def firsts_of(known: int) -> int:
        firsts: dict[int, int] = {}
        for position, bit in enumerate(reversed(f"{known:b}")):
            if bit == "1":
                firsts.setdefault(traffic.conversations[runs[position]], position)
        return sum(1 << position for position in firsts.values())

    return firsts_of


def _bits(flags: Sequence[bool]) -> int:
    return int(bytes(flags)[::-1].translate(_DIGITS) or b"0", 2)


def _above_usual(traffic: Traffic, measure: Measure, runs: range) -> _Series | None:
    """None when the higher and the lower runs are too alike for any change between them to matter."""
    ratios = {run: amount / weight for run, amount, weight in measure.by_run(runs, traffic)}
    if len(set(ratios.values())) < 2:
        return None
    limit = sum(ratios.values()) / len(ratios)
    low, high = ([ratio for ratio in ratios.values() if (ratio > limit) == above] for above in (False, True))
    if not (low and high and measure.matters(median(low), median(high))):
        return None
    return _Series(_bits([run in ratios for run in runs]), _bits([ratios.get(run, limit) > limit for run in runs]))


def _passages(traffic: Traffic, runs: range) -> Iterator[_Series]:
    for _, _, texts in texts_of(traffic):
        if len({texts[run] for run in runs if run in texts}) < 2:
            continue
        read = to_read(runs, texts, range(len(traffic)))
        found = passages([texts[run] for run in read], 2 * FEWEST_CONVERSATIONS)
        all_read, cuts = (1 << len(read)) - 1, range(1, len(read), max(1, len(read) // 8))
        ranked = sorted(found, key=lambda bits: max(_evidence(_Series(all_read, bits), cuts)))
        places = [1 << runs.index(run) for run in read]
        for bits in ranked[-5:]:
            yield _Series(sum(places), sum(place for position, place in enumerate(places) if bits >> position & 1))


def _evidence(series: _Series, cuts: Sequence[int]) -> list[float]:
    """For each cut, the log likelihood ratio of a different rate of yes on each side of it."""
    known, yes = series.known.bit_count(), series.yes.bit_count()
    whole = _fit(yes, known)
    after = [((series.yes >> cut).bit_count(), (series.known >> cut).bit_count()) for cut in cuts]
    evidence = {(its, of): _fit(its, of) + _fit(yes - its, known - of) - whole for its, of in set(after)}
    return list(map(evidence.__getitem__, after))


def _fit(yes: int, known: int) -> float:
    return yes * log(yes / known) + (known - yes) * log(1 - yes / known) if 0 < yes < known else 0.0
