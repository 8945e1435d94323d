"""Ids and attribute values in the one form that model.spans describes."""

from binascii import a2b_base64, b2a_base64
from codecs import iterdecode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from math import isfinite
from typing import Annotated, Any, TypeAlias

from msgspec import Meta

from tracegrade.model.spans import KIND_UNSET, STATUS_ERROR, STATUS_OK, STATUS_UNSET, Attributes, Event
from tracegrade.otlp.problems import MAX_NESTING, MIB, TOO_DEEP, Damage

Nanoseconds: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Microseconds: TypeAlias = Annotated[int, Meta(ge=0, le=2**62 // 1000)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**32)]

TRACE_DIGITS, SPAN_DIGITS = 32, 16

_NO_SPAN = "0" * SPAN_DIGITS
_STATUSES: dict[int | str, int] = {
    spelling: code
    for code, name in ((STATUS_OK, "OK"), (STATUS_ERROR, "ERROR"))
    for spelling in (code, str(code), name, f"STATUS_CODE_{name}")
}
_KINDS: dict[int | str | None, int] = {
    spelling: code
    for code, name in enumerate(("INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"), 1)
    for spelling in (code, str(code), name, name.lower(), name.title(), f"SPAN_KIND_{name}", f"SpanKind.{name}")
}


def span_kind(spelling: int | str | None) -> int:
    return _KINDS.get(spelling, KIND_UNSET)


def status_code(spelling: int | str) -> int:
    return _STATUSES.get(spelling.upper() if isinstance(spelling, str) else spelling, STATUS_UNSET)


def checked_time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < 2**63:
        raise Damage("its time is out of range")
    return nanoseconds


def hex_id(text: str, digits: int) -> str:
    """An id given in hex or base64. An id of zeros means none."""
    if not text:
        return ""
    try:
        raw = bytes.fromhex(text if len(text) == digits else text.removeprefix("0x").zfill(digits))
    except ValueError:
        raw = _from_base64(text)
    if len(raw) * 2 != digits and len(raw) != SPAN_DIGITS // 2:
        raise Damage(f"{text[:40]!r} is not an id of {digits} hex digits, nor one in base64")
    return raw.hex().zfill(digits) if any(raw) else ""


def _from_base64(text: str) -> bytes:
    try:
        return a2b_base64(text.replace("-", "+").replace("_", "/") + "==") if len(text) in (11, 12, 22, 24) else b""
    except ValueError:
        return b""


def span_ids(trace: str, span: str, parent: str) -> tuple[str, str, str]:
    if len(trace) == TRACE_DIGITS and len(span) == SPAN_DIGITS and len(parent) in (0, SPAN_DIGITS):
        digits = f"{trace}{span}{parent}"
        if not digits.encode().translate(None, b"0123456789abcdef") and _NO_SPAN not in digits:
            return trace, span, parent
    trace, span = hex_id(trace, TRACE_DIGITS), hex_id(span, SPAN_DIGITS)
    if not (trace and span):
        raise Damage("it has no span id" if trace else "it has no trace id")
    return trace, span, hex_id(parent, SPAN_DIGITS)


def span_links(ids: Iterable[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    """A link may name no span, which is no reason to lose the span that holds it."""
    links = []
    for trace, span in ids:
        with suppress(Damage):
            links.append(span_ids(trace, span, "")[:2])
    return tuple(links)


def whole_text(text: str) -> str:
    """Text in which half a surrogate pair has become U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_utf8(data: bytes | memoryview) -> bytes:
    """UTF-8 in which broken characters have become U+FFFD. It works in steps, as decoded text may be 4 times larger."""
    steps = (bytes(data[start : start + MIB]) for start in range(0, len(data), MIB))
    whole = BytesIO()
    whole.writelines(text.encode() for text in iterdecode(steps, "utf-8", "replace"))
    return whole.getvalue()


def plain(value: object, depth: int = 0) -> Any:
    """Any Python value as JSON data. Numbers that JSON or 64 bits cannot hold become text."""
    if isinstance(value, str):
        return whole_text(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, float):
        return float(value) if isfinite(value) else {"inf": "Infinity", "-inf": "-Infinity"}.get(str(value), "NaN")
    if isinstance(value, bytes):
        return b2a_base64(value, newline=False).decode()
    if isinstance(value, Mapping):
        return plain_attributes(value, deeper(depth))
    if isinstance(value, Sequence):
        return [plain(item, deeper(depth)) for item in value]
    return whole_text(str(value))


def plain_attributes(attributes: Mapping[str, object] | None, depth: int = 0) -> Attributes:
    return {whole_text(str(key)): plain(value, depth) for key, value in (attributes or {}).items()}


def json_attributes(decoded: dict[str, Any]) -> Attributes:
    """Of an object that msgspec decoded, whose texts are whole already."""
    return {key: value if type(value) is str else plain(value) for key, value in decoded.items()}


def deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise Damage(TOO_DEEP)
    return depth + 1


def log_event(name: str, time_ns: int, attributes: Attributes, body: Any) -> Event:
    older_name = attributes.get("event.name")
    return Event(name or (older_name if isinstance(older_name, str) else ""), time_ns, attributes, body)
