"""How numbers and text read in every view. What was not recorded reads as unknown."""

import re
from math import floor, log10

UNKNOWN = "unknown"

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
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


def rounded(number: int | None) -> str:
    """To three digits, as in 12.3M."""
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number is not None and number >= max(size * 0.9995, 10_000):
            return f"{number / size:.3g}{suffix}"
    return whole(number)


def period(ms: int) -> str:
    """In the largest unit that divides it."""
    units = {"day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1_000, "millisecond": 1}
    return next(count(ms // size, unit) for unit, size in units.items() if ms % size == 0)


def day_and_time(timestamp: str | None) -> str:
    """Without the year, as in Jan 2 13:05:09."""
    if timestamp is None:
        return UNKNOWN
    return f"{_MONTHS[int(timestamp[5:7]) - 1]} {int(timestamp[8:10])} {timestamp[11:19]}"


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
