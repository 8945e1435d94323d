"""Plain text that a length limit has cut. Unlike cut JSON, it shows no sign by itself."""

from tracegrade.dialects import Operation
from tracegrade.importing.turns import ends_a_sentence

_USUAL_LIMITS = {4095, *(2**power for power in range(7, 21)), *range(500, 100_001, 500)}
_BROKEN = "\ufffd"
_FEWEST_CHARS_PER_TOKEN = 3


def withhold_cut_text(text: str | None, ops: list[Operation], gaps: list[str]) -> str | None:
    """None when it was cut. Then, and when it only may have been, the gap is added."""
    if not text:
        return text
    if gaps and any(op.cut_at == len(text) or (op.cut_mark and text.endswith(op.cut_mark)) for op in ops):
        gaps.append("truncated_attribute")
        return None
    size = _size(text)
    if size is None:
        return text
    holders = [holder for op in ops for holder in (op.span.attributes, *(event.attributes for event in op.span.events))]
    values = {value for holder in holders for value in holder.values() if type(value) is str}
    if text not in values or max(map(len, values)) > size:
        return text
    another_stops_there = any(value != text and _size(value) == size for value in values)
    if ends_a_sentence(text) and not another_stops_there:
        return text
    gaps.append("truncated_attribute")
    written = [(op.tokens.output or 0) - (op.tokens.reasoning or 0) for op in ops if op.kind == "model" and op.tokens]
    was_longer = bool(written) and written[-1] * _FEWEST_CHARS_PER_TOKEN > len(text)
    return None if another_stops_there or was_longer or text.endswith(_BROKEN) or size != len(text) else text


def _size(text: str) -> int | None:
    """The usual limit, in characters or bytes, at which it stops. A limit in bytes may break the last character."""
    if len(text) in _USUAL_LIMITS:
        return len(text)
    if text.isascii():
        return None
    size = len(text.rstrip(_BROKEN).encode(errors="replace"))
    return next((n for n in range(size, size + (4 if text.endswith(_BROKEN) else 1)) if n in _USUAL_LIMITS), None)
