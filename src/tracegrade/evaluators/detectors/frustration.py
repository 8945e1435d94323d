"""Signs in the user's message that earlier answers did not help."""

import re
from collections.abc import Iterator

from tracegrade.evaluators.detectors.actions import changes_something
from tracegrade.evaluators.detectors.detector import Detector, Finding, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import Phrases, around, spoken, stem, word_set, words

_PERSON = (
    r"(?:an? |the |your |some )?(?:(?:real|actual|live|human) ){0,2}"
    r"(?:human(?! resources| rights|[- ]readable)|person|agent|representative|rep|operator|supervisor|manager|someone"
    r"|somebody)"
)
_DEMANDS_PERSON = Phrases(
    r"(?:(?:let me|can i|could i|may i|i(?: \w+)? (?:want|need|demand)(?: to)?|i'd (?:like|rather|prefer)(?: to)?"
    r"|i would like to|^)"
    rf" ?(?:just |please )?(?:speak|talk|chat) (?:to|with)|(?:transfer|connect|put|pass|hand|escalate) (?:me|this)"
    rf"(?: \w+)? (?:to|with)) {_PERSON}",
    r"(?:get|give|find) me (?:an? |your )(?:real |actual |live )?(?:human(?![- ]\w*(?:able|ces))|agent|person"
    r"|supervisor"
    r"|manager|representative)",
    r"i (?:want|need|demand) (?:an? )(?:(?:real|actual|live) (?:human|person|agent)|human(?= being| agent| now|[.,!]"
    r"|$))",
    r"^(?:(?:real|live) )?(?:human|agent|representative|operator|person)(?: agent)?(?:,? please| now|(?=[.!]*$))",
    r"is there (?:an? )(?:real |actual |live )(?:human|person)|is there a human",
)
_BAD = (
    r"(?:ridiculous|useless|unacceptable|absurd|pathetic|hopeless|worthless|pointless|infuriating|frustrating|annoying"
    r"|terrible|awful|horrible|outrageous|unhelpful|incompetent|stupid|a joke|garbage|rubbish|nonsense|no help)"
)
_VERY = r"(?:(?:\w+ly|so|just|such|very|getting|being|becoming|beyond|a bit|quite) ){0,3}"
_COMPLAINS = Phrases(
    r"(?:this|that|you|your (?:answers?|service|help|support)|this (?:bot|chat|service|assistant))(?: is| are|'s|'re"
    rf"| was| have been) {_VERY}{_BAD}",
    rf"^{_VERY}{_BAD}(?=[.!,]| bot| service| assistant)",
    r"(?:useless|stupid|dumb|worst) (?:bot|assistant|service|support|ai)|what a joke",
    rf"i(?:'m| am) {_VERY}(?:frustrated|fed up|annoyed|furious|angry|sick of|tired of (?:this|repeating|asking)"
    r"|losing (?:my )?patience|done with (?:this|you))",
    rf"you(?:'re| are) {_VERY}not (?:even )?(?:listening|helping|understanding|answering|reading|getting)",
    r"you aren't (?:listening|helping)",
    r"(?:are you|did you) even (?:listen|read)\w*|you (?:keep|just keep) (?:\w+ing)",
    r"you (?:still )?(?:didn't|did not|haven't|never) (?:answer|listen|read|help)\w*",
    r"(?:not|isn't) what i (?:asked|said|wanted|meant)|wast(?:e of|ing) (?:my )?time|going (?:a?round )?in circles",
    r"wtf|ffs|ugh+",
    rf"(?:this|that)(?: is|'s) {_VERY}not help(?:ing|ful)|(?:this|that) (?:isn't|doesn't|didn't) help(?:ing|ful)?",
    r"why (?:can't|won't) you (?:just|understand)|why is this so (?:hard|difficult)|had enough",
    r"(?:doesn't|does not|didn't|did not) answer (?:my|the) question|still (?:no|not an|waiting for an) answer",
)
_SAYS_AGAIN = Phrases(
    r"i(?:'ve| have)? (?:already|just) (?:asked|told you|said|gave you|explained)",
    r"i(?:'ve| have)? (?:told|asked) you (?:already|twice|before|\w+ times)",
    r"(?:for the|this is the) (?:second|third|fourth|fifth|last|\w+th|2nd|3rd) time(?=[,:.!]| i(?:'m| am|'ve"
    r"| have)? (?:ask|tell|told|had to))",
    r"how many times (?:do|must|have|should) i|(?:asking|ask|i'll say it) (?:you )?again(?=[,:.!])",
    r"^(?:once )?again[,:](?= \w)|i repeat|(?:like|as) i (?:just |already )?(?:said|told you)",
)
_GOES_ON = Phrases(
    r"^\W*(?:yes|yeah|yep|ok|okay|sure|thanks?|great|perfect|good|got it|correct|confirm\w*|no,? thanks?)",
    r"another|next|more|continue|go ahead|proceed|(?:run|try|check|do) \w+(?: \w+)? again|re-?run|refresh",
)
_FILLERS = word_set("""a an the i me my you your it is are was be to of for in on at and or so can could would
    will do does did please just hi hello hey now want need like d s m this that what tell know again still""")
