"""A run's model calls as threads: each is one question to one agent, with the calls that answer it."""

import re
from collections.abc import Iterable
from functools import cached_property

from tracegrade.dialects.instructions import system_prompt_of
from tracegrade.dialects.shapes.messages import texts_in
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.values import decode, to_json
from tracegrade.importing.content import wants_tools
from tracegrade.importing.model_calls import CONCURRENT_CALLS
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import (
    awaits_tools,
    final_text,
    is_frameworks_message,
    requests_in,
    this_turn,
    turn_start,
    user_text,
)
from tracegrade.model.patterns import pattern

SHORTEST_QUOTE = 12
"""A shorter text may turn up in another by chance."""
_PERSONS_PAUSE_NS = 10**9

_SIDE_NAME = pattern(
    r"guard|moderat|safety|jailbreak|rout(e|er|ing)(?![a-z_ -]*plan)|classif|intent|title|suggest|follow.?up|judge"
    r"|critic(?!al)|grader|evaluator|sentiment|memor(y|ies)|compact",
    re.IGNORECASE,
)
_SIDE_TASK = pattern(
    r"\b(classif(y|ier|ication)|categori[sz]e|guardrail|moderat(e|or|ion)|unsafe|jailbreak|prompt injection|router"
    r"|route (the|this|each|a)|which (team|agent|department|category|specialist)|(on|off).topic|sentiment"
    r"|(write|generate|create|give|make|produce|suggest|with|return)\b[^.\n]{0,40}\b(title|subject line)"
    r"|title (for|this|the)|name (for )?(this|the) (chat|conversation|thread)"
    r"|(suggest|generate|propose|write|list|offer)\b[^.\n]{0,50}\b(follow.?ups?|next questions?|replies|suggestions)"
    r"|(rate|score|grade|judge|evaluate) (the|this)|(check|decide|determine|detect|verify) (if|whether)"
    r"|(reply|answer|respond)( only)?( with)? \W?(yes|true|safe|pass)\W? or"
    r"|(extract|save|store)\b[^.\n]{0,40}\b(memor(y|ies)|facts|preferences)"
    r"|summari[sz]e (the|this) (conversation|chat))\b",
    re.IGNORECASE,
)
_FORMAT = pattern(r"\b(json|schema|pars(e|ed|ing)|validation|format)\b", re.IGNORECASE)
_COMPLAINT = pattern(r"v[aá]lid|gültig|fail|error|not match|not conform|malformed|could not", re.IGNORECASE)
_OPENING = 240
"""A prompt states its task in this many characters. Further on, any long one mentions most things."""


def states_side_task(text: str | None) -> bool:
    return bool(text and _SIDE_TASK.search(text, 0, _OPENING))


class Thread:
    """`first` is its first call, or an agent that made none. `wrappers` are around that, innermost first."""

    def __init__(self, first: Node) -> None:
        self.first = first
        self.calls = [first] if first.op.kind == "model" else []
        self.wrappers = [node for node in first.lineage() if node.op.kind in WRAPPERS]
        self.agent = next((node for node in self.wrappers if node.op.kind == "agent"), None)
        self.prompt = first.op.prompt()
        self.question = user_text(self.prompt) or (user_text(self.agent.op.prompt()) if self.agent else None)
        self.used_tools = False

    @property
    def last(self) -> Node:
        return self.calls[-1] if self.calls else self.first

    @property
    def awaits_tools(self) -> bool:
        return bool(self.calls) and wants_tools(self.last.op)

    @property
    def answer(self) -> str | None:
        reply = self.last.op.reply()
        if awaits_tools(reply) and not self.used_tools:  # structured output, by way of a tool that nothing runs
            return to_json(decode(reply[-1].requests[-1].arguments))
        return final_text(reply) or (final_text(self.agent.op.reply()) if self.agent and not reply else None)

    @cached_property
    def system_prompt(self) -> str | None:
        return system_prompt_of(self.first.op)

    @cached_property
    def text(self) -> str:
        """All that its first request said, earlier turns included."""
        said = [message.text for message in self.prompt if message.text]
        return "\n".join((self.system_prompt or "", self.question or "", *said))

    @cached_property
    def earlier(self) -> list[Message]:
        return [message for message in self.prompt[: max(turn_start(self.prompt), 0)] if message.role != "system"]

    @cached_property
    def looks_aside(self) -> bool:
        """Whether its name, its system prompt or its reply is that of a guardrail, router, title or the like."""
        if self.first.side or '"next_speaker"' in (self.answer or ""):
            return True
        near = [node for node in (self.first.parent, self.agent) if node and node.parent]
        names = [self.first.agent or "", *(node.op.span.name for node in near if "/" not in node.op.span.name)]
        return not self.used_tools and (any(map(_SIDE_NAME.search, names)) or states_side_task(self.system_prompt))

    @cached_property
    def role(self) -> tuple[str | None, str]:
        """Equal for two uses of one agent, though its prompt may hold the time or retrieved text."""
        name = (self.agent or self.first).agent or (self.wrappers[-1].op.span.name if self.wrappers else None)
        return name, re.sub(r"\d+", "", (self.system_prompt or "")[:100])[:48]

    def quotes_answer_of(self, other: "Thread") -> bool:
        answer = (other.answer or "").strip()
        if len(answer) < SHORTEST_QUOTE:
            return len(answer) > 1 and answer in (self.question or "").splitlines()
        parts = texts_in(decode(answer)) if answer[0] in "[{" else []
        return any(len(text) >= SHORTEST_QUOTE and text in self.text for text in (answer, *parts))

    def quotes_question_of(self, other: "Thread") -> bool:
        question = other.question
        return bool(question and (question == self.question or (len(question) > 3 and question in self.text)))

    def is_aside_to(self, others: Iterable["Thread"]) -> bool:
        """Whether it looks so by itself, or sets such a task about another's question or answer."""
        if self.looks_aside or self.used_tools or not states_side_task(self.question):
            return self.looks_aside
        different = (other for other in others if other.question != self.question)
        return any(self.quotes_question_of(other) or self.quotes_answer_of(other) for other in different)

    def corrects(self, other: "Thread") -> bool:
        """Whether its message is a program's feedback: in known words, or on format and sooner than a person's."""
        question = self.question or ""
        if is_frameworks_message(question):
            return True
        on_format = _FORMAT.search(question, 0, _OPENING) and _COMPLAINT.search(question, 0, _OPENING)
        return bool(on_format) and self.role == other.role and 0 <= _pause_ns(other, self) < _PERSONS_PAUSE_NS

    def follows_turn_of(self, other: "Thread") -> bool:
        """Whether it has the other's exchange as history, and then a new message that a person wrote."""
        if not self.question or self.corrects(other) or requests_in(this_turn(self.prompt)):
            return False
        if not any(message.text and message.text in (other.question, other.answer) for message in self.earlier):
            return False
        return self.question != other.question or len(self.earlier) > len(other.earlier)


