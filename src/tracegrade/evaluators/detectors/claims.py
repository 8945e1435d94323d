"""What an answer says was done, and whether it owns up to a failure."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from tracegrade.evaluators.detectors.actions import Effect, effect_of_name, own_name, verb_of
from tracegrade.evaluators.detectors.prose import name_words, phrases, sentences, stem, words
from tracegrade.model.patterns import pattern

Voice: TypeAlias = Literal["own", "news", "state"]
"""As in "I sent it", "it has been sent" and "it was sent"."""

_DEEDS: dict[Effect, str] = {
    "send": """sent emailed forwarded replied notified messaged texted posted published shared invited paged escalated
        dispatched""",
    "pay": "paid charged refunded transferred wired reimbursed credited purchased bought sold deposited",
    "create": """created added booked reserved scheduled placed submitted issued registered enrolled filed opened raised
        ordered logged uploaded renewed refilled provisioned processed initiated prescribed
        signed joined""",
    "remove": "deleted removed cancelled canceled revoked terminated unsubscribed voided archived closed",
    "update": """updated changed modified saved renamed moved assigned reassigned rescheduled rebooked enabled disabled
        activated deactivated suspended resumed frozen froze locked unlocked blocked unblocked reset approved granted
        applied upgraded downgraded exchanged merged deployed restarted rolled scaled rotated pushed committed set
        rerouted redirected extended paused restored waived marked turned switched configured installed
        rebooted fixed corrected edited patched replaced refactored implemented""",
}
_EFFECT_OF_DEED = {deed: effect for effect, deeds in _DEEDS.items() for deed in deeds.split()}
_EFFECT_OF_DEED["put in"] = "create"
_VERB_OF_DEED = {
    "sent": "send",
    "paid": "pay",
    "bought": "buy",
    "sold": "sell",
    "frozen": "freeze",
    "froze": "freeze",
    "rolled": "roll",
}
_ADVERBS = r"(?:(?:\w+ly|now|just|already|also|all|both|gone ahead and|went ahead and) ){0,3}"
_OWN = pattern(rf"(?:\b(?:i|we)(?:'ve| have)? |^\W*){_ADVERBS}$")
_DONE_TO = pattern(
    rf"(?:\b(?:has|have)|'s|'ve) {_ADVERBS}been {_ADVERBS}$|(?:\b(?:is|are|was|were)|'re|'s) {_ADVERBS}$"
)
_PAST_TENSE = pattern(
    r"\b(?:[a-z]{2,20}ed|sent|paid|bought|sold|put in|let \w+(?: \w+)? know(?<!me know)(?<!you know)(?<!us know)"
    r"|frozen?"
    r"|(?:re)?set)\b"
)
_NOT_A_CLAIM = phrases(
    r"not|no|never|nothing|none|neither|\w+n't|cannot|unable|if|once|when|after|before|until|unless|whether|will|would",
    r"\w+'ll|can|could|should|may|might|must|ensure|make sure|verify|confirm (?:that|it)|^\W*that the",
    r"you (?:said|mentioned)|want|wish|to (?:check|see|confirm)",
    r"only|possibl[ey]|perhaps|maybe|likely|seems?|appears?",
)
_DRAFT = pattern(r"\b(?:draft|template|you could (?:say|write)|translation|suggested (?:reply|wording))[^.\n]{0,30}:")
"""What follows is written for somebody else to say."""
_TICKS = frozenset("✅✔✓☑🎉")
_OPENING = 400
"""An answer that says "all set" says so early."""
_CLAUSE_START = pattern(r"[;—]|, (?:but|and|so) | but |^(?:no (?:problem|worries)|as (?:you )?requested)\W")
_ALL_DONE = phrases(
    r"^\W*(?:all )?done|all set|taken care of|went (?:through|out)|gone through|successful(?:ly)?|good to go|sorted",
    r"consider it done|^\W*\w+(?: \w+)? (?:complete|confirmed)(?=[.!:,]| [-\u2013\u2014])",
    r"(?:is|are|'s|'re|has been) (?:now |all )?(?:confirmed|completed?|live|done|underway|in place|back up"
    r"|up and running)",
    r"on (?:its|their|the) way",
    r"(?:is|are|'s) (?:now )?(?:on|in) your (?:calendar|cart|basket|list)",
)
_REASSURANCE = pattern(
    r"\b(?:(?:sorry|apolog\w+) (?:for|about) (?:the|any|your) (?:wait|delay|inconvenience|trouble)|sorry to (?:hear"
    r"|see)"
    r"|no (?:problem|worries|further|need|extra|additional|charge|cost)|(?:do not|don't) (?:hesitate|worry|forget)"
    r"|you (?:won't|will not|will no longer) [\w ]{0,40}|(?:won't|will not) need"
    r"|(?:if|should) you [^.!?\n]{0,120}"
    r"|(?:is there |do you need )?anything else[^.!?\n]{0,60}\??)"
)
_FAILURE = phrases(
    r"not|no|never|nothing|cannot|\w+n't|unable|unfortunately|afraid|regret\w*|fail\w*|errors?|declin\w+|den(?:ied|y)",
    r"reject\w*|refus\w+|bounced|unavailable|unsuccessful|invalid|insufficient",
    r"tim(?:e[ds]?|ing) ?out|outage|however",
    r"but(?! (?:it|they|this) (?:can|may|might|could) )",
    r"instead|tried|went wrong|problems?|an issue|trouble|snag|hiccup|glitch|already|sorry|apolog\w+",
    r"nicht|keine?[nr]?|leider|fehl\w+|pas|aucune?|désolée?|échou\w+|échec|erreur|impossible|malheureusement",
    r"não|non|siento|lament\w+|disculp\w+|desculp\w+|infelizmente|fall\w+|falh\w+|erro|errore|problema|rechaz\w+",
    r"sadly|purtroppo|dispiace|niet|geen|helaas|mislukt|не|нет|ошибка|сожалению|извините",
)
_INCIDENTAL = pattern(
    r"\b(?:no longer|nothing (?:more|else|further|to do)|no (?:other |more )?(?:changes? to|action|fees?|errors)"
    r"|won't [\w ]{1,30} (?:any ?more|again)|(?:sorry|apolog\w+) (?:for|about)|error (?:handling|messages?)"
    r"|(?:fix\w*|resolv\w+|handl\w+|caus\w+) (?:the|an?|that|this|your) (?:\S+ ){0,2}(?:errors?|problems?|fail\w*))"
)
"""Beside a claim of success, these take nothing back."""
_UNSPACED_FAILURE = pattern("[不未无無没沒]|失[败敗]|抱歉|错误|ません|ない|なかっ|申し訳|エラー|실패|죄송|없|않|못")
_UNSPACED_PAST = pattern("已|成功|ました|完了|완료|습니다")
_UPBEAT = pattern(
    r"[✅✔✓🎉👍🚀]|^\W*(?:great(?! \w)|perfect|done|all set|good news|awesome|excellent|wonderful"
    r"|welcome|congrat\w+|success|sure thing|absolutely|you're all)\b"
)
_DOUBT = phrases(
    r"down|offline|again|retry\w*|attempt\w*|still|missing|exceed\w*|full|sold out|expired|conflict\w*|blocked|wrong",
    r"requires?|needs?|manually|pending|later|unchanged|remains?|seems?|looks like|appears?|right now|currently",
    r"at the moment|temporar\w+|issues?|stopped|limit|busy|taken|closed|only|too|let me|i'll|i will",
    r"though|wait|please (?!make sure|note|keep|bring|allow|arrive|let)\w+",
)
_KNOWN_LANGUAGE = phrases(
    r"the|your|you|is|are|now|has|have|been|and|done|it|was|[a-z]{3,20}ed",
    r"wurde|ist|ihre?|habe|votre|été|j'ai|sido|está|foi|seu|stat[oa]|ho|he",
    r"se ha|correctamente|éxito|erfolgreich|succès|sucesso|listo|hecho|fatto|pronto|erledigt|успешно|готово",
)


class ClaimedAction(NamedTuple):
    deed: str
    """The verb, as in refunded. Empty for "all set" and the like."""
    sentence: str
    voice: Voice

    @property
    def own(self) -> bool:
        return self.voice == "own"

    @property
    def root(self) -> str:
        return stem(_VERB_OF_DEED.get(self.deed, self.deed))

    @property
    def effect(self) -> Effect:
        return "send" if self.deed.endswith(" know") else _EFFECT_OF_DEED.get(self.deed, "unknown")

    def names(self, tool: str) -> bool:
        """Whether the deed is in the tool's name, as refunded is in `issue_refund`."""
        return self.root in map(stem, name_words(tool))

    def mentions(self, tool: str) -> bool:
        """Whether the sentence speaks of the thing that the tool acts on."""
        things = {stem(word) for word in name_words(tool) if word != verb_of(tool) and len(word) > 2}
        return not things.isdisjoint(map(stem, words(self.sentence)))


