"""What a run's annotations say of it: good, bad or neither, and what the answer should have been."""

import re
import unicodedata
from collections.abc import Iterable

from tracegrade.model.annotations import Annotation
from tracegrade.model.patterns import pattern

_WORDS = {
    True: "pass passed p yes y true t ok good correct up thumbs_up like liked positive helpful 1 +1 ✓ ✔ ✅ 👍",
    False: "fail failed f no n false bad incorrect wrong down thumbs_down dislike disliked negative unhelpful 0 -1 "
    "✗ ✘ ❌ 👎",
    None: "? - n/a na unsure skip unknown_scale",
}
LABEL_WORDS = {word: good for good, words in _WORDS.items() for word in words.split()}
"""Whether each calls a run good. Look up `label_word(text)`."""

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # editors curl them as people type
_SKIN_TONES = "".join(map(chr, range(0x1F3FB, 0x1F400)))
_OUT_OF_FIVE = pattern(r"(?<![a-z])(?:stars?|csat)(?![a-z])", re.IGNORECASE)
_RATING = pattern(r"(?<![a-z])(?:rating|nps)(?![a-z])", re.IGNORECASE)
"""Its 1 is the best of 0 and 1, and the worst of 1 to 5."""
_COUNTS_A_FAULT = pattern(r"hallucinat|toxic|harm|bias|error|refus|frustrat|leak|cost|latency|count", re.IGNORECASE)
_CORRECTION = pattern(r"correction|(?:corrected|expected|correct)[ _-]?(?:output|answer|response)", re.IGNORECASE)


def plain_text(text: str) -> str:
    """What was typed, without regard to case, spacing or the shape of quotes."""
    straight = text if text.isascii() else unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES)
    return " ".join(straight.casefold().split())


def label_word(text: str) -> str:
    """Without stray marks, or the decimals that a spreadsheet's number format adds."""
    word = unicodedata.normalize("NFKC", text).lower().strip().lstrip("'").rstrip(f".!\ufe0f {_SKIN_TONES}")
    return re.sub(r"(?<=^[01])([.,]0+)?(e\+0+)?$", "", re.sub(r"(?<=\w)[ -](?=\w)", "_", word))


def is_good(annotation: Annotation, answer: str | None) -> bool | None:
    """Of the run that gave `answer`. None when it does not say, or when its scale or direction would be a guess."""
    word, score = label_word(annotation.label or ""), annotation.score
    if _COUNTS_A_FAULT.search(annotation.name):  # "yes" and 1 may well be bad
        return {"pass": True, "fail": False}.get(word)
    if _OUT_OF_FIVE.search(annotation.name):
        return None if score is None or not 1 <= score <= 5 or 2 < score < 4 else score >= 4
    due = _corrected_text(annotation) if is_correction(annotation) and score is None else None
    if due and (word not in LABEL_WORDS or due == annotation.label):
        return _agrees(answer, due, is_reference=_is_reference(annotation))
    if word in LABEL_WORDS:
        return LABEL_WORDS[word]
    if score is None or not -1 <= score <= 1:
        return None
    return None if score == 1 and _RATING.search(annotation.name) else score >= 0.5


def _agrees(answer: str | None, due: str, *, is_reference: bool) -> bool | None:
    """Whoever corrects an answer has seen it. A reference may have been written first, and be only the gist."""
    if answer is None:
        return None if is_reference else False
    said, wanted = (plain_text(text).rstrip(".!") for text in (answer, due))
    if said == wanted:
        return True
    return None if is_reference and re.search(rf"(?<!\w){re.escape(wanted)}(?!\w)", said) else False


def ratings(annotations: Iterable[Annotation], answer: str | None) -> dict[str, bool]:
    """By name, whether the run is good. Each author's latest word counts, and one bad outweighs any good."""
    latest: dict[tuple[str, str | None], bool | None] = {}
    for annotation in _oldest_first(annotations):
        if annotation.score is not None or annotation.label or is_correction(annotation):  # A comment retracts nothing.
            latest[annotation.name, annotation.author] = is_good(annotation, answer)
    rated: dict[str, bool] = {}
    for (name, _), good in latest.items():
        if good is not None:
            rated[name] = good and rated.get(name, True)
    return rated


def is_correction(annotation: Annotation) -> bool:
    return _CORRECTION.fullmatch(annotation.name.strip()) is not None


def correction(annotations: Iterable[Annotation]) -> str | None:
    """The latest answer that somebody gave in place of the agent's. A comment on a rating is none."""
    texts = [_corrected_text(each) for each in _oldest_first(annotations) if is_correction(each)]
    return next(filter(None, reversed(texts)), None)


def _corrected_text(annotation: Annotation) -> str | None:
    """Beside the answer in a label, a comment is the reason. Under a name like `correct_answer`, yes is a verdict."""
    is_verdict = annotation.score is not None or label_word(annotation.label or "") in LABEL_WORDS
    if is_verdict and may_be_verdict(annotation.name):
        return None
    in_comment = is_verdict and not _is_reference(annotation)
    return (annotation.comment or annotation.label) if in_comment else (annotation.label or annotation.comment)


def _is_reference(annotation: Annotation) -> bool:
    return annotation.name.strip().lower().startswith("expected")


def may_be_verdict(name: str) -> bool:
    """Whether the name of a correction can also ask if the answer was correct."""
    return not name.strip().lower().startswith(("corrected", "correction", "expected"))


def _oldest_first(annotations: Iterable[Annotation]) -> list[Annotation]:
    return sorted(annotations, key=lambda annotation: annotation.created_at or "")
