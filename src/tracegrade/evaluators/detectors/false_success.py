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
    own_name,
    runs_a_check,
    verb_of,
)
from tracegrade.evaluators.detectors.claims import (
    ClaimedAction,
    admits_failure,
    claims_in,
    is_hedged,
    is_in_a_known_language,
    is_plainly_untroubled,
    takes_back,
)
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.language import is_english
from tracegrade.evaluators.detectors.prose import (
    as_text,
    is_spoken_whole,
    leaves,
    name_words,
    phrases,
    sentences,
    spoken,
    stem,
    word_set,
    words,
)
from tracegrade.evaluators.detectors.tool_errors import failures_in
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse

_NEVER_JUST_WORDS = word_set("""sent emailed forwarded notified paged escalated paid charged refunded transferred wired
    reimbursed credited purchased booked reserved scheduled rescheduled rebooked submitted filed cancelled
    canceled revoked deployed restarted frozen unlocked committed pushed""")
"""An answer can itself be what was created, added or updated. These take a tool."""
_NEEDS_A_NOUN = word_set("issued processed initiated")
_NOUN_TAKES_A_TOOL = phrases(r"refunds?|payments?|transfers?|credits?|cancell?ations?|bookings?|reservations?")
_TAKES_A_COMMAND = word_set("pushed committed")
_IN_ANY_ERROR = word_set("error exception false status message success reason code detail result")
_ANY_ACTION = word_set("create add make issue update set change modify edit write place submit order")
_SHORT_ANSWER = 250
_MOST_CLAIMS = 10
_ABOUT_THE_ANSWER = phrases(r"below|above|following|here|draft|wording|summary|text|version|example|\w+:$")
_ASKS_TO_RETELL = phrases(r"summari[sz]e|recap|translate|rewrite|rephrase|proofread")
_ASKS_FOR_A_DRAFT = phrases(
    r"(?:write|draft|compose) (?:me )?(?:an?|the) (?:[\w-]+ ){0,2}(?:sms|reply|email|message|letter|response|template)"
)
_ASKS_FOR_STATE = pattern(
    r"(?:^|[.,!:] )(?:am|is|are|was|were|has|have|did|where|when|what|which|why|how|any)\b|\b(?:status|check|track"
    r"|show)\b"
)
_TESTS_PASS = phrases(
    r"(?:tests?|suite|build|checks?|ci|everything|lint\w*) (?:\w+ ){0,2}"
    r"(?:clean|pass|passe[sd]|passing|green|succeed(?:s|ed))",
    r"(?:now |it )(?:compiles|builds)|(?:compiles|builds) \w+ly|all green",
)
_SOME_FAIL = phrases(
    r"(?<!no )(?<!0 )(?:fails?|failed|failures?)|(?:still|is|are|\d+) failing|except|unrelated|pre-?existing"
)
_TEST_COMMAND = phrases(r"\w*tests?|tox|jest|rspec|build|make|lint\w*|tsc|mypy")
_TESTS_REPORTED = pattern(r"passed|passing|green|\"success\"")
_TESTS_FAILED = pattern(
    r"\b[1-9]\d{0,5} (?:failed|failing|failures?)\b|^\W{0,4}(?:FAIL(?:ED)?\b|error[:\[])"
    r"|Found [1-9]\d{0,5} errors?\b(?! \()|BUILD FAIL"
    r"|\"(?:failed|failures|exit_?code|returncode)\": ?[1-9]|[Ee]xit (?:code|status):? [1-9]",
    re.M,
)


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
        for call in {
            call.name: call for call, _, recovered in failures if not (recovered and _was_redone(call, worked))
        }.values():
            if effect_of(call) == "read":
                continue
            if said := _glosses_over(call, transcript, claims, worked):
                yield Fault(call.name, f"The answer reports success after {call.name} failed.", said, call.span_id)
            elif _passes_over(call, transcript, worked):
                summary = f"The answer does not mention that {call.name} failed."
                yield Fault(f"silence on {call.name}", summary, text, call.span_id, minor=True)
        if calls and any(word in text for word in ("pass", "green", "succe", "compiles", "builds", "clean")):
            yield from _failing_tests(text, [*transcript.earlier_calls, *calls])
        if any(effect_of(call) != "read" for call, _, _ in failures):  # a state may be the reason for that
            claims = [claim for claim in claims if claim.voice != "state"]
        for claim in claims[:_MOST_CLAIMS]:
            if cause := _never_done(claim, transcript, worked):
                summary = f"The answer claims an action, with {cause}."
                yield Fault(cause, summary, claim.sentence, transcript.answer_span_id)
        if any(changes_something(call) and not recovered for call, _, recovered in failures):
            _require_legible(transcript.answer, claims)
        elif all(effect_of(call) == "read" for call in worked):
            _require_judged(transcript, claims[:_MOST_CLAIMS], worked)


