"""Which of a run's model calls are beside the conversation: guardrails, routers, titles, suggestions and the like."""

import re

from tracegrade.dialects.instructions import tools_recorded_on, tools_requested_by
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_text, decode
from tracegrade.importing.replies import is_commentary, is_data, is_label, is_prose, shares_words
from tracegrade.importing.scope import Scope
from tracegrade.importing.threads import Thread
from tracegrade.importing.turns import ends_a_sentence, final_text, requests_in
from tracegrade.model.patterns import pattern

_MOST_THREADS = 200
"""In a larger run, only this many at each end are judged."""
_REWRITES = pattern(
    r"\b(polish|rewrit|rephras|translat|format|edit|improv|refin|shorten|final|tradu|übersetz|перевед)|翻[译訳]",
    re.IGNORECASE,
)
_ANSWERS = pattern(r"\b(write|compose|draft|answer|respond|reply to|explain|tell)", re.IGNORECASE)
_KEEPS_A_RECORD = pattern(
    r"\b(summar|recap|restate|log\b|notes?\b|audit|ticket|crm\b|zusammen|r[eé]sum|riassum)|总结|要約", re.IGNORECASE
)
_SPEAKER = pattern(r"\b(ass?ist[ae]nte?|ai|bot)\W{0,2}[:>]\W{0,3}\Z", re.IGNORECASE)
_TO_CONDENSE = pattern(r"^Follow.?up (?:input|question): (.+)\s+Standalone question:", re.IGNORECASE | re.MULTILINE)
_ENDS_A_LOOP = pattern("(exit|end|stop|break)_loop")
_SMALL_MODEL = pattern(r"\b(mini|nano|micro|small|lite|flash|haiku|[1-9]b)\b", re.IGNORECASE)
_HANDOFF = pattern("hand_?(off|over)|transfer_to|delegate")


def mark_side_calls(scope: Scope, threads: list[Thread]) -> None:
    """Marks their nodes. Also notes on the scope what the threads tell of the question and the answer."""
    if len(threads) < 2 or all(thread.first.side for thread in threads):
        return
    scope.has_stages = True
    if len(threads) > 2 * _MOST_THREADS:
        threads = threads[:_MOST_THREADS] + threads[-_MOST_THREADS:]
    recorded = _recorded_answer(threads)
    replied = (thread for thread in reversed(threads) if recorded and thread.last.op.reply())
    giver = next((thread for thread in replied if (thread.answer or "").strip() == recorded), None)
    if giver and giver.looks_aside and is_label(giver.answer):
        giver = None  # a verdict that was left at the end of the graph's messages
    main = [thread for thread in threads if thread is giver or not thread.is_aside_to(threads)]
    if all(is_label(thread.answer) for thread in main):  # a name or a prompt may have misled
        spoke = [t for t in threads if not (t.first.side or is_label(t.answer)) and (not main or _is_equipped(t))]
        main = [thread for thread in threads if thread in main or thread in spoke] or threads[-1:]
    if giver:
        main = main[: main.index(giver) + 1]
    else:
        while len(main) > 1 and _is_afterthought(main[-1], main[:-1], scope, recorded):
            main.pop()
    main = [t for n, t in enumerate(main) if t is main[-1] or not _only_steers(t, main[n + 1 :])]
    _mark(scope, [thread for thread in threads if thread not in main], main)
    if threads[-1] not in main and type(verdict := decode(threads[-1].answer)) is dict:
        scope.closing_words = as_text(first_of(verdict, "final_message", "final_answer", "final_response"))
    scope.question = _plainest_question(main[0], threads)


def _recorded_answer(threads: list[Thread]) -> str | None:
    """What a span around all of them gives as the answer."""
    shared = [node for node in threads[0].wrappers if node in threads[-1].wrappers]
    texts = (final_text(node.op.reply()) for node in reversed(shared))
    return next((text.strip() for text in texts if text), None)


def _is_equipped(thread: Thread) -> bool:
    """Whether it has tools, other than one through which it hands over a label."""
    op = thread.first.op
    if thread.awaits_tools and not thread.used_tools and is_label(thread.answer):
        return False
    return thread.used_tools or bool(tools_recorded_on(op) or tools_requested_by(op))


