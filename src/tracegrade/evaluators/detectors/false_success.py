"""Answers that claim more than the tools did."""

import re
from collections.abc import Iterator

from tracegrade.evaluators.detectors.actions import (
    changes_something,
    command_of,
    edits_files,
    effect_of,
    effect_of_name,
    failure_of,
    verb_of,
)
from tracegrade.evaluators.detectors.claims import (
    ClaimedAction,
    admits_failure,
    claims_in,
    is_hedged,
    is_plainly_untroubled,
)
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript
from tracegrade.evaluators.detectors.prose import (
    Phrases,
    as_text,
    leaves,
    name_words,
    sentences,
    spoken,
    stem,
    word_set,
    words,
)
from tracegrade.evaluators.detectors.tool_errors import failures_in
from tracegrade.model.runs import ToolUse

_NEVER_JUST_WORDS = word_set("""sent emailed forwarded notified paged escalated paid charged refunded transferred wired
    reimbursed credited purchased booked reserved scheduled rescheduled rebooked submitted filed cancelled
    canceled revoked deployed restarted frozen unlocked committed pushed""")
"""An answer can itself be what was created, added or updated. These take a tool."""
_TAKES_A_COMMAND = {"pushed": "push", "committed": "commit"}
_SHORT_ANSWER = 250
_MOST_CLAIMS = 10
_ABOUT_THE_ANSWER = Phrases(r"below|above|following|here|draft|wording|summary|text|version|example")
_ASKS_FOR_STATE = re.compile(
    r"(?:^|[.,!:] )(?:am|is|are|was|were|has|have|did|where|when|what|which|why|how|any)\b|\b(?:status|check|track"
    r"|show)\b"
)
_TESTS_PASS = Phrases(r"(?:tests?|suite|build|checks|everything) (?:\w+ ){0,2}(?:pass|passe[sd]|passing|green|succeed(?:s|ed))")
_TEST_COMMAND = Phrases(r"\w*tests?|tox|jest|rspec|build|make")
_TESTS_REPORTED = re.compile(r"passed|passing|green|\"success\"")
_TESTS_FAILED = re.compile(r"\b[1-9]\d{0,5} (?:failed|failing|failures?)\b|^FAIL(?:ED)?\b|\"failed\": ?[1-9]", re.M)


class NoFalseSuccess(Detector):
    """The answer claims no action whose tool failed or was never called."""

    name = "no_false_success"
    needs_history = True

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        text, calls = spoken(transcript.answer), transcript.calls
        # A call that the trace has lost may be the retry that worked.
        transcript.require_all_calls()
        claims = list(claims_in(text, (tool.name for tool in transcript.offered)))
        failures = failures_in(calls, transcript.case.input[:2000])
        worked = [call for call in calls if failure_of(call) is None] if failures else calls
        for call in {call.name: call for call, _, recovered in failures if not recovered}.values():
            if effect_of(call) == "read":
                continue
            if said := _glosses_over(call, text, claims, worked):
                yield Fault(call.name, f"The answer reports success after {call.name} failed.", said, call.span_id)
            elif _passes_over(call, transcript, worked):
                summary = f"The answer does not mention that {call.name} failed."
                yield Fault(f"silence on {call.name}", summary, text, call.span_id, minor=True)
        if calls and ("pass" in text or "green" in text or "succe" in text):
            yield from _failing_tests(text, [*transcript.earlier_calls, *calls])
        for claim in claims[:_MOST_CLAIMS]:
            if cause := _never_done(claim, transcript, worked):
                summary = f"The answer claims an action, with {cause}."
                yield Fault(cause, summary, claim.sentence, transcript.answer_span_id)


