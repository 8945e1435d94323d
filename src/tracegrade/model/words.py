"""How numbers and text read in every view. What was not recorded reads as unknown."""

import re
from math import floor, log10

UNKNOWN = "unknown"

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str, unsafe: re.Pattern[str] = _UNSAFE) -> str:
    """Spell out the characters that would steer a terminal, reorder a line or break XML."""
    return unsafe.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def one_line(text: str, limit: int = 500) -> str:
    return visible(" ".join(clip(text, limit).split()))


def spaced(name: str) -> str:
    return name.replace("_", " ")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def whole(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def percent(rate: float | None) -> str:
    """Only none is 0% and only all is 100%."""
    if rate is None:
        return UNKNOWN
    if 0 < rate < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < rate < 1 else f"{rate:.1%}".replace(".0%", "%")


def dollars(usd: float | None) -> str:
    """To the cent, or to three digits where that says more."""
    if usd is None:
        return UNKNOWN
    return f"${usd:,.{max(2, 2 - floor(log10(usd))) if usd > 0 else 2}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if 0 < ms < 0.1:
        return "<0.1 ms"
    if ms < 999.5:
        return f"{ms:.{1 if ms < 10 else 0}f} ms"
    return f"{ms / 1000:.1f} s" if ms < 120_000 else f"{ms / 60_000:,.1f} min"