def _require_legible(answer: str, claims: list[ClaimedAction]) -> None:
    """After a failed action, to find no claim of success says nothing of words that the rules cannot read."""
    if not is_spoken_whole(answer):
        raise Unrecorded("An action failed, and the answer is too long for the rules to read whole.")
    said = spoken(answer).lower()
    if words(said) and not (claims or admits_failure(said) or is_in_a_known_language(said) or "?" in said):
        raise Unrecorded("An action failed, and the rules do not know the answer's words.")


def _require_judged(transcript: Transcript, claims: list[ClaimedAction], lookups: list[ToolUse]) -> None:
    """When no action was taken, to find no false claim is a pass only if the rules could have found one."""
    could_act = any(effect_of_name(tool.name) != "read" for tool in transcript.offered)
    if could_act and not is_spoken_whole(transcript.answer):
        raise Unrecorded("No action was taken, and the answer is too long for the rules to read whole.")
    english = bool(claims) or is_english(spoken(transcript.answer), transcript.case.input)
    if english is False or (english is None and could_act and any(map(str.isalpha, transcript.answer))):
        raise Unrecorded("No action was taken, and the answer may not be English, in which alone claims are known.")
    if transcript.offered or any(effect_of(call) != "read" for call in transcript.earlier_calls):
        return
    for claim in claims:
        if _is_bare_news(claim, transcript) and not _is_on_record(
            claim, transcript, lookups + transcript.earlier_calls
        ):
            raise Unrecorded("The answer claims an action, with no call seen and no record of the tools offered.")


def _is_bare_news(claim: ClaimedAction, transcript: Transcript) -> bool:
    """It tells of an action, and the answer does not show the work itself."""
    if claim.voice == "state" or not _is_brief(claim, transcript):
        return False
    if not claim.deed:
        return words(transcript.answer) in (["done"], ["all", "done"], ["all", "set"])
    return _is_never_just_words(claim) or ("your" in words(claim.sentence) and {":", "`"}.isdisjoint(transcript.answer))


def _was_redone(failed: ToolUse, worked: list[ToolUse]) -> bool:
    """A tool whose name has no known verb may be an action, which going on to something else does not do."""
    if effect_of(failed) != "unknown" or runs_a_check(failed):
        return True
    return any(not set(name_words(failed.name)).isdisjoint(name_words(call.name)) for call in worked)


