"""Any Python value as JSON text, without raising and without consuming it."""

from collections.abc import Mapping
from typing import Any

import msgspec

_MAX_DEPTH = 32


def _stand_in(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):  # as a key
        return to_json(value)
    if isinstance(value, float):
        return float(value)
    # Never repr(): that of a client can show its key, and that of a lazy query can run it.
    has_text = any("__str__" in vars(base) for base in type(value).__mro__[:-1])
    return to_text(str(value)) if has_text else _type_name(value)


def _type_name(value: Any) -> str:
    return f"<{type(value).__name__}>"


_encode = msgspec.json.Encoder(enc_hook=_stand_in).encode


def to_json(value: Any) -> str:
    try:
        return _encode(value).decode()
    except Exception:
        return _encode(_salvage(value, ())).decode()


def to_text(value: Any) -> str:
    """Text as it is, in a form that UTF-8 can hold; anything else as JSON."""
    return str.encode(value, errors="replace").decode() if isinstance(value, str) else to_json(value)


def _salvage(value: Any, parents: tuple[int, ...]) -> Any:
    """What can be kept of a value with cycles, odd keys, lone surrogates or members that raise."""
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return _type_name(value)
    parents = (*parents, id(value))
    try:
        if isinstance(value, dict):
            return {to_text(key): _salvage(item, parents) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [_salvage(item, parents) for item in value]
        return to_text(value) if isinstance(value, str) else msgspec.Raw(_encode(value))
    except Exception:
        return _type_name(value)


def to_messages(value: Any, role: str) -> str:
    """A value as the conventions' list of messages. Chat messages keep their roles, and a provider's shapes."""
    messages = [value] if _is_message(value) else value
    if not is_chat(messages):
        messages = [{"role": role, "content": to_text(value)}]
    return to_json([_with_parts(message) for message in messages])


def is_chat(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_is_message, value))


def _is_message(value: Any) -> bool:
    if isinstance(value, dict):
        return "role" in value and not value.keys().isdisjoint(("content", "parts", "tool_calls"))
    return hasattr(type(value), "model_dump") and hasattr(value, "role") and hasattr(value, "content")


def _with_parts(message: Any) -> Any:
    if isinstance(message, dict) and len(message) == 2 and isinstance(message.get("content"), str):
        return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
    return message


def to_documents(value: Any) -> str:
    return to_json([_document(each) for each in (value if isinstance(value, list | tuple) else [value])])


def _document(document: Any) -> dict[str, Any]:
    """Text, or a mapping or object with the fields that vector stores commonly use."""

    def field(name: str) -> Any:
        return document.get(name) if isinstance(document, Mapping) else getattr(document, name, None)

    content = field("content") or field("page_content") or field("text") or document
    known = {name: value for name in ("id", "score") if (value := field(name)) is not None}
    return {**known, "content": to_text(content)}
