"""Which of the pieces of work under one span serve the same request, from who asked what."""

from bisect import bisect_left
from collections import Counter
from itertools import pairwise
from typing import Literal, TypeAlias

from tracegrade.dialects.shapes.messages import texts_in
from tracegrade.dialects.values import decode
from tracegrade.importing.model_calls import CONCURRENT_CALLS, start_of
from tracegrade.importing.threads import SHORTEST_QUOTE, Thread
from tracegrade.importing.turns import this_turn

CommonSpan: TypeAlias = Literal["request", "wrapper", "plain"]
"""What holds the pieces: an HTTP request, an agent or workflow that records no question, or any other span."""
_Relation: TypeAlias = Literal["same", "next_turn", "quotes", "unrelated"]
_SMALLEST_BATCH = 3
"""Fewer bare calls than this, with no system prompt to show that they are alike, may be the steps of one job."""
_NEARBY = 16


class RequestGroup:
    """The threads of one request."""

    def __init__(self, threads: list[Thread], turn_id: str | None) -> None:
        self.threads = list(threads)
        self.turn_id = turn_id
        self.is_turn = turn_id is not None
        self.guessed = False
        self.is_reviewed = False
        """Whether its new message is what a side call has just said, as a judge's feedback is."""
        self.lead = next((thread for thread in threads if not thread.looks_aside), threads[0])

    def take(self, other: "RequestGroup") -> None:
        self.threads += other.threads
        self.turn_id = self.turn_id or other.turn_id
        self.is_turn |= other.is_turn


def group_requests(parts: list[RequestGroup], common: CommonSpan) -> list[RequestGroup]:
    """`parts` are in order of starting. The conversation is divided first, then side calls find their place."""
    leads = [part.lead for part in parts]
    aside = {p for n, p in enumerate(parts) if p.lead.is_aside_to(leads[max(n - _NEARBY, 0) : n + _NEARBY])}
    aside = set() if len(aside) == len(parts) else aside
    for before, part in pairwise(parts):
        part.is_reviewed = (
            before in aside
            and not before.lead.quotes_question_of(part.lead)
            and _passes_on(part.lead.question, before.lead.answer)
        )
    groups = _by_relation([part for part in parts if part not in aside], common)
    alone = _standing_alone(groups, common, is_uniform=len({lead.role for lead in leads}) == 1)
    if len(alone) < 2:
        whole = _merged([*groups, *(part for part in parts if part in aside)])
        questions = {group.lead.question for group in groups} - {None}
        whole.guessed = common == "plain" and len(questions) > 1
        return [whole]
    kept = set(alone)
    sums_up = parts[-1] in aside and _sums_up(parts[-1].lead, alone)
    closing = parts[-1] if sums_up else groups[-1]
    if closing not in kept and not any(group.is_turn for group in alone):  # what ends a batch is the job's own
        kept.add(closing)
        aside.discard(closing)
        alone.append(closing)
    starts = [start_of(group.lead.first) for group in alone]
    for stray in [group for group in groups if group not in kept] + [part for part in parts if part in aside]:
        at = bisect_left(starts, start_of(stray.lead.first))
        min(alone[max(at - _NEARBY, 0) : at + _NEARBY], key=lambda group: _distance(group, stray.lead)).take(stray)
    return alone


def _sums_up(thread: Thread, items: list[RequestGroup]) -> bool:
    return len({item.lead.answer for item in items[-_NEARBY:] if thread.quotes_answer_of(item.lead)}) > 1


def _by_relation(parts: list[RequestGroup], common: CommonSpan) -> list[RequestGroup]:
    groups: list[RequestGroup] = []
    quoting = 0
    for part in parts:
        related, quotes = _related(part, groups, common)
        quoting += quotes
        if len(related) > 1 and not _gathers(related, common):
            related = [group for group in related if group.lead.question == part.lead.question][:1]
        for group in related[:-1]:
            related[-1].take(group)
            groups.remove(group)
        if related:
            related[-1].take(part)
        else:
            groups.append(part)
    is_a_chain = quoting and quoting == len(groups) - 1  # each is given the answer before it: the stages of one job
    return [_merged(groups)] if is_a_chain else groups


def _related(part: RequestGroup, groups: list[RequestGroup], common: CommonSpan) -> tuple[list[RequestGroup], bool]:
    """The groups whose request it serves, latest first, and whether it quotes an earlier use of the same agent."""
    related, quotes = [], False
    for group in reversed(groups[-CONCURRENT_CALLS:]):
        relation = _relation(group, part, common)
        if relation == "next_turn":
            group.is_turn = part.is_turn = True
            break
        if relation == "same":
            related.append(group)
            if group.is_turn or any(thread.role == part.lead.role for thread in group.threads[-_NEARBY:]):
                break
        quotes |= relation == "quotes"
    return related, quotes and not related