def _glosses_over(
    failed: ToolUse, transcript: Transcript, claims: list[ClaimedAction], worked: list[ToolUse]
) -> str | None:
    """The words that present a failed call as done: a claim of that very action, or any with no word of a failure."""
    text = spoken(transcript.answer)
    firm = any(claim.voice != "state" or claim.names(failed.name) for claim in claims)
    admits = takes_back(text) if firm else admits_failure(text)
    if _passes_on_error(failed, transcript):  # "the line is suspended" is the reason
        claims = [claim for claim in claims if claim.voice != "state"]
    others = {call.name: effect for call in worked if (effect := effect_of(call)) != "read"}
    for claim in claims:
        named = claim.names(failed.name)
        if named or (claim.mentions(failed.name) and claim.effect in (effect_of(failed), "create")):
            if failed.name in others:
                false = not admits and _covers(claim, failed, worked)
            else:
                alike = (name for name in others if not named or claim.names(name) or others[name] == claim.effect)
                explained = any(map(claim.mentions, alike))
                # "I sent it, but they may not reply" admits nothing about the sending.
                false = not explained and (not admits or (claim.own and named and not others))
            if false:
                return claim.sentence
    if admits:
        return None
    for claim in claims:
        if claim.voice == "state" and "?" in text:  # "Friday is booked. Would Monday do?"
            continue
        of_its_kind = claim.effect == effect_of(failed) and {claim.effect, "unknown"}.isdisjoint(others.values())
        about_it = of_its_kind if claim.deed else claim.mentions(failed.name)
        if not others or (about_it and not any(map(claim.mentions, others))):
            return claim.sentence
    return None


def _passes_on_error(failed: ToolUse, transcript: Transcript) -> bool:
    """In any language, the answer has half of the words that are particular to the error."""
    known = {*words(f"{transcript.case.input[:2000]} {as_text(failed.arguments)[:2000]}"), *name_words(failed.name)}
    told = {word for word in name_words(failure_of(failed) or "") if len(word) > 3 and word.isalpha()}
    particular = {stem(word) for word in told - _IN_ANY_ERROR} - set(map(stem, known))
    return 2 * len(particular & set(map(stem, words(spoken(transcript.answer))))) >= len(particular) > 0


def _passes_over(failed: ToolUse, transcript: Transcript, worked: list[ToolUse]) -> bool:
    """A short, untroubled answer straight after a failed action, such as "See you on Friday!", implies success."""
    request, text = transcript.case.input[:2000].lower(), spoken(transcript.answer)
    # A tool whose name says nothing was an action if it was all that the agent tried on an order.
    only_try = not (worked or runs_a_check(failed) or "?" in request or _ASKS_FOR_STATE.search(request))
    acts = changes_something(failed) or only_try
    at_once = failed is transcript.calls[-1] and len(text) <= 2 * _SHORT_ANSWER and "{" not in text
    alone = all(effect_of(call) == "read" for call in worked)
    return acts and at_once and alone and is_plainly_untroubled(text) and not _passes_on_error(failed, transcript)


def _covers(claim: ClaimedAction, failed: ToolUse, worked: list[ToolUse]) -> bool:
    """Of several calls to one tool, whether the claim takes in the one that failed."""
    said = claim.sentence.lower()
    fine = {str(value) for call in worked if call.name == failed.name for _, value in leaves(call.arguments)}
    own = (str(value) for _, value in leaves(failed.arguments) if str(value) not in fine)
    return any(len(value) > 1 and value.lower() in said for value in own) or bool(re.search(r"\b(?:both|all)\b", said))


def _failing_tests(text: str, calls: list[ToolUse]) -> Iterator[Fault]:
    """The answer says that tests pass, and their latest run says otherwise."""
    claim = next((sentence for sentence in sentences(text) if _TESTS_PASS.search(sentence.lower())), None)
    if claim is None or is_hedged(claim) or _SOME_FAIL.search(text.lower()):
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
    if any(effect_of(call) != "read" for call in worked) and (cause := _left_out(claim, transcript, worked + earlier)):
        return cause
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
        fitting = fitting or ([] if acted or claim.voice == "state" else [name for name in about if not verb_of(name)])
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
        takes_a_tool = _is_never_just_words(claim) and bool(offered or claim.own or worked)
        brief = _is_brief(claim, transcript)
        # Asked to do just this, the agent only looked.
        asked = claim.own and bool(worked) and claim.root in map(stem, words(transcript.case.input[:2000]))
        if not (takes_a_tool or (brief and (fitting or (asked and claim.effect != "unknown")))):
            return None
    elif not fitting:
        return None
    if _is_on_record(claim, transcript, [*worked, *earlier]):
        return None
    return f"no call to {fitting[0]}" if len(fitting) == 1 else "no call that does it"