_CLAUSE_END = re.compile(r"[.!?:;](?:\s+|$)|[。！？：\n¿¡]")  # noqa: RUF001
_QUOTED = re.compile(r'"[^"]{1,1000}"|“[^”]{1,1000}”|^>.*', re.M)
"""Somebody else's words."""
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_TURNS_COMPARED = 3


class NoUserFrustration(Detector):
    """The user's message does not repeat a request, complain or demand a person."""

    name = "no_user_frustration"
    needs_history = True
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Finding]:
        if transcript.run and transcript.run.input is None and not transcript.case.input:
            raise Unrecorded("The request was not recorded.")
        message, turns = spoken(transcript.case.input).strip(), transcript.turns
        text = _QUOTED.sub("…", message)
        lowered = text.lower()
        # Minor, because the agent may have been right: users also push back on a correct refusal.
        if found := _COMPLAINS.search(lowered):
            yield Finding("complaint", "The user complains.", around(text, *found.span()), None, minor=True)
        elif found := _DEMANDS_PERSON.search(lowered):
            yield Finding("wants a person", "The user asks for a person.", around(text, *found.span()), None, True)
        elif _SAYS_AGAIN.search(lowered) or (turns and _repeats(message.lower(), transcript)):
            yield Finding("repeats", "The user has to repeat a request.", text, None, minor=True)


def _repeats(message: str, transcript: Transcript) -> bool:
    """Asking again after something was changed is a new question."""
    compared = 0
    for turn in reversed(transcript.turns):
        if turn["role"] == "user":
            if _says_the_same(message, spoken(turn["content"]).lower()):
                return not _GOES_ON.search(message)
            compared += 1
            if compared == _TURNS_COMPARED:
                break
        elif compared and any(map(changes_something, turn.get("tool_calls", ()))):
            break
        elif not compared and any(map(changes_something, turn.get("tool_calls", ()))):
            compared = _TURNS_COMPARED - 1
    return False


def _says_the_same(message: str, earlier: str) -> bool:
    """The earlier request is there whole, with nothing put in its place and no new id or number."""
    if not len(earlier) / 3 < len(message) < 3 * len(earlier) + 60:
        return False
    before, now = _terms(earlier), _terms(message)
    if len(before) < 2 or len(before & now) < 0.75 * len(before) or len(earlier.encode("utf-8", "replace")) < 12:
        return False
    added, dropped = now - before, before - now
    if any(not term.isalpha() for term in added | dropped):
        return False
    if added and dropped:
        return len(before) >= 8 and len(added) + len(dropped) <= len(before) / 4 and len(added) != len(dropped)
    # More words in the same sentence refine a request. In a sentence of their own, they may be impatience.
    clauses = [_terms(clause) for clause in _CLAUSE_END.split(message)]
    return len(added) <= 8 and all(clause <= before or len(clause & before) <= len(clause) / 3 for clause in clauses)


def _terms(text: str) -> set[str]:
    if not text.isascii() and _UNSPACED.search(text):
        return {word[at : at + 2] for word in words(text) for at in range(max(1, len(word) - 1))}
    return {stem(word) for word in words(text) if word not in _FILLERS}
