"""Figures in an answer that no source states or gives."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tracegrade.evaluators.detectors.arithmetic import (
    FEW_OPERANDS,
    MOST_OPERANDS,
    NUMBER,
    Arithmetic,
    is_total,
    readings,
)
from tracegrade.evaluators.detectors.prose import AS_EXAMPLE, Phrases, around, word_set, words
from tracegrade.evaluators.detectors.sources import Sources

_ESTIMATE = Phrases(r"about|around|approx\w*|roughly|nearly|almost|over|under|than|typically|usually|up to|estimated?")
_CURRENCY = re.compile(r"(?:[$€£¥₹]|\b(?:usd|eur|gbp|chf)) ?$")
_PART_OF_MORE = re.compile(
    r"(?:[\w:/.#*]|\d\) ?|\w-|\d ?[-\u2013] ?[$€£]?|\d to [$€£]?|ending (?:in |with )?)$", re.ASCII
)
_GOES_ON = re.compile(r"[:/]\d|\.\d|-\d| ?\u2013 ?[$€£]?\d| to [$€£]?\d|\. ?[a-z]{3,9} \d{4}|[a-z]{1,9}\d|_")
_UNIT = re.compile(r"[ -]?([%$€£¥₹円元°]|[^\W\d_]{1,20})")
_MONEY_UNITS = word_set("$ € £ ¥ ₹ 円 元 usd eur gbp chf dollars euros euro pounds")
_NO_QUANTITY = word_set("""am pm h uhr st nd rd th de jan january feb february mar march apr april may jun june jul july
    aug august sep sept september oct october nov november dec december
    line lines port http status code error version python step exit""")
"""A number beside one of these is a time, a date or a name."""
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_SPELT = dict(
    zip(
        words("""one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty
            seventy eighty ninety hundred thousand twice double half both"""),
        (*range(1, 13), 15, *range(20, 101, 10), 1000, 2, 2, 2, 2),
        strict=True,
    )
)
_COUNTABLE = 12
"""A figure up to this may be a count of anything."""
_MOST_FIGURES = 20


class StrayFigure(NamedTuple):
    kind: Literal["misquoted", "unsourced", "unexplained"]
    """Unexplained, where the sources hold so many numbers that a longer sum may give it."""
    quotation: str


def stray_figures(text: str, sources: Sources) -> Iterator[StrayFigure]:
    """Figures are checked where the run had facts to go by, or tools to fetch a sum of money with."""
    informed = bool(sources.calls or sources.transcript.documents)
    if not (informed or sources.transcript.offered or sources.prompt):
        return
    lowered = text.lower()
    quoted = text if len(lowered) == len(text) else lowered
    figures = [(found, unit) for found in NUMBER.finditer(lowered) if (unit := _unit_of(lowered, found)) is not None]
    unstated = {written for written in {found[0] for found, _ in figures} if not sources.hold_figure(written)}
    shown = [value for found, _ in figures if found[0] not in unstated for value in readings(found[0])]
    for found, unit in [figure for figure in figures if figure[0][0] in unstated][:_MOST_FIGURES]:
        before, values = lowered[max(0, found.start() - 60) : found.start()], readings(found[0])
        if not values or AS_EXAMPLE.search(before) or values <= set(shown):
            continue
        if _misquotes(lowered, found, sources):
            yield StrayFigure("misquoted", around(quoted, *found.span()))
        elif (unit == "money" and sources.transcript.offered) or (informed and _is_substantial(max(values), unit)):
            estimate = "~" in before[-3:] or _ESTIMATE.search(before[-20:]) is not None
            counts = spelt_numbers(f"{lowered} {sources.transcript.case.input}")
            if not any(follows(value, unit, sources, [*counts, *shown], estimate) for value in values):
                kind: Literal["unsourced", "unexplained"] = "unsourced"
                if len(sources.quantities()) > FEW_OPERANDS:
                    kind = "unexplained"
                yield StrayFigure(kind, around(quoted, *found.span()))
        shown += values


def spelt_numbers(text: str) -> list[float]:
    return sorted(_SPELT[word] for word in _SPELT.keys() & words(text))


def _is_substantial(value: float, unit: str) -> bool:
    return unit in ("money", "%") or unit in _MULTIPLIERS or _COUNTABLE < value != 100 or not value.is_integer()


def _unit_of(text: str, found: re.Match[str]) -> str | None:
    """What a number counts. None for part of an id, a date, a time, a range, a version or a list's numbering."""
    before, after = text[max(0, found.start() - 12) : found.start()], text[found.end() : found.end() + 24]
    priced = _CURRENCY.search(before[-5:]) is not None
    if (_PART_OF_MORE.search(before) and not (priced and before[-1].isalpha())) or _GOES_ON.match(after):
        return None
    unit = following[1] if (following := _UNIT.match(after)) else ""
    if before.endswith("(") and after.startswith(") "):
        return None  # an area code
    if unit in _MULTIPLIERS and (priced or len(unit) > 1):
        return unit
    if priced or unit in _MONEY_UNITS:
        return "money"
    if unit in _NO_QUANTITY or not _NO_QUANTITY.isdisjoint(words(before)[-1:]) or after.startswith((" a.m", " p.m")):
        return None
    is_year = len(found[0]) == 4 and found[0].startswith(("19", "20"))
    if is_year or (not unit and before[-1:] in ("", "\n")):
        return None
    return None if unit in _MULTIPLIERS else "%" if unit == "percent" else unit


def _misquotes(text: str, found: re.Match[str], sources: Sources) -> bool:
    """A source has the same words around another number."""
    before = re.search(r"(?:\b[^\W\d]+ ){2}[$€£]?$", text[max(0, found.start() - 40) : found.start()])
    after = re.match(r" ?%|[ -][^\W\d]+", text[found.end() : found.end() + 24])
    if not (before and after):
        return False
    texts = [text for text in (sources.documents, sources.prompt, *sources.results()) if before[0] in text]
    return any(re.search(rf"{re.escape(before[0])}\d[\d.,]{{0,20}}{re.escape(after[0])}", text) for text in texts)


def follows(value: float, unit: str, sources: Sources, shown: list[float], estimate: bool = False) -> bool:
    """Whether a figure can be worked out from the sources and the other figures `shown` beside it."""
    operands = sources.quantities()
    if not value or len(operands) > MOST_OPERANDS:
        return True
    decimals = len(f"{value:.6f}".rstrip("0").partition(".")[2])
    rounding = 0.05 * value if estimate else 0.5 * 10**-decimals
    arithmetic, scale = Arithmetic([*operands, *shown]), _MULTIPLIERS.get(unit, 1)
    low, high = (value - rounding) * scale, (value + rounding) * scale
    if arithmetic.rescales(low, high) or (unit not in ("money", "%") and arithmetic.converts(low, high)):
        return True
    if unit == "%":
        return arithmetic.gives_percent(low, high)
    if not estimate and scale == 1 and (unit == "money" or not decimals):
        # With so many ways to combine numbers, rounding them as well would explain anything.
        low, high = value - min(rounding, 0.0051), value + min(rounding, 0.0051)
    if arithmetic.adds_up(low, high) or arithmetic.multiplies(low, high) or is_total(low, high, shown):
        return True
    counts = [count for count in arithmetic.operands if count < 1 or (1 < count <= 31 and count == int(count))]
    return unit == "money" and len(operands) <= FEW_OPERANDS and arithmetic.gives_in_two_steps(low, high, counts)
