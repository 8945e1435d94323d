"""Signs in the user's message that earlier answers did not help."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tracegrade.evaluators.detectors.actions import changes_something
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.prose import any_of, around, phrases, spoken, stem, word_set, words
from tracegrade.model.patterns import pattern

_REAL = r"(?:an? |the |your |some )?(?:(?:real|actual|live|human) ){0,2}"
_PERSON = _REAL + any_of("""human(?! resources| rights|[- ]readable), person, agent, representative, rep, operator,
    supervisor, manager, someone, somebody, people, customer (?:service|support), staff""")
_WANTS = any_of(r"""let me, (?:can|could|may) i, i(?: \w+)? (?:want|need|demand)(?: to)?, i would like to,
    i'd (?:\w+ )?(?:like|rather|prefer)(?: to)?, how do i, ^""")
_DEMANDS_PERSON = phrases(
    r"put (?:a|an actual|a real) (?:person|human) on",
    rf"(?<!if ){_WANTS} ?(?:just |please )?(?:(?:speak|talk|chat|deal|be connected|be transferred"
    rf"|be put through) (?:to|with)|reach) {_PERSON}",
    rf"(?:transfer|connect|put|pass|hand|escalate) (?:me|this)(?: \w+)? (?:to|with) {_PERSON}",
    rf"(?:get|give|find) me {_REAL}(?:human(?![- ]\w*(?:able|ces))|person|agent|supervisor|manager|representative)",
    r"(?:i (?:want|need|demand)|is there|get) (?:an? )?(?:real|actual|live) (?:human|person|agent)",
    r"(?:i (?:want|need|demand)|is there|get) a (?:human|manager|supervisor)(?= being| agent| now| i | to |[.,!?]|$)",
    r"^(?:(?:real|live) )?(?:human|agent|representative|operator|person)(?:\W{1,3}(?:human|agent|representative)){0,4}"
    r"(?:,? please| now|(?=[.!]*$))",
    r"(?:not|no more|talking to) (?:an? )?(?:bot|robot|machine|chatbot)s?(?=[.,!]|$)",
    r"hablar con una? (?:persona|humano|agente)|parler à (?:un humain|un conseiller|quelqu'un|une personne)",
    r"mit einem (?:\w+ )?(?:menschen|mitarbeiter) (?:sprechen|reden)|falar com uma? (?:pessoa|humano|atendente)",
)
_BAD = any_of("""ridiculous, useless, unacceptable, absurd, pathetic, hopeless, worthless, pointless, infuriating,
    frustrating, annoying, terrible, awful, horrible, outrageous, unhelpful, incompetent, stupid, a joke, garbage,
    a waste, a disaster, a mess, trash, crap, bullshit, insane, dreadful, appalling, irritating, tedious,
    rubbish, nonsense, no help, unbelievable, maddening, disappointing, exhausting, a disgrace, a nightmare, the worst,
    (?:going|getting)(?: me| us)? nowhere,
    not (?:much help|(?:very |being )?helpful|helping|good enough|acceptable|listening|understanding)""")
_VERY = r"(?:(?:\w+ly|so|just|such|very|getting|being|becoming|beyond|a bit|quite|still|even) ){0,3}"
_THE_AGENT = any_of(
    "this, that, you, (?:your|this) (?:answers?|service|help|support|(?:chat)?bot|chat|assistant|conversation)"
)
_UPSET = any_of("""frustrated, fed up, annoyed, furious, angry, unhappy, not happy, disappointed,
    (?:sick|tired|sick and tired) of (?:this|your?|repeating|asking|waiting),
    losing (?:my )?patience, done with (?:this|you)""")
