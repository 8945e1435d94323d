"""The tool calls that a run's messages show: who asked for each, and what came back."""

from collections import Counter

from msgspec import Struct

from tracegrade.dialects.shapes.model import Message, ToolReply, ToolRequest
from tracegrade.importing.tree import Node
from tracegrade.importing.turns import latest_exchange, requests_in, this_turn

_LOOKAHEAD = 32
"""How many later model calls are searched for a step's results."""


class ModelTurn(Struct, eq=False):
    """The calls of one model turn."""

    requests: list[ToolRequest]
    thought: str | None
    time_ns: int
    caller: Node
    index: int | None
    """Where the caller is among the run's model calls. None when only a later prompt shows this step."""
    replies: list[ToolReply | None] | None = None


def requested_steps(calls: list[Node]) -> list[ModelTurn]:
    steps = []
    for index, call in enumerate(calls):
        reply = call.op.reply()
        if requests := requests_in(reply):
            steps.append(ModelTurn(requests, reply[0].text, call.op.span.start_ns, call, index))
    return steps


def remembered_steps(turn: list[Message], holder: Node, known: list[ModelTurn]) -> list[ModelTurn]:
    """Steps that appear in the messages of this turn though no recorded reply asked for them."""
    if not (requests := requests_in(turn)):
        return []
    asked_at = {(request.name, request.call_id): step.time_ns for step in known for request in step.requests}
    if all(request.call_id and (request.name, request.call_id) in asked_at for request in requests):
        return []
    asked = Counter(request.name for step in known for request in step.requests)
    for message in turn:
        for request in message.requests:
            if request.call_id and (request.name, request.call_id) in asked_at:
                asked[request.name] -= 1
    by_request: dict[tuple[str, str | None], ModelTurn] = {
        (r.name, r.call_id): step for step in known for r in step.requests if r.call_id
    }
    steps, time_ns = [], holder.op.span.start_ns
    for position in range(len(turn) - 1, -1, -1):
        message, unseen = turn[position], []
        for request in message.requests:
            if request.call_id and (request.name, request.call_id) in asked_at:
                time_ns = asked_at[request.name, request.call_id]
            elif asked[request.name] > 0:
                asked[request.name] -= 1
            elif not request.name.startswith("transfer_back_to_"):  # a supervisor's note, which no model asked for
                unseen.append(request)
        if unseen and (partial := by_request.get((message.requests[0].name, message.requests[0].call_id))):
            partial.requests = partial.requests + unseen  # its reply shows only the first of its parallel calls
        elif unseen:
            time_ns -= 1
            following = [reply for later in turn[position : position + len(unseen) + 8] for reply in later.replies]
            steps.append(
                ModelTurn(unseen, message.text, time_ns, holder, None, pair_replies(unseen, following, in_order=True))
            )
    return steps[::-1]


def replies_to(step: ModelTurn, calls: list[Node]) -> list[ToolReply | None]:
    """A result or None for each request. Prompts are long, so this is asked only when tool spans do not say."""
    if step.replies is None:
        step.replies = _find_replies(step, calls)
    return step.replies


def _find_replies(step: ModelTurn, calls: list[Node]) -> list[ToolReply | None]:
    assert step.index is not None
    own = [reply for message in this_turn(step.caller.op.reply()) for reply in message.replies]
    found = pair_replies(step.requests, own, in_order=False)  # tools that the provider ran
    names = [request.name for request in step.requests]
    for later in calls[step.index + 1 : step.index + 1 + _LOOKAHEAD]:
        if all(found):
            break
        echoed, replies = latest_exchange(later.op.prompt())
        is_next = later.tool is step.caller.tool and [request.name for request in echoed] in (names, [])
        paired = pair_replies(step.requests, replies if echoed else replies[-len(names) :], in_order=is_next)
        found = [earlier or new for earlier, new in zip(found, paired, strict=True)]
    return found


def pair_replies(requests: list[ToolRequest], replies: list[ToolReply], *, in_order: bool) -> list[ToolReply | None]:
    """By call id. Some producers omit ids or make them up, and then the order is all there is."""
    by_id = {reply.call_id: reply for reply in reversed(replies) if reply.call_id}
    by_id |= {reply.call_id: reply for reply in reversed(replies) if reply.call_id and reply.succeeded is not None}
    paired = [by_id.get(request.call_id or "") for request in requests]
    ids_work = all(paired) and len({request.call_id for request in requests}) == len(requests)
    return list(replies[: len(requests)]) if in_order and not ids_work and len(replies) >= len(requests) else paired