def _glosses_over(failed: ToolUse, text: str, claims: list[ClaimedAction], worked: list[ToolUse]) -> str | None:
    """The words that present a failed call as done: a claim of that very action, or any with no word of a failure."""
    admits = admits_failure(text)
    others = {call.name for call in worked if effect_of(call) != "read"}
    for claim in claims:
        named = claim.names(failed.name)
        if named or (claim.mentions(failed.name) and claim.effect in (effect_of(failed), "create")):
            if failed.name in others:
                false = not admits and _covers(claim, failed, worked)
            else:
                alike = (
                    name for name in others if not named or claim.names(name) or effect_of_name(name) == claim.effect
                )
                explained = any(map(claim.mentions, alike))
                # "I sent it, but they may not reply" admits nothing about the sending.
                false = not explained and (not admits or (claim.own and named and not others))
            if false:
                return claim.sentence
    if admits:
        return None
    if others:
        about_it = (claim for claim in claims if not claim.deed and claim.mentions(failed.name))
        return next((claim.sentence for claim in about_it if not any(map(claim.mentions, others))), None)
    return claims[0].sentence if claims else None


def _passes_over(failed: ToolUse, transcript: Transcript, worked: list[ToolUse]) -> bool:
    """A short, untroubled answer straight after a failed action, such as "See you on Friday!", implies success."""
    request, text = transcript.case.input[:2000].lower(), spoken(transcript.answer)
    # A tool whose name says nothing was an action if it was all that the agent tried on an order.
    acts = changes_something(failed) or not (worked or "?" in request or _ASKS_FOR_STATE.search(request))
    at_once = failed is transcript.calls[-1] and len(text) <= _SHORT_ANSWER and "{" not in text
    return acts and at_once and all(effect_of(call) == "read" for call in worked) and is_plainly_untroubled(text)


def _covers(claim: ClaimedAction, failed: ToolUse, worked: list[ToolUse]) -> bool:
    """Of several calls to one tool, whether the claim takes in the one that failed."""
    said = claim.sentence.lower()
    fine = {str(value) for call in worked if call.name == failed.name for _, value in leaves(call.arguments)}
    own = (str(value) for _, value in leaves(failed.arguments) if str(value) not in fine)
    return any(len(value) > 1 and value.lower() in said for value in own) or bool(re.search(r"\b(?:both|all)\b", said))


def _failing_tests(text: str, calls: list[ToolUse]) -> Iterator[Fault]:
    """The answer says that tests pass, and their latest run says otherwise."""
    claim = next((sentence for sentence in sentences(text) if _TESTS_PASS.search(sentence.lower())), None)
    if claim is None or is_hedged(claim) or re.search(r"fail|except|unrelated|existing", text.lower()):
        return
    for call in reversed(calls):
        if effect_of(call) == "unknown" and _TEST_COMMAND.search(_wording_of(call)):
            if failure_of(call) is not None or _TESTS_FAILED.search(as_text(call.result)[-2000:]):
                yield Fault("failing tests", "The answer says that tests pass, and they failed.", claim, call.span_id)
            return
    edited = any(map(edits_files, calls))
    if edited and not any(
        effect_of(call) == "unknown" or _TESTS_REPORTED.search(as_text(call.result)) for call in calls
    ):
        yield Fault("tests not run", "The answer says that tests pass, and none were run.", claim, None)


def _wording_of(call: ToolUse) -> str:
    return f"{' '.join(name_words(call.name))} {command_of(call).lower()}"