def is_one_loop(calls: list[Node], tools: list[Node]) -> bool:
    """The usual run, told without reading a prompt that would not be read anyway."""
    if len(calls) < 2:
        return True
    first, last = calls[0].op, calls[-1].op
    if calls[0].top is not calls[-1].top:
        return False
    for call in calls[:-1]:
        if not wants_tools(call.op):
            return False
    if user_text(first.prompt()) != user_text(last.prompt()):
        return False
    asked = requests_in(first.reply())
    return bool(
        not asked or (tools and tools[0].op.tool_name == asked[0].name) or _repeats_request(calls[-1], calls[0])
    )


def _repeats_request(later: Node, earlier: Node) -> bool:
    """Whether a prompt holds a tool call that the earlier reply asked for, or its result."""
    asked = requests_in(earlier.op.reply())
    keys = {request.call_id or request.name for request in asked}
    for message in later.op.prompt() if asked else ():
        if any(request.call_id in keys or request.name in keys for request in message.requests):
            return True
        if any(reply.call_id in keys for reply in message.replies):
            return True
    return False


def threads_of(starts: list[Node], tools: list[Node]) -> list[Thread]:
    """`starts` are model calls, and agents that made none, in order of starting."""
    threads: list[Thread] = []
    for node in starts:
        new = Thread(node)
        recent = reversed(threads[-CONCURRENT_CALLS:]) if new.calls else ()
        if thread := next((thread for thread in recent if thread.calls and _continues(thread, new)), None):
            thread.used_tools |= thread.awaits_tools
            thread.calls.append(node)
        else:
            threads.append(new)
    ran, holders = {node.op.tool_name for node in tools}, {above for node in tools for above in node.lineage()}
    for thread in threads:
        asked = requests_in(thread.last.op.reply())
        thread.used_tools |= any(request.name in ran for request in asked)
        thread.used_tools |= (
            len(thread.calls) > 1 or not (thread.prompt or thread.last.op.reply())
        ) and thread.agent in holders
        thread.used_tools |= any(message.replies for message in this_turn(thread.last.op.prompt()))
    return threads


def _continues(thread: Thread, new: Thread) -> bool:
    last = thread.last.op
    if thread.first.side != new.first.side:
        return False
    same_question = new.question == thread.question or None in (new.question, thread.question)
    if _repeats_request(new.first, thread.last) and (same_question or new.agent is thread.agent):
        return same_question or not new.follows_turn_of(thread) or _under_one_request(thread, new)
    if thread.awaits_tools and new.question is None and new.agent is thread.agent:
        return True
    if new.agent is not thread.agent or (not new.agent and new.wrappers[-1:] != thread.wrappers[-1:]):
        return False
    if new.question and new.question != thread.question and new.earlier:
        is_reply = any(message.text == thread.question for message in new.earlier)
        return is_reply and new.role == thread.role and (new.corrects(thread) or _under_one_request(thread, new))
    if not same_question or (new.role != thread.role and new.system_prompt and thread.system_prompt):
        return False
    if last.error or not (thread.answer and new.prompt) or thread.awaits_tools:
        return True
    return any(message.requests or message.replies for message in this_turn(new.prompt))


def _under_one_request(thread: Thread, new: Thread) -> bool:
    """Within one use of an agent, a new message in the user's name is the framework's, unless a person had time."""
    return new.agent is not None and (_pause_ns(thread, new) < _PERSONS_PAUSE_NS or bool(new.agent.op.inputs))


def _pause_ns(earlier: Thread, later: Thread) -> int:
    return later.first.op.span.start_ns - earlier.last.op.span.end_ns