def _is_afterthought(thread: Thread, before: list[Thread], scope: Scope, recorded: str | None) -> bool:
    """Whether the last thread came after the answer, rather than giving it."""
    if any(_ENDS_A_LOOP.fullmatch(request.name) for request in requests_in(thread.last.op.reply())):
        return True
    if _is_equipped(thread):
        return False
    answered = [other for other in before if not other.last.op.error and not is_label(other.answer)]
    if not answered:  # the answer may itself be a word or a category
        outranked = any(other.used_tools or _has_lesser_model(thread, other) for other in before)
        return outranked and is_label(thread.answer) and not _follows_up(thread, before)
    previous = answered[-1]
    if thread.earlier and not previous.earlier and thread.agent:
        return False
    if thread.role == previous.role and thread.question == previous.question:  # another attempt
        return False
    outranked = any(map(_is_equipped, answered)) or bool(previous.wrappers and not thread.wrappers)
    if thread.answer is None and not thread.last.op.error:  # content is off
        return bool(previous.agent and not thread.wrappers)
    only_asks = all(line.rstrip().endswith("?") for line in (thread.answer or ".").splitlines() if line)
    if (is_label(thread.answer) or (only_asks and thread.quotes_answer_of(previous))) and ends_a_sentence(
        previous.answer or ""
    ):
        return outranked or thread.role != previous.role
    rewrites = _REWRITES.search(thread.text, 0, 300)
    if not rewrites and _is_a_chore(thread, previous, outranked=outranked):
        return True
    builds_on = _follows_up(thread, answered)
    if builds_on and (thread.wrappers or not previous.wrappers or rewrites):
        scope.answer_unsure |= recorded is None and not rewrites and _may_be_a_chore(thread, previous)
        return False
    could_be_a_stage = thread.role != previous.role and (bool(thread.wrappers) or not outranked)
    prepared = not previous.used_tools and (
        (previous.answer or "").endswith("?") or is_data(previous.answer) or _has_lesser_model(previous, thread)
    )
    if (builds_on or (could_be_a_stage and not prepared)) and not thread.last.op.error:
        scope.answer_unsure = recorded is None and previous.answer is not None
    return outranked


def _follows_up(thread: Thread, earlier: list[Thread]) -> bool:
    return any(thread.quotes_answer_of(other) or _hands_over(other) for other in earlier)


def _is_a_chore(thread: Thread, previous: Thread, *, outranked: bool) -> bool:
    """Whether it comments on the previous answer or does other work. A further stage would pass on what that said."""
    answer, said = (previous.answer or "").strip(), thread.answer or ""
    if thread.role == previous.role or not said or is_data(answer) or _hands_over(previous):
        return False
    lesser = _has_lesser_model(thread, previous)
    if not thread.quotes_answer_of(previous):
        return (lesser and (outranked or not is_prose(said))) or (outranked and is_prose(answer) and not is_prose(said))
    if is_commentary(said) or _is_told_a_transcript(thread, answer):
        return not is_commentary(answer)
    if shares_words(said, answer):
        return False
    if is_prose(said):
        return lesser and len(said) < 0.75 * len(answer)  # a translation would be about as long
    return lesser or ends_a_sentence(answer)


def _may_be_a_chore(thread: Thread, previous: Thread) -> bool:
    answer, said = previous.answer or "", thread.answer or ""
    if thread.role == previous.role or not is_prose(answer) or _ANSWERS.search(thread.system_prompt or "", 0, 300):
        return False
    if is_data(said) and shares_words(said, answer):  # the answer, put into a structure
        return False
    if _has_lesser_model(thread, previous) or _KEEPS_A_RECORD.search(thread.system_prompt or "", 0, 300):
        return True
    return 2 * len(said) < len(answer) and not shares_words(said, answer)


def _is_told_a_transcript(thread: Thread, answer: str) -> bool:
    """Whether its prompt ends with the answer as something already said, and its own reply is shorter."""
    before, found, after = (thread.question or "").partition(answer)
    is_last_line = bool(found and _SPEAKER.search(before[-20:])) and " " not in after.strip()
    return is_last_line and len(thread.answer or "") < len(answer)


def _has_lesser_model(thread: Thread, other: Thread) -> bool:
    """Applications leave their chores to a small model."""
    ours, theirs = (one.last.op.response_model or one.last.op.request_model for one in (thread, other))
    return bool(ours and theirs and _SMALL_MODEL.search(ours) and not _SMALL_MODEL.search(theirs))


def _hands_over(thread: Thread) -> bool:
    return any(_HANDOFF.match(request.name) for call in thread.calls for request in requests_in(call.op.reply()))


def _only_steers(thread: Thread, later: list[Thread]) -> bool:
    """Whether an early thread gave a label that no later one was asked about."""
    if thread.used_tools or thread.last.op.error:
        return False
    if thread.answer is None:
        return not thread.wrappers and any(other.agent for other in later)
    if any(other.role == thread.role != (None, "") and not is_label(other.answer) for other in later):
        return False  # an earlier draft
    has_question = any(other.quotes_question_of(thread) or thread.quotes_question_of(other) for other in later)
    if not has_question and any(other.quotes_answer_of(thread) for other in later):
        return False
    return is_label(thread.answer) or (not thread.wrappers and any(other.wrappers for other in later))


def _mark(scope: Scope, aside: list[Thread], main: list[Thread]) -> None:
    shared = {node for thread in main for call in (thread.first, thread.last) for node in call.lineage()}
    for node in shared:
        node.side = False
    for thread in aside:
        for call in thread.calls or [thread.first]:
            for node in call.lineage():
                if node in shared:
                    break
                node.side = True


def _plainest_question(first: Thread, threads: list[Thread]) -> str | None:
    """Where one prompt wraps the user's words in a template, another may have them bare."""
    if condensed := _TO_CONDENSE.search(threads[0].question or ""):
        return condensed[1]
    answers = {thread.answer for thread in threads}
    bare = [t.question for t in threads if t.question and t.question in (first.question or "") and " " in t.question]
    return min((text for text in bare if text not in answers), key=len, default=None)