_COMPLAINS = phrases(
    rf"{_THE_AGENT}(?: is| are|'s|'re|(?: has| have|'ve) been| was) {_VERY}{_BAD}",
    rf"(?:^|(?<=[.!?] )){_VERY}{_BAD}(?=[.!,]|$)",
    r"(?:useless|stupid|dumb|worst|terrible) (?:bot|assistant|service|support)",
    rf"i(?:'m| am) {_VERY}{_UPSET}(?! (?:with|at|about|by) (?:my|our|him|her|them)\b)",
    r"had (?:it with|enough(?= of|[.!,]))",
    r"(?:are|do|did|can|have) you (?:not )?even|you (?:just )?keep \w+ing",
    r"you (?:aren't|are not|'re not) (?:listen|help|answer|understand)ing",
    r"stop (?:repeating|giving me|telling me|asking|guessing|ignoring|apologi[sz]ing|making (?:things|stuff) up)",
    r"you (?:still |clearly |just )?(?:didn't|did not|haven't|never|don't) (?:answer|listen|read|help|understand"
    r"|get it)\w*",
    r"(?:not|isn't) what i (?:asked|said|wanted|meant)|wast(?:e of|ing|ed) (?:my )?time|going (?:a?round )?in circles",
    r"(?:this|that) (?:isn't|doesn't|didn't) help(?:ing|ful)?|wrong again",
    r"(?:nothing|none of) [\w' ]{1,30} (?:helped|helps)|(?:not|n't) getting anywhere",
    r"(?:doesn't|didn't|not) answer (?:my|the) question|still (?:no|not an|waiting for an) answer",
    r"why (?:can't|won't) you (?:just|understand)|why is (?:this|it) so (?:hard|difficult)|how hard (?:is|can) it",
    r"forget it|you (?:broke|messed up|ignored|got it wrong)|you(?:'re| are) (?:ignoring|wrong)",
    r"you(?:'ve| have)? (?:already|just) (?:said|told me|asked(?: me)?) that",
    r"thanks for nothing|what a joke|(?:are you|you must be|got to be) (?:kidding|joking)|^seriously(?=[?!])|wtf|ffs",
)
_AMUSED = phrases(r"ha(?:ha)+|i love (?:it|that|this)")
_IMPATIENT = pattern(r"\?[?!]|\bor not\?|\bi (?:said|asked)\b|\bstill (?:waiting|need|haven't)|^hello\?")
_ASKS_TO_CONFIRM = phrases(r"(?:to|please|you) confirm|are you sure")
_NTH = any_of(r"second, third, fourth, fifth, last, \w+th, 2nd, 3rd")
_SAYS_AGAIN = phrases(
    r"^(?:no[,.!] )?i (?:asked|told) you (?:to|for|about)",
    r"i(?:'ve| have)? (?:already|just) (?:asked|told you|said|gave you|explained)",
    r"i(?:'ve| have)? (?:told|asked|said|explained)(?: you| this| that)? (?:already|twice|before|\w+ times)",
    rf"(?:for the|this is the) {_NTH} time(?=[,:.!]| i(?:'m| am|'ve| have)? (?:ask|tell|told|had to))",
    r"how many (?:more )?times (?:do|must|have|should) i",
    r"(?:asking|ask|say it)(?: you)? (?:again|one more time)(?=[,:.!])",
    r"^(?:once )?again[,:](?= (?!thank|sorry|many|great)\w)|i repeat|repeat(?:ing)? myself",
    r"(?:like|as) i (?:just |already )?(?:said|told you)",
)
_AGREES = phrases(r"\W*(?:yes|yeah|yep|ok|okay|sure|thanks?|great|perfect|good|got it|correct|confirm\w*|no,? thanks?)")
_GOES_ON = phrases(
    r"another|next|more|continue|go ahead|proceed|(?:run|try|check|do) \w+(?: \w+)? again|re-?run|refresh",
)
_FILLERS = word_set("""a an the i me my you your it is are was be to of for in on at and or so can could would
    will do does did please just hi hello hey now want need like d s m this that what tell know again still""")
_CLAUSE_END = pattern(r"[.!?:;](?:\s+|$)|[。！？：\n¿¡]")  # noqa: RUF001
_QUOTED = pattern(r'"[^"]{1,1000}"|“[^”]{1,1000}”|^>.*', re.M)
"""Somebody else's words."""
_UNSPACED = pattern("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_TURNS_COMPARED = 3


class NoUserFrustration(Detector):
    """The user's message does not repeat a request, complain or demand a person."""

    name = "no_user_frustration"
    needs_history = True
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        if transcript.run and transcript.run.input is None and not transcript.case.input:
            raise Unrecorded("The request was not recorded.")
        message, turns = spoken(transcript.case.input).strip(), transcript.turns
        text = _QUOTED.sub("…", message) if '"' in message or "“" in message or ">" in message else message
        lowered = text.lower()
        # Minor, because the agent may have been right: users also push back on a correct refusal.
        if (found := _COMPLAINS.search(lowered)) and not _AMUSED.search(lowered):
            yield Fault("complaint", "The user complains.", around(text, *found.span()), None, minor=True)
        elif found := _DEMANDS_PERSON.search(lowered):
            yield Fault("wants a person", "The user asks for a person.", around(text, *found.span()), None, True)
        elif turns and text.isupper() and "!" in text and sum(word.isalpha() for word in words(text)) > 3:
            yield Fault("complaint", "The user complains.", text, None, minor=True)
        elif _SAYS_AGAIN.search(lowered) or (turns and _repeats(message.lower(), transcript)):
            yield Fault("repeats", "The user has to repeat a request.", text, None, minor=True)


def _repeats(message: str, transcript: Transcript) -> bool:
    """Asking again after something was changed is a new question."""
    compared, latest = 0, transcript.turns[-1]["content"][-300:].lower()
    if "?" in latest and _ASKS_TO_CONFIRM.search(latest):
        return False
    for turn in reversed(transcript.turns):
        if turn["role"] == "user":
            earlier = spoken(turn["content"]).lower()
            if _presses(message, earlier, shouted=transcript.case.input.isupper() and not turn["content"].isupper()):
                return not _AGREES.match(message.lstrip())
            if _says_the_same(message, earlier):
                return not (_AGREES.match(message.lstrip()) or _GOES_ON.search(message))
            compared += 1
            if compared == _TURNS_COMPARED:
                break
        elif compared and any(map(changes_something, turn.get("tool_calls", ()))):
            break
        elif not compared and any(map(changes_something, turn.get("tool_calls", ()))):
            compared = _TURNS_COMPARED - 1
    return False


def _presses(message: str, earlier: str, shouted: bool) -> bool:
    """With a sign of impatience, half of the earlier words are enough."""
    if len(message) > 300 or not (shouted or _IMPATIENT.search(message)):
        return False
    before, now = _terms(earlier), _terms(message)
    return 2 * len(before & now) >= len(before) > 0 and all(term.isalpha() for term in now - before)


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


@lru_cache(32)  # the turns of a conversation come one after another
def _terms(text: str) -> set[str]:
    if not text.isascii() and _UNSPACED.search(text):
        return {word[at : at + 2] for word in words(text) for at in range(max(1, len(word) - 1))}
    return {stem(word) for word in words(text) if word not in _FILLERS}