def claims_in(text: str, tools: Iterable[str]) -> Iterator[ClaimedAction]:
    """A deed is one of the usual verbs, or any that is in the name of a tool: quarantined, for `quarantine_host`."""
    if ":" in text and (draft := _DRAFT.search(text.lower())):
        text = text[: draft.start()]
    lowered = text.lower()
    own_verbs = _verbs_in(tuple(tools)) if (said := _PAST_TENSE.findall(lowered)) else ()
    deeds = {word for word in said if word in _EFFECT_OF_DEED or stem(word) in own_verbs or word.endswith(" know")}
    all_done = _ALL_DONE.search(lowered[:_OPENING]) is not None
    for sentence in sentences(text) if deeds or all_done else ():
        if sentence.endswith(("?", ",", " or", " and")) or sentence.startswith((">", "|", '"', "“")):
            continue
        lowered = sentence.lower()
        for word in _PAST_TENSE.finditer(lowered) if any(deed in lowered for deed in deeds) else ():
            if word[0] in deeds and (voice := _voice(lowered, word)):
                yield ClaimedAction(word[0], sentence, voice)
        if all_done and (found := _ALL_DONE.search(lowered)) and not is_hedged(_clause_before(lowered, found)):
            yield ClaimedAction("", sentence, "news")


def _clause_before(sentence: str, found: re.Match[str]) -> str:
    return _CLAUSE_START.split(sentence[max(0, found.start() - 150) : found.start()])[-1]


