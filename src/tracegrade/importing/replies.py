"""What a model's reply is by its form: something said to a person, or a label, data or a comment for a program."""

import re
from typing import Any

from tracegrade.dialects.values import decode
from tracegrade.importing.turns import ends_a_sentence
from tracegrade.model.patterns import pattern

_VERDICT_KEY = pattern(
    r"^is[_A-Z]|safe|flag|allow|block|pass|verdict|score|violat|approv|categor|label|intent|route|title|suggest|follow"
    r"|questions|next|team"
)
_SAFETY = pattern("safe|flagged|allowed|block|violat|jailbreak|injection|toxic|abus|harm|topic", re.IGNORECASE)
_YES_OR_NO = pattern(
    r"\W{0,2}(yes|no|true|false|(?:un)?safe|pass|fail|allow|block|ja|nein|nee|oui|non|s[iíì]m?|não|tak|nie|да|нет)\W{0,3}",
    re.IGNORECASE,
)
_EITHER = pattern(r"\b(\w{2,6})\W{0,3}(?:/|\b(?:or|oder|ou|o|of|lub|или)\b)\W{0,3}(\w{2,6})\b")
_COMMENTARY = pattern(
    r"\W*(?:(?:PASS|FAIL|(?:UN)?SAFE|APPROVED|REJECTED)\b|(?i:(?:score|rating|verdict|title|sentiment)\W{0,2}:"
    r"|(?:(?:un)?safe|approved|passed|compliant|no (?:issues|violations|problems)(?: found| detected)?)\W*\Z"
    r"|(?:the )?user (?:is|has|was|\w+(?:ed|s))\b|(?:the )?(?:customer|caller) (?:ask|want|inquir|enquir)"
    r"|(?:customer|caller) \w+ed\b"
    r"|(?:the|this) (?:assistant|reply|response|conversation)\b(?! time| rate)"
    r"|(?:the|this) answer (?:is (?:not )?(?:grounded|supported|accurate|relevant|faithful)|does|addresses)))"
)
_FENCED = pattern(r"\s*```(?:json)?\s(.*)```\s*", re.DOTALL)
_WORD = pattern(r"\d+|[^\W\d_]{4,5}")
"""Five letters stand for a word's stem, and for a phrase where words have no spaces between them."""


def _data_in(text: str | None) -> Any:
    fenced = _FENCED.fullmatch(text or "")
    return decode(fenced[1].strip() if fenced else text)


def is_verdict(text: str) -> bool:
    data = _data_in(text)
    return type(data) is dict and any(type(value) is bool and _VERDICT_KEY.search(key) for key, value in data.items())


def is_guardrails_verdict(text: str, instructions: str | None) -> bool:
    """A flag about safety, or a word for yes or no that the instructions offer as one of two."""
    if text.startswith(("{", "```")):
        data = _data_in(text)
        return type(data) is dict and any(type(said) is bool and _SAFETY.search(key) for key, said in data.items())
    if not (instructions and (word := _YES_OR_NO.fullmatch(text))):
        return False
    return any(word[1].lower() in pair for pair in _EITHER.findall(instructions[:2000].lower()))


def is_label(text: str | None) -> bool:
    """A verdict, a category or a title, as opposed to something that is said to a person."""
    text = (text or "").strip()
    data = _data_in(text)
    if type(data) is dict:
        return any(map(_VERDICT_KEY.search, data))
    if type(data) is list:
        return bool(data) and all(type(item) is str and item.endswith("?") for item in data)
    if text[:1] == text[-1:] == '"':
        text = text[1:-1]
    words = len(text.split())
    return 0 < words <= 6 and len(text) < 60 and (not ends_a_sentence(text) or text.isupper())


def is_data(text: str | None) -> bool:
    return type(_data_in(text)) in (dict, list)


def is_prose(text: str) -> bool:
    """Whether it has a sentence, or is too long for a title or a few suggestions."""
    return not is_data(text) and (len(text) > 160 or any(map(ends_a_sentence, text.splitlines())))


def is_commentary(text: str) -> bool:
    """Whether it gives a verdict, or speaks of the user or the answer from outside."""
    return _COMMENTARY.match(text) is not None


def shares_words(later: str, earlier: str) -> bool:
    """Whether it repeats any word or figure."""
    earlier = earlier.lower()
    return any(word in earlier for word in _WORD.findall(later.lower(), 0, 2000))
