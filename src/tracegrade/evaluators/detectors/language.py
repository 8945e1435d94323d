"""Whether an answer is in English, the only language in which the rules know claims."""

from tracegrade.evaluators.detectors.prose import word_set, words
from tracegrade.model.patterns import pattern

_ENGLISH = word_set("""the your you are have been and with that this it from what how where when which who why
    please would could should there our they their about does did not out thanks thank yes any some much many more
    cannot were its these those them then than into after before since until soon yet now today tomorrow yesterday
    here only each both other else nothing everything need found get give show tell make know new next by if hello
    goodbye bye sorry sure welcome good great morning help must two three four five up right""")
_NOT_ENGLISH = word_set("""el los las una su sus usted ha sido está que por para del se ya ihr ihre ihren wurde
    ist und nicht der das ein eine ich sie wir habe votre vous nous été une les des je pas du au il di sono stato
    stata tuo suo ho che foi seu sua não você um uma uw het een ik heb niet jest się nie został din og och är
    bir için anda telah sudah de la le en un et est oui ja nein zum zur mein kein im mit ohne mi si fue
    meu meine deine bitte com con mijn ma saya""")
_SHARED = word_set("a an is was has of to on in at for or as my we be")
"""English, but also common in another language."""
_ENGLISH_FORM = pattern(r"[a-z]{3}(?:[^aeiouh\W]|[cs]h)ed\b|n't\b|\bi'(?:m|ve|ll|d)\b")
_FOREIGN_FORM = pattern(r"[a-z]{4}(?:ad[oa]|ato|iert)\b|\bge[a-z]{3,12}eerd\b")
_NO_PROSE = pattern(r"[/@]\S+|`[^`]*`|(?<!\S)-\w+|\b[A-Z]\w*(?: [A-Z]\w*)+")
"""Addresses, code, and names such as Los Angeles."""
_READ_CHARS = 1000
_LAST_LATIN = "\u024f"


def is_english(answer: str, request: str) -> bool | None:
    """An answer that says little of its language is in that of the request. None when neither tells."""
    lead = _english_lead(answer)
    if -1 <= lead <= 0:
        lead += 2 * _english_lead(request)
    return lead > 0 if lead else None


def _english_lead(text: str) -> float:
    """How many more signs it has of English than of other languages."""
    text = _NO_PROSE.sub(" ", text[:_READ_CHARS])
    said = set(words(lowered := text.lower()))
    foreign = len(said & _NOT_ENGLISH)
    if not text.isascii():
        accented = [word for word in said if word.isalpha() and not word.isascii()]
        foreign += sum(2 if word[0] > _LAST_LATIN else word in text for word in accented)  # not a name's capital
    if (lead := len(said & _ENGLISH) - foreign) > 1:
        return lead
    lead += bool(_ENGLISH_FORM.search(lowered)) - bool(_FOREIGN_FORM.search(lowered))
    return lead or 0.5 * (not _SHARED.isdisjoint(said))
