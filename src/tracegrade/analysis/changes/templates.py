"""Texts as templates: the phrases that runs share, whatever dates, names and documents each run fills in."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple, TypeAlias

from tracegrade.evaluators.detectors.prose import sentences

Phrase: TypeAlias = tuple[str, str, str]
"""A word between its neighbours."""

SLOT = "{…}"

_MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
)
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?\b"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?(?:Z| ?[-+]\d\d:?\d\d| [A-Z]{1,3}T\b| UTC)?"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|{_MONTH} \d{{4}}"
    rf"|{_MONTH} +\d\d?(?:st|nd|rd|th)?\b(?:,? \d{{4}})?|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}(?:,? \d{{4}})?"
)
# A weekday or a time of day alone is a date only after words such as "today is": opening hours are a rule.
_DATE = re.compile(
    rf"\b(?:{_WEEKDAY},? )?(?:{_DAY})(?:(?:T|,? | at ){_CLOCK})?(?:,? \(?{_WEEKDAY}\)?)?|\b1\d{{9}}(?:\d{{3}}|\.\d+)?\b"
    rf"|(?P<lead>(?i:\b(?:today|it|time|now|day)(?: is|:|'s)) )(?:{_WEEKDAY}(?!,? (?:{_DAY}))|{_CLOCK})"
)
_ID = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")
_MAY_VARY = re.compile(r"\d|day").search
_WORD = re.compile(r"\w+|[^\w\s]")
_COMPARED = 40


@lru_cache(64)
def undated(text: str) -> str:
    return "\n".join(map(_undated_line, text.split("\n")))


@lru_cache(2048)
def _undated_line(line: str) -> str:
    if not _MAY_VARY(line):
        return line
    return _DATE.sub(lambda found: (found["lead"] or "") + "{date}", _ID.sub("{id}", line))


class _Sentence(NamedTuple):
    """With the words on either side, so that a sentence which moves makes new phrases."""

    previous: str
    text: str
    following: str

    def phrases(self) -> Iterator[Phrase]:
        words = [self.previous, *_WORD.findall(self.text), self.following]
        return zip(words, words[1:], words[2:], strict=False)


@lru_cache(64)
def _sentences(text: str) -> list[_Sentence]:
    texts = sentences(text)
    ends = [("", ""), *map(_first_and_last_word, texts), ("", "")]
    return [_Sentence(ends[at][1], each, ends[at + 2][0]) for at, each in enumerate(texts)]


@lru_cache(4096)
def _first_and_last_word(sentence: str) -> tuple[str, str]:
    return _WORD.findall(sentence[:40])[0], _WORD.findall(sentence[-40:])[-1]


def _holders(texts: Sequence[str]) -> dict[Phrase, int]:
    """For each phrase, a bit for each text that has it."""
    by_text: defaultdict[str, int] = defaultdict(int)
    for position, text in enumerate(texts):
        by_text[text] |= 1 << position
    by_sentence: defaultdict[_Sentence, int] = defaultdict(int)
    for text, bits in by_text.items():
        for sentence in _sentences(text):
            by_sentence[sentence] |= bits
    by_phrase: defaultdict[Phrase, int] = defaultdict(int)
    for sentence, bits in by_sentence.items():
        for phrase in sentence.phrases():
            by_phrase[phrase] |= bits
    return by_phrase


def passages(texts: Sequence[str], fewest: int) -> dict[int, list[Phrase]]:
    """Phrases that come and go together, by the bits of the texts that have them: at least `fewest`, but not all."""
    found: defaultdict[int, list[Phrase]] = defaultdict(list)
    for phrase, bits in _holders(texts).items() if len(set(texts)) > 1 else ():
        if fewest <= bits.bit_count() < len(texts):
            found[bits].append(phrase)
    return found


class Edit(NamedTuple):
    removed: list[str]
    added: list[str]
    """Sentences, with `SLOT` for what varies by run. The same on both sides when they only moved."""
    growth: int
    """In characters."""

    @property
    def diff(self) -> list[str]:
        return [f"- {each}" for each in self.removed] + [f"+ {each}" for each in self.added]


def edit_between(before: Sequence[str], after: Sequence[str], lost: set[Phrase], gained: set[Phrase]) -> Edit:
    """The sentences behind these phrases, from a pair of texts that have them and are otherwise most alike."""
    new = max(_commonest(after), key=lambda text: len(_phrases(text) & gained) - len(_phrases(text) & lost))
    wanted = _phrases(new) - gained | lost
    old = max(_commonest(before), key=lambda text: len(_phrases(text) & wanted) - len(_phrases(text) & gained))
    olds, news = _template(old, before, lost, gained), _template(new, after, gained, lost)
    old_texts, new_texts = [text for text, _ in olds], [text for text, _ in news]
    kept = {sentence.text for sentence in _sentences(old)} & {sentence.text for sentence in _sentences(new)}
    shared = {SLOT, *({*old_texts} & {*new_texts})}
    for texts, whole in ((old_texts, old), (new_texts, new)):
        shared |= {text for text, sentence in zip(texts, _sentences(whole), strict=True) if sentence.text in kept}
    removed, added, moved = [], [], []
    for tag, first, last, start, end in SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_opcodes():
        if tag != "equal" and any(touched for _, touched in (*olds[first:last], *news[start:end])):
            removed += [text for text in old_texts[first:last] if text not in shared]
            added += [text for text in new_texts[start:end] if text not in shared]
            moved += [text for text in new_texts[start:end] if text != SLOT]
    if not (removed or added):
        removed = added = moved
    return Edit(list(dict.fromkeys(removed)), list(dict.fromkeys(added)), len(new) - len(old))


def _commonest(texts: Iterable[str]) -> list[str]:
    return [text for text, _ in Counter(texts).most_common(_COMPARED)]


def _phrases(text: str) -> set[Phrase]:
    return {phrase for sentence in set(_sentences(text)) for phrase in sentence.phrases()}


def _template(text: str, side: Sequence[str], changed: set[Phrase], absent: set[Phrase]) -> list[tuple[str, bool]]:
    """Each sentence, with what varies among the side's texts of its kind left out, and whether it was changed."""
    holders, own = _holders(side), _phrases(text)
    alike = (1 << len(side)) - 1
    for bits in [*(holders[phrase] for phrase in changed & own), *(~holders[phrase] for phrase in absent - own)]:
        alike &= bits
    found = []
    for sentence in _sentences(text):
        phrases = list(sentence.phrases())
        shared = [
            False,
            *((holders[phrase] & alike).bit_count() >= 0.75 * alike.bit_count() for phrase in phrases),
            False,
        ]
        words = enumerate(_WORD.finditer(sentence.text))
        shown, end = "", 0
        for fixed, stretch in groupby(words, key=lambda word: any(shared[word[0] : word[0] + 3])):
            matches = [match for _, match in stretch]
            shown += sentence.text[end : matches[-1].end()] if fixed else sentence.text[end : matches[0].start()] + SLOT
            end = matches[-1].end()
        if not re.search(r"\w", shown) and SLOT in shown:
            found.append((SLOT, False))
        else:
            found.append((shown, not changed.isdisjoint(phrases)))
    return found
