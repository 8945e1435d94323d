"""What content may leave the process, and in what form."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat
from typing import Any

import msgspec

from tracegrade.telemetry.tracer.values import ITEM_SIZE, to_json, to_text

TRUNCATED = "tracegrade.truncated"
DEFAULT_MAX_LENGTH = 65_536

_log = logging.getLogger("tracegrade")

# The words of the message format. They are nobody's data, and a message is unreadable without them.
_FORMAT_WORDS = frozenset(
    {"role", "system", "user", "assistant", "tool", "parts", "type", "text", "content", "id", "name", "score"}
    | {"tool_call", "tool_calls", "tool_call_response", "function", "arguments", "response"}
)


def content_requested() -> bool:
    setting = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return setting.strip().upper() in ("SPAN_ONLY", "SPAN_AND_EVENT", "TRUE")


@dataclass(frozen=True)
class ContentPolicy:
    exported: bool
    redact: Callable[[str], str] | None
    max_length: int

    @cached_property
    def copied_size(self) -> int:
        """Far more than is exported, so that redaction sees whole texts before they are shortened."""
        return self.max_length * ITEM_SIZE

    def release(self, content: dict[str, str], provider_limit: int | None = None) -> dict[str, Any]:
        """Content attributes as they may be exported: redacted, then shortened. Nothing, if redaction fails."""
        if not self.exported:
            return {}
        limit = min(self.max_length, provider_limit) if provider_limit else self.max_length
        released: dict[str, Any] = {}
        try:
            for key, text in content.items():
                if self.redact:
                    value, render = _parse(text)
                    text = render(_redacted(value, self.redact))
                if len(text) > limit:
                    text = _shortened(text, limit)
                    released[TRUNCATED] = True
                released[key] = text
        except Exception as error:
            # Only the type: the error's text may quote the content.
            _log.warning("Redaction raised %s, so a span is exported without content.", type(error).__name__)
            return {}
        return released


def _parse(text: str) -> tuple[Any, Callable[[Any], str]]:
    """The value in an attribute, which is JSON or plain text, and the function that writes it back."""
    try:
        return msgspec.json.decode(text), to_json
    except ValueError:
        return text, to_text


def _redacted(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_redacted(key, redact): _redacted(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, redact) for item in value]
    if value is None or isinstance(value, bool) or value in _FORMAT_WORDS:
        return value
    text = redact(str(value))
    if not isinstance(text, str):
        raise TypeError("redact must return text")
    return value if text == str(value) else to_text(text)


def _shortened(text: str, limit: int) -> str:
    value, render = _parse(text)
    size = limit
    while len(text) > limit and size:
        size = size * 3 // 4
        # Each value takes two characters at least, so an attempt with more of them is given up early.
        with suppress(StopIteration):
            text = render(_cut(value, size, repeat(None, limit // 2 + 1)))
    return text if len(text) <= limit else ""


def _cut(value: Any, size: int, room: Iterator[None]) -> Any:
    """The value with no text, list or object longer than `size`. Each value in it takes one item of `room`."""
    next(room)
    if isinstance(value, dict):
        return {key: _cut(item, size, room) for key, item in islice(value.items(), size)}
    if isinstance(value, list):
        # The end of a conversation is the turn that is being answered.
        is_chat = value and isinstance(value[0], dict) and "role" in value[0]
        kept = value[max(len(value) - size, 0) :] if is_chat else value[:size]
        return [_cut(item, size, room) for item in kept]
    if isinstance(value, str) and len(value) > size and value not in _FORMAT_WORDS:
        return value[:size] + "…"
    return value