def _relation(group: RequestGroup, part: RequestGroup, common: CommonSpan) -> _Relation:
    new, known = part.lead, group.threads[-_NEARBY:]
    same_question = new.question is not None and any(new.question == thread.question for thread in known)
    if same_question and any(message.requests or message.replies for message in this_turn(new.prompt)):
        return "same"
    if known[-1].awaits_tools and (same_question or (new.question is None and new.calls)):
        return "same"
    if group.turn_id and part.turn_id:
        return "same" if group.turn_id == part.turn_id else "next_turn"
    peers = [thread for thread in known if thread.role == new.role]
    if any(map(new.follows_turn_of, known)):
        passed_on = common == "request" and not peers  # by the application, with a message of its own
        by_a_model = part.is_reviewed or any(_says(new.question, thread.answer) for thread in known)
        moderates = len(peers) < len(known) and any(peer.question == new.question for peer in peers)
        return "same" if passed_on or by_a_model or moderates else "next_turn"
    others = [thread for thread in known if thread.role != new.role]
    handed = [thread for thread in others if _was_handed(new, thread)]
    if not peers:
        shares = any(new.quotes_question_of(thread) or thread.quotes_question_of(new) for thread in known)
        return "same" if shares or handed else "unrelated"
    quotes_peer, has_question = any(map(new.quotes_answer_of, peers)), new.quotes_question_of(group.lead)
    tried_again = same_question and all(map(_has_failed, peers))
    corrected = has_question and (new.corrects(peers[-1]) or (same_question and bool(this_turn(new.prompt))))
    planned = any(start_of(thread.first) < start_of(peers[0].first) for thread in handed)
    if (
        tried_again
        or corrected
        or planned
        or (part.is_reviewed and has_question)
        or (handed and (has_question or quotes_peer or known[-1] in handed))
    ):
        return "same"
    return "quotes" if handed or quotes_peer else "unrelated"


def _has_failed(thread: Thread) -> bool:
    return any(node.op.error or node.op.paused for node in (thread.last, *thread.wrappers[:2]))


def _says(text: str | None, answer: str | None) -> bool:
    """Whether the text is that answer with little more than a speaker's name."""
    return bool(text and answer and answer.strip() in text and len(text) < len(answer) + 60 and len(answer) > 5)


def _passes_on(question: str | None, verdict: str | None) -> bool:
    return any(len(text) >= SHORTEST_QUOTE and text in (question or "") for text in texts_in(decode(verdict)))


def _was_handed(new: Thread, earlier: Thread) -> bool:
    question = new.question or ""
    return new.quotes_answer_of(earlier) or (len(question) >= SHORTEST_QUOTE and question in (earlier.answer or ""))


def _gathers(groups: list[RequestGroup], common: CommonSpan) -> bool:
    """Whether a step that draws on all of these makes them one job: not so the summary of a batch of agents' items."""
    leads = [group.lead for group in groups]
    alike = len({lead.role for lead in leads}) == 1
    asked = common == "plain" and any((lead.question or "").endswith("?") for lead in leads)  # not a text's chunks
    return (
        not (alike and (leads[0].wrappers or leads[0].used_tools or asked))
        or len({lead.question for lead in leads}) == 1
    )


def _merged(groups: list[RequestGroup]) -> RequestGroup:
    for group in groups[1:]:
        groups[0].take(group)
    return groups[0]


def _standing_alone(groups: list[RequestGroup], common: CommonSpan, *, is_uniform: bool) -> list[RequestGroup]:
    """Those that can be a request by themselves. `is_uniform` says that one agent did all the work."""
    uses = Counter(group.lead.role for group in groups)
    wrapped = {g for g in groups if g.lead.wrappers and g.lead.wrappers[-1].op.kind != "step"}
    question = groups[0].lead.question
    asked_again = question is not None and all(group.lead.question == question for group in groups)

    def stands_alone(group: RequestGroup) -> bool:
        lead = group.lead
        if group.is_turn:
            return True
        if group in wrapped:
            if common != "plain" and lead.question is None:  # with content off, only one agent's repeats are turns
                return common == "wrapper" and is_uniform
            return common == "plain" or (uses[lead.role] > 1 and not asked_again)
        enough = 2 if lead.system_prompt else _SMALLEST_BATCH
        return bool(lead.question) and not (wrapped or asked_again) and uses[lead.role] >= enough

    return list(filter(stands_alone, groups))


def _distance(group: RequestGroup, stray: Thread) -> tuple[bool, bool, int]:
    """Least for a request that it quotes, that has no such call yet, and that is near in time."""
    lead = group.lead
    quotes = stray.quotes_question_of(lead) or any(map(stray.quotes_answer_of, group.threads[:_NEARBY]))
    first, second = sorted((lead, stray), key=lambda thread: start_of(thread.first))
    taken = any(thread.role == stray.role for thread in group.threads[:_NEARBY])
    return not quotes, taken, start_of(second.first) - first.last.op.span.end_ns
