"""Conversations as OpenAI's or Anthropic's `messages`, one a row. They record no time and no usage."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec.json import encode

from tracegrade.model.spans import Attributes, Record, Span
from tracegrade.otlp.problems import Report, Unrecognised
from tracegrade.otlp.values import TRACE_DIGITS, plain
from tracegrade.sources.exports.cells import Row, cell_text, flattened, foreign_id, nested, present

_CONTENT = ("messages", "system", "tools", "model", "functions", "response")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "bot": "assistant"}
_WHOLE_PROMPTS = 32
"""Each call's prompt repeats the turn so far. After this many, only the turn's last call has all of it."""
_LONGEST_LABEL = 200


def recognises(keys: frozenset[str]) -> bool:
    """A golden case may have messages too."""
    return "messages" in keys and not any(key.startswith("expected") for key in keys)


class Conversations:
    """Rows are counted, so that two conversations with the same words stay two."""

    def __init__(self) -> None:
        self._count = 0

    def read(self, row: Row, report: Report) -> list[Record]:
        messages = nested(row.get("messages"))
        if type(messages) is not list or not all(map(_is_message, messages)):
            raise Unrecognised
        messages = [_tidied(message) for message in (*messages, *_reply_beside(row))]
        self._count += 1
        # Rows may name the same trace, so their spans' ids differ.
        prefix = foreign_id(encode(row).decode(), 10)
        own_id = foreign_id(f"{self._count}:{prefix}", TRACE_DIGITS)
        root_id = f"{prefix}{1:06x}"
        labels = _labels(row) | {
            "gen_ai.conversation.id": _first(row, "conversation_id", "session_id", "thread_id", "id") or own_id
        }
        call = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": _first(row, "model"),
            "gen_ai.system_instructions": cell_text(row.get("system") or None),
            "gen_ai.tool.definitions": cell_text(row.get("tools") or None),
        }
        texts = [encode(message).decode() for message in messages]
        if not (turns := list(pairwise([*_turn_starts(messages), len(messages)]))):
            raise Unrecognised
        records: list[Record] = []
        for number, (start, end) in enumerate(turns):
            # Feedback names a conversation by its own trace id, and is about its last answer.
            given_id = _first(row, "trace_id") if end == len(messages) else None
            # Runs without a time are listed in the order of their ids, so ours begin with the row and the turn.
            place = f"{self._count % 16**6:06x}{min(number, 255):02x}"
            trace_id = foreign_id(given_id or place + foreign_id(f"{own_id}/{number}", 24), TRACE_DIGITS)
            exchanges = list(_exchanges(messages, texts, start, end))
            root = {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.input.messages": None if exchanges else _array(texts[:end]),
            }
            records.append(Span(trace_id, root_id, "", "invoke_agent", 0, 0, present(labels | root)))
            for index, (prompt, reply) in enumerate(exchanges, 2):
                attributes = present(call | {"gen_ai.input.messages": prompt, "gen_ai.output.messages": reply})
                records.append(Span(trace_id, f"{prefix}{index:06x}", root_id, "chat", 0, 0, attributes))
        return records


def _reply_beside(row: Row) -> list[Row]:
    """A log of requests has the last reply in the API's response, beside the messages that were sent."""
    response = nested(row.get("response"))
    choices = response.get("choices") if type(response) is dict else None
    reply = choices[0].get("message") if type(choices) is list and choices and type(choices[0]) is dict else response
    return [reply] if type(reply) is dict and reply.get("role") == "assistant" else []


def _tidied(message: Row) -> Row:
    given = {key: value for key, value in message.items() if value is not None}
    if type(role := given.get("role")) is str:
        given["role"] = _ROLES.get(role := role.strip().lower(), role)
    return given


def _is_message(message: Any) -> bool:
    return type(message) is dict and (type(message.get("role")) is str or _is_item(message))


def _is_item(message: Row) -> bool:
    """The Responses API has calls and their results between its messages."""
    return str(message.get("type")).endswith(("_call", "_call_output", "reasoning"))


def _is_models(message: Row) -> bool:
    return message.get("role") == "assistant" or (_is_item(message) and not message["type"].endswith("_output"))


def _is_users(message: Row) -> bool:
    """Anthropic has tool results in the user's role."""
    parts = message["content"] if type(message.get("content")) is list else []
    return message.get("role") == "user" and not any(
        type(part) is dict and part.get("type") == "tool_result" for part in parts
    )


def _turn_starts(messages: list[Row]) -> Iterator[int]:
    """Several messages from the user with no reply between them are one turn."""
    answered = True
    for index, message in enumerate(messages):
        if answered and _is_users(message):
            yield index
        answered = _is_models(message) or (answered and not _is_users(message))


def _exchanges(messages: list[Row], texts: list[str], start: int, end: int) -> Iterator[tuple[str, str]]:
    """The prompt and reply of each model call in a turn."""
    calls = [
        index
        for index in range(start + 1, end)
        if _is_models(messages[index]) and not _continues(messages[index - 1], messages[index])
    ]
    for number, (index, limit) in enumerate(pairwise([*calls, end])):
        is_whole = number < _WHOLE_PROMPTS or limit == end
        prompt = texts[:index] if is_whole else texts[: calls[0]] + texts[calls[number - 1] : index]
        yield _array(prompt), _array([texts[own] for own in range(index, limit) if _is_models(messages[own])])


def _continues(earlier: Row, message: Row) -> bool:
    return _is_models(earlier) and (_is_item(earlier) or _is_item(message))


def _array(texts: list[str]) -> str:
    return f"[{','.join(texts)}]"


def _first(row: Row, *keys: str) -> str | None:
    return next((str(row[key]) for key in keys if isinstance(row.get(key), str | int) and row[key] != ""), None)


def _labels(row: Row) -> Attributes:
    """The row's other short values, and those in its metadata, to select and group by."""
    metadata = nested(row.get("metadata"))
    given = {key: value for key, value in row.items() if key not in _CONTENT and not isinstance(value, dict | list)}
    given |= flattened(metadata) if type(metadata) is dict else {}
    return {
        key: plain(value) for key, value in given.items() if value is not None and len(str(value)) <= _LONGEST_LABEL
    }
