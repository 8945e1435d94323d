"""Reading what was said. Every pattern repeats a bounded number of times, so that long texts take linear time."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import msgspec

_EDGE = 6000
"""Rules about wording read this many characters at each end of a longer text."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")  # noqa: RUF001
_WORD = re.compile(r"[^\W_]+")
_NAME_PART = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_ENCODER = msgspec.json.Encoder(enc_hook=repr)
_SORTING_ENCODER = msgspec.json.Encoder(enc_hook=repr, order="deterministic")


class Phrases:
    """Alternatives that match whole words of lower-case text. Compiled on first use, to keep the start quick."""

    def __init__(self, *alternatives: str) -> None:
        self._source = rf"(?<!\w)(?:{'|'.join(alternatives)})(?!\w)"

    @cached_property
    def search(self) -> Callable[[str], re.Match[str] | None]:
        return re.compile(self._source).search

    @cached_property
    def match(self) -> Callable[[str], re.Match[str] | None]:
        return re.compile(self._source).match

    @cached_property
    def finditer(self) -> Callable[[str], Iterator[re.Match[str]]]:
        return re.compile(self._source).finditer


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
    waiting = [(key, value)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(str(name), item) for name, item in reversed(value.items())]
        elif isinstance(value, list):
            waiting += [(key, item) for item in reversed(value)]
        else:
            yield key, value


@lru_cache(2)  # each detector asks for the same request and answer
def spoken(text: str) -> str:
    """What a message says in its own voice: without code blocks, emphasis or the JSON around it."""
    if text.lstrip()[:1] == "{":
        try:
            text = "\n".join(str(value) for _, value in leaves(msgspec.json.decode(text)))
        except (ValueError, RecursionError):
            text = text.replace("\\n", "\n")
    if "```" in text:
        text = "\n".join(text.split("```")[::2])
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE].rpartition(' ')[0]}\n{text[-_EDGE:].partition(' ')[2]}"
    if not text.isascii():
        text = text.replace("\u2019", "'").replace("\u202f", " ").replace("\xa0", " ").replace("\u2011", "-")
    return text.replace("****", "••••").replace("**", "")


@lru_cache(2)
def sentences(text: str) -> list[str]:
    return [stripped for part in _SENTENCE_END.split(text) if (stripped := part.strip())]


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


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


AS_EXAMPLE = re.compile(r"(?:e\.g\.|for example|for instance|such as|example:|\blike|\bformat:?)[^\n]{0,45}$")
"""At the end of the text before a value, it marks the value as an illustration."""
