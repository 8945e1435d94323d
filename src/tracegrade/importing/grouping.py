"""Which of the pieces of work under one span serve the same request, from who asked what."""

from collections import Counter
from typing import Literal, TypeAlias

from tracegrade.importing.model_calls import CONCURRENT_CALLS, start_of
from tracegrade.importing.threads import SHORTEST_QUOTE, Thread, states_side_task
from tracegrade.importing.turns import is_correction, this_turn

CommonSpan: TypeAlias = Literal["request", "wrapper", "plain"]
"""What holds the pieces: an HTTP request, an agent or workflow that records no question, or any other span."""
_Relation: TypeAlias = Literal["same", "next_turn", "quotes", "unrelated"]
_SMALLEST_BATCH = 3
"""Fewer bare calls than this, with no system prompt to show that they are alike, may be the steps of one job."""


class Group:
    """The threads of one request. Those below one child of the common span are never divided here."""

    def __init__(self, threads: list[Thread], turn_id: str | None) -> None:
        self.threads = threads
        self.turn_id = turn_id
        self.is_turn = turn_id is not None
        self.guessed = False

    @property
    def lead(self) -> Thread:
        return next((thread for thread in self.threads if not thread.looks_aside), self.threads[0])

    def take(self, other: "Group") -> None:
        self.threads += other.threads
        self.turn_id = self.turn_id or other.turn_id
        self.is_turn |= other.is_turn


def group_requests(parts: list[Group], common: CommonSpan) -> list[Group]:
    """`parts` are in order of starting."""
    groups: list[Group] = []
    quoting = 0
    for part in parts:
        related, quotes = _related(part, groups, common)
        quoting += quotes
        if len(related) > 1 and not _gathers(related):
            related = [] if part.lead.question not in (g.lead.question for g in related) else related[:1]
        for group in related[:-1]:
            related[-1].take(group)
            groups.remove(group)
        if related:
            related[-1].take(part)
        else:
            groups.append(part)
    if quoting and quoting == len(groups) - 1:  # each is given the answer before it: the stages of one job
        return [_merged(groups)]
    return _without_strays(groups, one_request=common != "plain")


def _related(part: Group, groups: list[Group], common: CommonSpan) -> tuple[list[Group], bool]:
    """The groups whose request it serves, latest first, and whether it quotes an earlier use of the same agent."""
    related, quotes = [], False
    for group in reversed(groups[-CONCURRENT_CALLS:]):
        relation = _relation(group, part, common)
        if relation == "next_turn":
            group.is_turn = part.is_turn = True
            break
        if relation == "same":
            related.append(group)
            if group.is_turn or part.lead.role in (thread.role for thread in group.threads[-CONCURRENT_CALLS:]):
                break
        quotes |= relation == "quotes"
    return related, quotes and not related


def _relation(group: Group, part: Group, common: CommonSpan) -> _Relation:
    new, lead = part.lead, group.lead
    known = group.threads[-CONCURRENT_CALLS:]
    same_question = new.question is not None and any(new.question == thread.question for thread in known)
    if same_question and any(message.requests or message.replies for message in this_turn(new.prompt)):
        return "same"
    if known[-1].awaits_tools and (same_question or (new.question is None and new.calls)):
        return "same"
    if group.turn_id and part.turn_id:
        return "same" if group.turn_id == part.turn_id else "next_turn"
    peers = [thread for thread in known if thread.role == new.role]
    others = [thread for thread in known if thread.role != new.role]
    handed = any(new.quotes_answer_of(thread) or _was_planned(new, thread) for thread in others)
    if any(map(new.follows_turn_of, known)):
        if common == "request" and not peers:  # the application passed the conversation on, with a message of its own
            return "same"
        written_by_a_model = any(_says(new.question, thread.answer) for thread in known if not thread.looks_aside)
        is_aside = (
            new.looks_aside if peers else not new.used_tools and (new.looks_aside or states_side_task(new.question))
        )
        if (peers and new.looks_aside and not lead.looks_aside) or not (written_by_a_model or is_aside):
            return "next_turn"
        return "next_turn" if lead.looks_aside else "same"
    if not peers or (states_side_task(new.question) != states_side_task(lead.question) and not new.system_prompt):
        shares = any(new.quotes_question_of(t) or t.quotes_question_of(new) or new.quotes_answer_of(t) for t in known)
        if shares or handed or (not peers and lead.looks_aside and new.question is None):
            return "same"
    if not peers:
        return "unrelated"
    tried_again = same_question and all(thread.last.op.error or _has_failed(thread) for thread in peers)
    corrected = bool(new.question and is_correction(new.question)) and new.quotes_question_of(lead)
    planned = any(_was_planned(new, thread) for thread in others if start_of(thread.first) < start_of(peers[0].first))
    quotes = handed or any(map(new.quotes_answer_of, peers))
    reviewed = handed and (new.quotes_question_of(lead) or any(map(new.quotes_answer_of, peers)))
    return "same" if tried_again or corrected or planned or reviewed else "quotes" if quotes else "unrelated"


def _has_failed(thread: Thread) -> bool:
    return any(node.op.error or node.op.paused for node in thread.wrappers[:2])


def _says(text: str | None, answer: str | None) -> bool:
    """Whether the text is that answer with little more than a speaker's name."""
    return bool(text and answer and answer.strip() in text and len(text) < len(answer) + 60 and len(answer) > 5)


def _was_planned(new: Thread, planner: Thread) -> bool:
    question = new.question or ""
    return new.quotes_answer_of(planner) or (len(question) >= SHORTEST_QUOTE and question in (planner.answer or ""))


def _gathers(groups: list[Group]) -> bool:
    """Whether a step that draws on all of these makes them one job: not so the summary of a batch of agents' items."""
    leads = [group.lead for group in groups]
    alike = len({lead.role for lead in leads}) == 1
    return not (alike and leads[0].wrappers) or len({lead.question for lead in leads}) == 1


def _merged(groups: list[Group]) -> Group:
    for group in groups[1:]:
        groups[0].take(group)
    return groups[0]


def _without_strays(groups: list[Group], *, one_request: bool) -> list[Group]:
    """A group that cannot be a request by itself goes to the nearest that can. What ends a batch stays apart."""
    uses = Counter(group.lead.role for group in groups)
    has_main = any(not group.lead.looks_aside for group in groups)
    has_wrapped = any(group.lead.wrappers for group in groups)

    def stands_alone(group: Group) -> bool:
        lead = group.lead
        if has_main and lead.looks_aside:
            return False
        if group.is_turn:
            return True
        if lead.wrappers and lead.wrappers[-1].op.kind != "step":
            return uses[lead.role] > 1 or not one_request
        enough = 2 if lead.system_prompt else _SMALLEST_BATCH
        return bool(lead.question) and not has_wrapped and uses[lead.role] >= enough

    alone = [group for group in groups if stands_alone(group)]
    if len(alone) < 2:
        unexplained = [g for g in groups if g.lead.question and not g.lead.looks_aside]
        merged = _merged(groups)
        merged.guessed = len(unexplained) > 1 and not one_request
        return [merged]
    is_batch = not any(group.is_turn for group in alone)
    kept = set(alone)
    for group in groups:
        if group in kept:
            continue
        if is_batch and uses[group.lead.role] == 1 and group is groups[-1]:
            alone.append(group)
        else:
            min(alone, key=lambda other: _distance(other, group)).take(group)
    return alone


def _distance(one: Group, other: Group) -> int:
    first, second = sorted((one.lead, other.lead), key=lambda thread: start_of(thread.first))
    return start_of(second.first) - first.last.op.span.end_ns
