"""Which of a run's model calls are beside the conversation: guardrails, routers, titles, suggestions and the like."""

import re

from tracegrade.dialects.instructions import tools_recorded_on, tools_requested_by
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_text, decode
from tracegrade.importing.scope import Scope
from tracegrade.importing.threads import Thread
from tracegrade.importing.turns import ends_a_sentence, final_text, requests_in

_MOST_THREADS = 200
"""In a larger run, only this many at each end are judged."""
_REWRITES = re.compile(r"\b(polish|rewrit|rephras|translat|format|edit|improv|refin|shorten|final)", re.IGNORECASE)
_ENDS_A_LOOP = re.compile("(exit|end|stop|break)_loop")
_HANDOFF = re.compile("hand_?(off|over)|transfer_to|delegate")
_VERDICT_KEY = re.compile(
    r"^is[_A-Z]|safe|flag|allow|block|pass|verdict|score|violat|approv|categor|label|intent|route|title|suggest|follow"
    r"|questions|next|team"
)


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
    if giver and giver.looks_aside and _is_label(giver.answer):
        giver = None  # a verdict that was left at the end of the graph's messages
    main = [thread for thread in threads if thread is giver or not thread.is_aside_to(threads)]
    if all(_is_label(thread.answer) for thread in main):  # a name or a prompt may have misled
        spoke = [t for t in threads if not (t.first.side or _is_label(t.answer)) and (not main or _is_equipped(t))]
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


def is_verdict(text: str) -> bool:
    data = decode(text)
    return type(data) is dict and any(type(value) is bool and _VERDICT_KEY.search(key) for key, value in data.items())


def _is_label(text: str | None) -> bool:
    """A verdict, a category or a title, as opposed to something that is said to a person."""
    text = (text or "").strip()
    data = decode(text)
    if type(data) is dict:
        return any(map(_VERDICT_KEY.search, data))
    if type(data) is list:
        return bool(data) and all(type(item) is str and item.endswith("?") for item in data)
    words = len(text.split())
    return 0 < words <= 6 and len(text) < 60 and (not ends_a_sentence(text) or text.isupper())


def _is_data(text: str | None) -> bool:
    return type(decode(text)) in (dict, list)


def _is_equipped(thread: Thread) -> bool:
    """Whether it has tools, other than one through which it hands over a label."""
    op = thread.first.op
    if thread.awaits_tools and not thread.used_tools and _is_label(thread.answer):
        return False
    return thread.used_tools or bool(tools_recorded_on(op) or tools_requested_by(op))


def _is_afterthought(thread: Thread, before: list[Thread], scope: Scope, recorded: str | None) -> bool:
    """Whether the last thread came after the answer, rather than giving it."""
    if any(_ENDS_A_LOOP.fullmatch(request.name) for request in requests_in(thread.last.op.reply())):
        return True
    answered = [other for other in before if not other.last.op.error and not _is_label(other.answer)]
    if _is_equipped(thread) or not answered or (thread.earlier and not answered[-1].earlier and thread.agent):
        return False
    previous = answered[-1]
    if thread.role == previous.role and thread.question == previous.question:  # another attempt
        return False
    outranked = any(map(_is_equipped, answered)) or bool(previous.wrappers and not thread.wrappers)
    if thread.answer is None and not thread.last.op.error:  # content is off
        return bool(previous.agent and not thread.wrappers)
    only_asks = all(line.rstrip().endswith("?") for line in (thread.answer or ".").splitlines() if line)
    if (_is_label(thread.answer) or (only_asks and thread.quotes_answer_of(previous))) and ends_a_sentence(
        previous.answer or ""
    ):
        return outranked or thread.role != previous.role
    builds_on = any(thread.quotes_answer_of(other) or _hands_over(other) for other in answered)
    if builds_on and (thread.wrappers or not previous.wrappers or _REWRITES.search(thread.text, 0, 300)):
        return False
    could_be_a_stage = thread.role != previous.role and (bool(thread.wrappers) or not outranked)
    prepared = not previous.used_tools and ((previous.answer or "").endswith("?") or _is_data(previous.answer))
    if (builds_on or (could_be_a_stage and not prepared)) and not thread.last.op.error:
        scope.answer_unsure = recorded is None and previous.answer is not None
    return outranked


def _hands_over(thread: Thread) -> bool:
    return any(_HANDOFF.match(request.name) for call in thread.calls for request in requests_in(call.op.reply()))


def _only_steers(thread: Thread, later: list[Thread]) -> bool:
    """Whether an early thread gave a label that no later one was asked about."""
    if thread.used_tools or thread.last.op.error:
        return False
    if thread.answer is None:
        return not thread.wrappers and any(other.agent for other in later)
    if any(other.role == thread.role != (None, "") and not _is_label(other.answer) for other in later):
        return False  # an earlier draft
    has_question = any(other.quotes_question_of(thread) or thread.quotes_question_of(other) for other in later)
    if not has_question and any(other.quotes_answer_of(thread) for other in later):
        return False
    return _is_label(thread.answer) or (not thread.wrappers and any(other.wrappers for other in later))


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
    answers = {thread.answer for thread in threads}
    bare = [t.question for t in threads if t.question and t.question in (first.question or "") and " " in t.question]
    return min((text for text in bare if text not in answers), key=len, default=None)
