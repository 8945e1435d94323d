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
    bir için anda telah sudah de la le en un et est oui ja nein zum zur mein kein im mit ohne mi si""")
"""A word that English shares with one of these languages, as is, was and to are, is in neither list."""
_ENGLISH_FORM = pattern(r"[a-z]{3}(?:[^aeiouh\W]|[cs]h)ed\b|n't\b|\b(?:i'(?:m|ve|ll|d)|(?:is|to|for|of) my|can i)\b")
_ADDRESS = pattern(r"[/@]\S+")
_READ_CHARS = 1000
_WORDS_OF_A_NAME, _TERSE_WORDS = 2, 8


def is_english(answer: str, request: str) -> bool:
    """An answer with no telling word is in the language of the request, unless its letters say otherwise.

    A terse exchange that shows no language, such as a label or an extracted value, is taken to be English.
    """
    if (lead := _english_lead(answer)) not in (0, -1):  # one foreign word may be a name, as in Los Angeles
        return lead > 0
    said = [word for word in words(answer[:_READ_CHARS]) if word.isalpha()]
    accented = [word for word in said if not word.isascii()]
    if accented and not (len(said) <= _WORDS_OF_A_NAME and all(word[0].isascii() for word in accented)):
        return False
    asked = _english_lead(request)
    is_terse = asked == lead == 0 and request.isascii() and not accented and len(said) <= _TERSE_WORDS
    return not said or asked > 0 or is_terse


def _english_lead(text: str) -> int:
    """How many more of its words are plainly English than plainly not."""
    said = words(text := _ADDRESS.sub(" ", text[:_READ_CHARS].lower()))
    lead = len(_ENGLISH.intersection(said)) - len(_NOT_ENGLISH.intersection(said))
    return lead + (lead <= 0 and _ENGLISH_FORM.search(text) is not None)