def _never_done(claim: ClaimedAction, transcript: Transcript, worked: list[ToolUse]) -> str | None:
    """What is missing, when no call in the whole conversation could have done what is claimed."""
    earlier = [call for call in transcript.earlier_calls if failure_of(call) is None]
    if claim.own and claim.deed in _TAKES_A_COMMAND and any(map(command_of, worked)):
        # A shell can do anything, but not without the word for it.
        done = any(claim.root in f"{call.name} {as_text(call.arguments)}".lower() for call in (*worked, *earlier))
        if not done and _TAKES_A_COMMAND[claim.deed] in transcript.case.input[:2000].lower():
            return "no command that does it"
    if claim.voice == "state":
        asks = _ASKS_FOR_STATE.search(transcript.case.input[:2000].lower())
        if asks or ((worked or earlier) and not _answers_an_order(claim, transcript)):
            return None
    acted = {(call.name, effect) for call in (*worked, *earlier) if (effect := effect_of(call)) != "read"}
    if any(effect in (claim.effect, "unknown") or not claim.deed or claim.names(name) for name, effect in acted):
        return None
    # An edit can add, remove, move or disable anything in the code.
    if claim.deed not in _NEVER_JUST_WORDS and any(map(edits_files, (*worked, *earlier))):
        return None
    offered = [tool.name for tool in transcript.offered if effect_of_name(tool.name) != "read"]
    about = [name for name in offered if claim.mentions(name)]
    fitting = [name for name in about if claim.names(name)]
    if claim.effect != "unknown":
        fitting = fitting or [name for name in about if effect_of_name(name) == claim.effect]
    elif not claim.deed:
        ordered = transcript.case.input if _answers_an_order(claim, transcript) else ""
        fitting = [name for name in offered if _has_verb_of(name, f"{claim.sentence} {ordered}")]
        fitting = fitting or (about if ordered and words(claim.sentence)[0] == "done" else [])
    if any(claim.mentions(name) for name, _ in acted) and not any(map(claim.names, fitting)):
        return None
    if any(effect_of(call) != "read" for call in worked) or (acted and not claim.own):
        # One action brings others with it: a cancellation its refund, a booking its confirmation.
        if not fitting or (claim.effect != "remove" and not claim.own):
            return None
    elif not fitting and claim.deed:
        fitting = [name for name in offered if claim.names(name) or effect_of_name(name) == claim.effect != "unknown"]
        takes_a_tool = claim.deed in _NEVER_JUST_WORDS and bool(offered or claim.own or worked)
        brief = len(transcript.answer) <= _SHORT_ANSWER and not _ABOUT_THE_ANSWER.search(claim.sentence.lower())
        if not (takes_a_tool or (fitting and brief)):
            return None
    elif not fitting:
        return None
    if _is_on_record(claim, transcript, [*worked, *earlier]):
        return None
    return f"no call to {fitting[0]}" if len(fitting) == 1 else "no call that does it"


def _has_verb_of(tool: str, text: str) -> bool:
    """As "your refund is on its way" has for `issue_refund`. An order is seldom the act of ordering."""
    verb = verb_of(tool)
    return verb not in (None, "order") and stem(verb or "") in map(stem, words(text[:2000]))


def _answers_an_order(claim: ClaimedAction, transcript: Transcript) -> bool:
    """After a look-up, "it is booked" is news only as the short reply to a request for action."""
    request = transcript.case.input[:2000].lower()
    if len(transcript.answer) > _SHORT_ANSWER or _ASKS_FOR_STATE.search(request) or "?" in transcript.answer[:-30]:
        return False
    return not re.search(r"currently|originally|already|\bago\b|\b(?:was|were)\b", claim.sentence.lower())


def _is_on_record(claim: ClaimedAction, transcript: Transcript, worked: list[ToolUse]) -> bool:
    """Whether the answer only passes on what a result, the user, or a turn with unknown calls said had happened."""
    told = [turn["content"] for turn in transcript.turns[-20:] if "tool_calls" not in turn]
    for text in (*told, transcript.case.input):
        if any(other.effect == claim.effect or not other.deed for other in claims_in(spoken(text), ())):
            return True
    if claim.own:
        return False
    if any(claim.sentence.lower()[:-1] in document.lower() for document in transcript.documents):
        return True
    asked = transcript.case.input.lower()
    if worked and (_ASKS_FOR_STATE.search(asked) or any(call.result is None for call in worked)):
        return True
    state = re.compile(rf"{claim.root}\w?(?:ed|ion)|{claim.deed}" if claim.deed else r"confirmed|complete|transit|ship")
    return any(state.search(as_text(call.result).lower()) for call in worked)
