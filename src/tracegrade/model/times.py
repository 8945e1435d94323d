"""Moments as records hold them and as people type them."""

import re
from datetime import datetime, timedelta, timezone

from tracegrade.model.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_UNITS = {
    name: timedelta(**{unit: 1})
    for unit, short in {"seconds": "s sec", "minutes": "m min", "hours": "h hr", "days": "d", "weeks": "w"}.items()
    for name in (unit, unit[:-1], *short.split(), *(f"{name}s" for name in short.split() if len(name) > 1))
}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([a-z]+) ?"
_MOMENT = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?"
    r" ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?"
)
_HELP = "Write a date such as 2027-01-02, a time such as 2027-01-02T13:05+01:00, or an age such as 90m, 12h or 7d."


def parse_time(text: str) -> datetime:
    """ISO 8601, as in a run's `started_at`."""
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def unix_ns(moment: datetime) -> int:
    """A time without a zone is UTC, as in traces."""
    return (moment.replace(tzinfo=moment.tzinfo or timezone.utc) - _EPOCH) // timedelta(microseconds=1) * 1000


def typed_ns(text: str) -> int:
    """An age counts from now."""
    try:
        return unix_ns(parse_moment(text, datetime.now(timezone.utc)))
    except ValueError as error:
        raise InputError(str(error)) from None


def typed_ms(text: str) -> int:
    return typed_ns(text) // 10**6


def parse_moment(text: str, now: datetime) -> datetime:
    """A time without a zone is UTC, as in traces."""
    typed = " ".join(text.lower().split())
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    words = {"now": now, "today": midnight, "yesterday": midnight - timedelta(days=1)}
    if re.search(r"\dM\b", text):
        raise ValueError(f"{text!r} is ambiguous: M may be minutes or months. {_HELP}")
    try:
        if typed in words:
            return words[typed]
        if match := _MOMENT.fullmatch(typed):
            return _moment(match)
        if re.fullmatch(r"1\d{9}(\d{3})*", typed):  # Unix time, in seconds or any finer unit
            return datetime.fromtimestamp(int(typed) / 10 ** (len(typed) - 10), timezone.utc)
        age = typed.removeprefix("now").removeprefix("-").removesuffix(" ago")
        amounts = re.findall(_AMOUNT, age) if re.fullmatch(f"(?:{_AMOUNT})+", age) else []
        if amounts and all(unit in _UNITS for _, unit in amounts):
            return now - sum((float(number) * _UNITS[unit] for number, unit in amounts), timedelta())
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{text!r} is no real time: {error}. {_HELP}") from None
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d+", typed):
        raise ValueError(f"{text!r} does not start with the year, and such dates are ambiguous. {_HELP}")
    raise ValueError(f"{text!r} is not a time in a known form. {_HELP}")


def _moment(match: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (int(field or 0) for field in match.groups()[:6])
    fraction, sign, zone_hours, zone_minutes = match.groups()[6:]
    offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    zone = timezone(-offset if sign == "-" else offset)
    return datetime(year, month, day, hour, minute, second, int((fraction or "").ljust(6, "0")[:6]), zone)
