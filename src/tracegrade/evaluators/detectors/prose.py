"""Reading what was said. Every pattern repeats a bounded number of times, so that long texts take linear time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec

from tracegrade.model.patterns import pattern

_EDGE = 6000
"""Rules about wording read this many characters at each end of a longer text."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")  # noqa: RUF001
_SENTENCE = re.compile(r"(?:[^\n.!?。！？]+|[.!?](?!\s))*[.!?。！？]?")  # noqa: RUF001
_WORD = re.compile(r"[^\W_]+")
_ASCII_WORDS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256)).lower()
_NAME_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_ENCODER = msgspec.json.Encoder(enc_hook=repr)
_SORTING_ENCODER = msgspec.json.Encoder(enc_hook=repr, order="deterministic")


def phrases(*alternatives: str) -> re.Pattern[str]:
    """Alternatives that match whole words of lower-case text."""
    return pattern(rf"(?<!\w)(?:{'|'.join(alternatives)})(?!\w)")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(choices: str) -> str:
    """A pattern for one of these, which commas part."""
    return f"(?:{'|'.join(' '.join(choices.split()).split(', '))})"


def as_text(value: Any, *, sort: bool = False) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    try:
        return (_SORTING_ENCODER if sort else _ENCODER).encode(value).decode()
    except (TypeError, ValueError, OverflowError):
        return repr(value)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar of nested data, with the key nearest to it."""
    unfinished: list[Iterator[tuple[Any, Any]]] = [iter([(key, value)])]
    while unfinished:
        for key, value in unfinished[-1]:
            if isinstance(value, (dict, list)):
                unfinished.append(iter(value.items()) if isinstance(value, dict) else zip(repeat(key), value))
                break
            yield str(key), value
        else:
            unfinished.pop()


@lru_cache(128)  # each detector asks for the same request and answer, and the next turn for them again
def spoken(text: str) -> str:
    """What a message says in its own voice: without code blocks, emphasis or the JSON around it."""
    if len(text := _unwrapped(text)) > 2 * _EDGE:
        text = f"{text[:_EDGE].rpartition(' ')[0]}\n{text[-_EDGE:].partition(' ')[2]}"
    if not text.isascii():
        text = text.replace("\u2019", "'").replace("\u202f", " ").replace("\xa0", " ").replace("\u2011", "-")
    return text.replace("****", "••••").replace("**", "")


def is_spoken_whole(text: str) -> bool:
    return len(text) <= 2 * _EDGE or len(_unwrapped(text)) <= 2 * _EDGE


def _unwrapped(text: str) -> str:
    if text.lstrip()[:1] == "{":
        try:
            text = "\n".join(str(value) for _, value in leaves(msgspec.json.decode(text)))
        except (ValueError, RecursionError):
            text = text.replace("\\n", "\n")
    return "\n".join(text.split("```")[::2]) if "```" in text else text


@lru_cache(32)
def sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE.findall(text))))


def words(text: str) -> list[str]:
    return text.encode().translate(_ASCII_WORDS).decode().split() if text.isascii() else _WORD.findall(text.lower())


@lru_cache(4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of an identifier in any style: `email.send_email`, `createLead`, `HTTP-Post`."""
    return tuple(part.lower() for part in _NAME_PART.findall(name[:200]))


@lru_cache(8192)
def stem(word: str) -> str:
    """Enough of an English word for booked, booking and books to meet."""
    for ending in ("ation", "ment", "ing", "ied", "ies", "ed", "es", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def around(text: str, start: int, end: int) -> str:
    """A quotation of the sentence that holds this stretch."""
    before, after = text[max(0, start - 90) : start], text[end : end + 60]
    return _SENTENCE_END.split(before)[-1] + text[start:end] + _SENTENCE_END.split(after)[0]


REDACTION = pattern(r"(?i)(?:[\[<]|__)(?:redacted|masked|filtered|scrubbed|hidden)|(?<![^\s\"'])\*{3,}(?![^\s\"'.,])")
"""What stands for a value that was kept out of the trace."""
MASK = pattern(rf"{REDACTION.pattern}|[\[<](?:email|phone|person|name|address|card|credit|ssn|iban|pii)\w{{0,20}}[\]>]")
"""Also what may instead be a placeholder that the model wrote."""

AS_EXAMPLE = pattern(r"(?:e\.g\.|for example|for instance|such as|example:|\blike|\bformat:?)[^\n]{0,45}$")
"""At the end of the text before a value, it marks the value as an illustration."""
