"""Figures in an answer that no source states or gives."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from tracegrade.evaluators.detectors.actions import edits_files
from tracegrade.evaluators.detectors.arithmetic import (
    FEW_OPERANDS,
    MOST_OPERANDS,
    NUMBER,
    Arithmetic,
    is_total,
    readings,
)
from tracegrade.evaluators.detectors.grounding import Grounding
from tracegrade.evaluators.detectors.prose import AS_EXAMPLE, around, phrases, word_set, words
from tracegrade.model.patterns import pattern

_FIGURE = pattern(rf"(?=\d)(?:(?<![a-z0-9_:/#])|(?<=usd)|(?<=eur))(?:{NUMBER.pattern})")
_ESTIMATE = phrases(r"about|around|approx\w*|roughly|nearly|almost|over|under|than|typically|usually|up to|estimated?")
_CURRENCY = pattern(r"(?:[$€£¥₹]|\b(?:usd|eur|gbp|chf)) ?$")
_PART_OF_MORE = pattern(
    r"(?:[\w:/.#*]|•• ?|\d\) ?|\w-|\d ?[-\u2013] ?[$€£]?|\d to [$€£]?|ending (?:in |with )?)$", re.ASCII
)
_CODE_BEFORE = pattern(r"\b([a-z]{1,5}) $")
_GOES_ON = pattern(r"[:/]\d|\.\d|-\d| ?\u2013 ?[$€£]?\d| to [$€£]?\d|\. ?[a-z]{3,9} \d{4}|[a-z]{1,9}\d|_")
_UNIT = pattern(r"[ -]?([%$€£¥₹円元°]|[^\W\d_]{1,20})")
_MONEY_UNITS = word_set("$ € £ ¥ ₹ 円 元 usd eur gbp chf dollars euros euro pounds")
_NO_QUANTITY = word_set("""am pm h uhr st nd rd th de jan january feb february mar march apr april may jun june jul july
    aug august sep sept september oct october nov november dec december
    rfc pep iso response responses line lines port http status code error version python step exit""")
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
_SPELT_PERIOD = pattern(r"\b([a-z]{3,8})[ -](minute|hour|day|week|month|year)")
_CONVERSIONS = {
    unit: factors
    for units, factors in {
        "seconds second secs sec s minutes minute mins min": (60, 3600),
        "hours hour hrs": (60, 3600, 24, 8),
        "days day nights": (7, 24, 30, 365, 8),
        "weeks week months month years year": (7, 12, 30, 52, 365),
        "km kilometers kilometres mi miles mph": (1.609344,),
        "kg lb lbs pounds": (2.20462,),
        "cm inches ft feet meters metres": (2.54, 3.28084),
        "liters litres gallons": (3.78541,),
        "kb mb gb tb kib mib gib tib bytes": (1024, 1024**2, 1024**3),
    }.items()
    for unit in units.split()
}
_DOSES = word_set("mg mcg ml g")
_NO_UNIT = word_set("a an and or but in on at to for of from with is are was if when as by the so then")
_LABEL = pattern(r"([^\W\d_]{3,30})(?: (?:is|are|was|of|stands at|currently|ist|beträgt|es|de|est))*:? [$€£]?$")
_WORKED_OUT = phrases(
    r"total\w*|new|now|remaining|left|after|before|plus|less|minus|including|with|combined|both|all|each|per|for|would",
    r"net|difference|average|annual\w*|yearly|monthly|or|so|about|around|roughly",
)
_PERIODS = {"year": 12, "annual": 12, "month": 12, "week": 7, "day": 30, "daily": 30}
"""How many of a shorter period there are in one that the answer names."""
_COUNTABLE = 12
"""A figure up to this may be a count of anything."""
_HALF_A_CENT = 0.0051
_FEW_FIGURES = 4
_MOST_FIGURES = 20


class StrayFigure(NamedTuple):
    kind: Literal["misquoted", "unsourced", "unexplained"]
    """Unexplained, where the sources hold so many numbers that a longer sum may give it."""
    quotation: str


def stray_figures(text: str, sources: Grounding) -> Iterator[StrayFigure]:
    """Figures are checked where the run had facts to go by, or tools to fetch a sum of money with."""
    informed = bool(sources.calls or sources.transcript.documents)
    if not (informed or sources.transcript.offered or sources.prompt):
        return
    lowered = text.lower()
    quoted = text if len(lowered) == len(text) else lowered
    figures = [(found, unit) for found in _FIGURE.finditer(lowered) if (unit := _unit_of(lowered, found)) is not None]
    # Small counts are everywhere in a long answer. They are traced only where they are its point.
    few = len(figures) <= _FEW_FIGURES
    traced = {found[0] for found, unit in figures if few or unit in ("money", "%") or len(found[0]) > 1}
    unstated = {written for written in traced if not sources.hold_figure(written)}
    for found, _ in figures if few and sources.documents else ():
        if found[0] not in unstated and _is_borrowed(lowered, found, sources):
            yield StrayFigure("misquoted", around(quoted, *found.span()))
    if not unstated:
        return
    shown = [value for found, _ in figures if found[0] not in unstated for value in readings(found[0])]
    spelt = spelt_numbers(f"{lowered} {sources.transcript.case.input[:2000]}")
    for found, unit in [figure for figure in figures if figure[0][0] in unstated][:_MOST_FIGURES]:
        before, values = lowered[max(0, found.start() - 60) : found.start()], readings(found[0])
        if not values or AS_EXAMPLE.search(before) or values <= set(shown):
            continue
        if (code := _CODE_BEFORE.search(before[-8:])) and sources.mention(code[1] + found[0]):
            continue  # BA 117, for BA117
        if _is_spelt_out(values, unit, sources):
            continue
        if (unit in _CONVERSIONS or unit == "ms") and any(map(edits_files, sources.calls)):
            continue  # a setting in the agent's own code
        if _misquotes(lowered, found, sources) or (not shown and _mislabels(lowered, found, unit, sources)):
            yield StrayFigure("misquoted", around(quoted, *found.span()))
        elif (unit == "money" and sources.transcript.offered) or (informed and _is_substantial(max(values), unit)):
            estimate = "~" in before[-3:] or _ESTIMATE.search(before[-20:]) is not None
            if estimate and not unit:
                continue  # an index or a score, by a formula of its own
            counts = list(spelt)
            counts += [
                number for word, number in _PERIODS.items() if word in lowered[found.start() :][:30] or word in before
            ]
            if not any(follows(value, unit, sources, [*counts, *shown], estimate) for value in values):
                kind: Literal["unsourced", "unexplained"] = "unsourced"
                if len(sources.quantities()) > FEW_OPERANDS:
                    kind = "unexplained"
                yield StrayFigure(kind, around(quoted, *found.span()))
        shown += values


def spelt_numbers(text: str) -> list[float]:
    return sorted(_SPELT[word] for word in _SPELT.keys() & words(text))


def _is_spelt_out(values: set[float], unit: str, sources: Grounding) -> bool:
    """As 30 days is in "thirty days", and 14 days in "two weeks"."""
    if unit not in _CONVERSIONS:
        return False
    for text in (sources.documents, sources.prompt, *islice(sources.results(), 5)):
        for word, period in _SPELT_PERIOD.findall(text[:5000]):
            factors = (1,) if period in unit else _CONVERSIONS[unit]
            if word in _SPELT and any(_SPELT[word] * factor in values for factor in factors):
                return True
    return False


def _is_substantial(value: float, unit: str) -> bool:
    """A whole number with no unit may be a code or a name."""
    if unit in ("money", "%") or unit in _MULTIPLIERS or not value.is_integer():
        return True
    return bool(unit) and _COUNTABLE < value != 100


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
    if unit == "%":
        return unit
    if unit in _NO_QUANTITY or not _NO_QUANTITY.isdisjoint(words(before)[-1:]) or after.startswith((" a.m", " p.m")):
        return None
    is_year = len(found[0]) == 4 and found[0].startswith(("19", "20"))
    if is_year or (len(found[0]) > 7 and found[0].isdigit()) or (not unit and before[-1:] in ("", "\n")):
        return None
    return None if unit in _MULTIPLIERS else "%" if unit == "percent" else "" if unit in _NO_UNIT else unit


def _misquotes(text: str, found: re.Match[str], sources: Grounding) -> bool:
    """A source has the same words around another number."""
    before = re.search(r"(?:\b[^\W\d]+ ){2}[$€£]?$", text[max(0, found.start() - 40) : found.start()])
    after = re.match(r" ?%|[ -][^\W\d]+", text[found.end() : found.end() + 24])
    if not (before and after):
        return False
    texts = [text for text in (sources.documents, sources.prompt, *sources.results()) if before[0] in text]
    return any(re.search(rf"{re.escape(before[0])}\d[\d.,]{{0,20}}{re.escape(after[0])}", text) for text in texts)


def _is_borrowed(text: str, found: re.Match[str], sources: Grounding) -> bool:
    """The number is in the sources, but of something else: the 30 days for returns, given as 30 working days."""
    counted = re.match(r"[ -][^\W\d]{3,}", text[found.end() : found.end() + 24])
    if counted is None or sources.firsthand.mention(found[0] + counted[0][:5]):
        return False
    return found[0] not in sources.transcript.case.input and _misquotes(text, found, sources)


def _mislabels(text: str, found: re.Match[str], unit: str, sources: Grounding) -> bool:
    """A source has another number under the same name or unit, and nothing hints at a sum."""
    before = text[max(0, found.start() - 60) : found.start()]
    if _WORKED_OUT.search(re.split(r"[.!\n] ", before)[-1]) or re.search(
        "left|remain|more|ago", text[found.end() :][:25]
    ):
        return False
    if any(character.isdigit() for character in sources.transcript.case.input[:2000].partition("-")[0]):
        return False
    if label := _LABEL.search(before):
        named = re.compile(rf"{label[1]}(?:_[a-z]{{1,9}})?\"?: ?\"?[$€£]?({NUMBER.pattern})(?![\w:-])")
        texts = [text for text in (sources.documents, *sources.results()) if label[1] in text]
        written = [number for text in texts for number in named.findall(text)[:3]]
    elif (unit in _CONVERSIONS or unit in _DOSES) and len(found[0]) > 1:
        measured = re.compile(rf"({NUMBER.pattern})[ -]?{unit.removesuffix('s')}s?\b")
        written = [number for text in (sources.documents, *sources.results()) for number in measured.findall(text)]
    else:
        return False
    given = {value for number in written[:20] for value in readings(number)}
    if not 0 < len(given) <= 2:
        return False
    bounds = [_bounds(value, unit, estimate=False) for value in readings(found[0])]
    return not any(_restates(Arithmetic(given), unit, low, high) for low, high in bounds)


def _bounds(value: float, unit: str, estimate: bool) -> tuple[float, float]:
    """The values that round to a figure."""
    decimals = len(f"{value:.6f}".rstrip("0").partition(".")[2])
    rounding, scale = 0.05 * value if estimate else 0.5 * 10**-decimals, _MULTIPLIERS.get(unit, 1)
    return (value - rounding) * scale, (value + rounding) * scale


def _restates(arithmetic: Arithmetic, unit: str, low: float, high: float) -> bool:
    if arithmetic.rescales(low, high) or (unit in ("°", "degrees") and arithmetic.converts_degrees(low, high)):
        return True
    return unit != "money" and arithmetic.converts(_CONVERSIONS.get(unit, ()), low, high)


def follows(value: float, unit: str, sources: Grounding, shown: list[float], estimate: bool = False) -> bool:
    """Whether a figure can be worked out from the sources and the other figures `shown` beside it."""
    operands = sources.quantities()
    if not value or len(operands) > MOST_OPERANDS:
        return True
    arithmetic, (low, high) = Arithmetic([*operands, *shown]), _bounds(value, unit, estimate)
    if _restates(arithmetic, unit, low, high):
        return True
    if unit == "%":
        scaled = any(arithmetic.has(low / count, high / count) for count in shown if count > 1)
        return scaled or arithmetic.gives_percent(low, high)
    if not (estimate or unit in _MULTIPLIERS) and (unit == "money" or value.is_integer()):
        # With so many ways to combine numbers, rounding them as well would explain anything.
        low, high = value - _HALF_A_CENT, value + _HALF_A_CENT
    with_rates = unit in ("money", "") or "%" in sources.transcript.case.input
    if (
        arithmetic.adds_up(low, high)
        or arithmetic.multiplies(low, high, with_rates=with_rates)
        or is_total(low, high, shown)
    ):
        return True
    counts = [count for count in arithmetic.operands if count < 1 or (1 < count <= 31 and count == int(count))]
    return unit == "money" and len(operands) <= FEW_OPERANDS and arithmetic.gives_in_two_steps(low, high, counts)