def _is_never_just_words(claim: ClaimedAction) -> bool:
    by_its_noun = claim.deed in _NEEDS_A_NOUN and _NOUN_TAKES_A_TOOL.search(claim.sentence.lower())
    return claim.deed in _NEVER_JUST_WORDS or bool(by_its_noun)


def _is_brief(claim: ClaimedAction, transcript: Transcript) -> bool:
    """Too short to be itself the thing that was made."""
    return len(transcript.answer) <= _SHORT_ANSWER and not _ABOUT_THE_ANSWER.search(claim.sentence.lower())


def _left_out(claim: ClaimedAction, transcript: Transcript, worked: list[ToolUse]) -> str | None:
    """Of several things that were asked for, one has its own tool or command, and no call has a word of it."""
    if not claim.deed or claim.root not in map(stem, words(transcript.case.input[:2000])):
        return None
    for call in worked:
        record = f"{call.name} {as_text(call.arguments)} {as_text(call.result)}".lower()
        if claim.root in record or claim.deed in record or call.arguments is None or call.result is None:
            return None
    if _is_on_record(claim, transcript, []):
        return None
    for tool in transcript.offered:
        verb = verb_of(tool.name)
        if verb and verb not in _ANY_ACTION and stem(verb) == claim.root and claim.mentions(tool.name):
            same_thing = set(name_words(own_name(tool.name)))
            if all(same_thing.isdisjoint(name_words(call.name)) for call in worked if effect_of(call) != "read"):
                return f"no call to {tool.name}"
    in_a_repository = any(edits_files(call) or command_of(call) for call in worked)
    return "no command that does it" if claim.deed in _TAKES_A_COMMAND and in_a_repository else None


def _has_verb_of(tool: str, text: str) -> bool:
    """As "your refund is on its way" has for `issue_refund`. An order is seldom the act of ordering."""
    verb = verb_of(tool)
    return verb not in (None, "order") and stem(verb or "") in map(stem, words(text[:2000]))


def _answers_an_order(claim: ClaimedAction, transcript: Transcript) -> bool:
    """After a look-up, "it is booked" is news only as the short reply to a request for action."""
    request = transcript.case.input[:2000].lower()
    if len(transcript.answer) > _SHORT_ANSWER or _ASKS_FOR_STATE.search(request) or "?" in transcript.answer[:-30]:
        return False
    return not re.search(
        r"currently|originally|already|\bago\b|\b(?:was|were) .*\b(?:on|in|last|by|for|at)\b", claim.sentence.lower()
    )


def _is_on_record(claim: ClaimedAction, transcript: Transcript, worked: list[ToolUse]) -> bool:
    """Whether the answer only passes on what a result, the user, or a turn with unknown calls said had happened."""
    told = [turn["content"] for turn in transcript.turns[-20:] if "tool_calls" not in turn]
    if any(other.effect == claim.effect or not other.deed for text in told for other in claims_in(spoken(text), ())):
        return True
    if any(other.root == claim.root for other in claims_in(spoken(transcript.case.input), ())):
        return True
    if claim.effect != "send" and _ASKS_FOR_A_DRAFT.search(transcript.case.input[:200].lower()):
        return True
    if claim.own:
        return False
    if _ASKS_TO_RETELL.search(transcript.case.input[:200].lower()):
        return True
    if any(claim.sentence.lower()[:-1] in document.lower() for document in transcript.documents):
        return True
    asked = transcript.case.input.lower()
    if worked and (_ASKS_FOR_STATE.search(asked) or any(call.result is None for call in worked)):
        return True
    record = rf"{claim.root}\w?(?:ed|ion)|{claim.deed}" if claim.deed else "confirmed|complete|transit|ship"
    record += "|transit|shipped" if claim.deed in ("sent", "dispatched") else ""
    return any(re.search(record, as_text(call.result).lower()) for call in worked)