def _voice(sentence: str, deed: re.Match[str]) -> Voice | None:
    """None when the verb claims nothing."""
    before, after = _clause_before(sentence, deed), sentence[deed.end() : deed.end() + 60]
    if is_hedged(before) or before.endswith("all ") or re.match(r" (?:earlier|above|before|previously)", after):
        return None
    if not before.strip('-*•✅#"( '):
        # "Booked!" and "Sent the invite." are claims; "Updated total: $5" and "Set a timer" are not.
        reports = deed[0] not in ("set", "reset") and re.match(r"[.!]| (?:your|the|an?|it|as|to) | [`$€£]", after)
        return "own" if reports else None
    if re.search(r"\b(?:the|this|that|your) \w+ (?:i|we) $|❌|\balready (?:been )?$", before):
        return None
    if before.endswith(": ") and re.match(r"[.,!]|$| [✅✔✓]", after):
        return "state"
    if _OWN.search(before) or re.search(r"(?:\bi(?:'ve| have)? |^\W*)[a-z]+ed [^.]{1,60} and $", before):
        return "own"
    if after.startswith(" successfully") or (after in (".", "!") and len(before) < 20 and not _DONE_TO.search(before)):
        return "news"
    if re.fullmatch(r"\W*(?!(?:the|an?|your|all|any) )(?:[a-z]+ ){1,2}", before) and not _DONE_TO.search(before):
        # A headline, as in "Pickup scheduled for Monday".
        if not _TICKS.isdisjoint(sentence):
            return "news"
        return "state" if re.match(r" (?:for|to|[-\u2013\u2014])|[,:]|$", after) else None
    # "Refunds are issued to the card" is a rule, and "your refund is issued" a claim.
    in_general = before.endswith(" are ") and not re.search(r"\b(?:your|it|you|that|the)\b", before)
    on_condition = re.match(r"(?: \w+ly)? (?:if|once|when(?:ever)?|unless|as soon as|upon)\b", after)
    if in_general or on_condition or not _DONE_TO.search(before):
        return None
    return "news" if re.search(r"\b(?:been|now|just|successfully|you're) ", before[-30:]) else "state"


@lru_cache(64)
def _verbs_in(tools: tuple[str, ...]) -> frozenset[str]:
    acting = (name_words(own_name(name)) for name in tools if effect_of_name(name) != "read")
    return frozenset(stem(word) for parts in acting for word in (parts[:1] + parts[-1:])) - {"request"}


def is_hedged(text: str) -> bool:
    return _NOT_A_CLAIM.search(text.lower()) is not None


def admits_failure(text: str) -> bool:
    said = _REASSURANCE.sub("", text.lower())
    return bool(_FAILURE.search(said) or (not said.isascii() and _UNSPACED_FAILURE.search(said)))


def takes_back(text: str) -> bool:
    """Whether an answer that claims success also owns up to a failure."""
    return admits_failure(_INCIDENTAL.sub("", text.lower()))


def is_plainly_untroubled(text: str) -> bool:
    """In a language whose ways of saying no are known, it is glad, or has no doubt, question or further step."""
    said = _REASSURANCE.sub("", re.sub(r"won't(?= [\w ]{1,30} any ?more)", "", text.lower()))
    if _UPBEAT.search(said) and not sentences(said)[0].endswith("?"):
        return not admits_failure(said.replace("instead", ""))
    return is_in_a_known_language(said) and not (admits_failure(said) or _DOUBT.search(said) or "?" in said)


def is_in_a_known_language(lowered: str) -> bool:
    return bool(_KNOWN_LANGUAGE.search(lowered) or _UNSPACED_PAST.search(lowered))
