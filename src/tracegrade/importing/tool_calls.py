"""Each tool call once, from its spans and from the messages that asked for it."""

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Struct

from tracegrade.dialects import Operation
from tracegrade.dialects.dialect import MAX_ERROR_CHARS
from tracegrade.dialects.reprs import is_repr
from tracegrade.dialects.shapes.model import Message, ToolReply, ToolRequest
from tracegrade.dialects.shapes.outcomes import reports_failure
from tracegrade.dialects.shapes.tools import names_its_arguments, read_arguments, read_message_result, read_result
from tracegrade.dialects.values import decode, is_cut, to_json
from tracegrade.importing.model_calls import CONCURRENT_CALLS, absorb, overlap, start_of
from tracegrade.importing.tool_requests import ModelTurn, replies_to
from tracegrade.importing.tree import Node
from tracegrade.importing.turns import user_text
from tracegrade.model.runs import ToolUse
from tracegrade.model.spans import KIND_CLIENT

_NAMESPACE = re.compile(r"^.*(\.|/|:|__)(?=\w)")
_SERVICES = frozenset(("http.request.method", "http.method", "db.system", "db.system.name"))
_NO_ARGUMENTS = ("", '""', "null", "None", "[]", "()")
_ENVELOPE_KEYS = frozenset(
    ("output", "result", "content", "value", "data", "response", "text", "observation", "return_value")
)
_time_of = attrgetter("time_ns")


class Sighting(Struct, eq=False, gc=False):
    """One call, seen as a span, as a request in a step, or as both."""

    time_ns: int
    node: Node | None = None
    step: ModelTurn | None = None
    request: ToolRequest | None = None
    position: int = 0


def distinct_tools(nodes: list[Node]) -> list[Node]:
    """From tool spans in tree order, one node per call in order of starting."""
    if len(nodes) < 2:
        return nodes
    outermost: list[Node] = []
    merged_into: dict[Node, Node] = {}
    for node in nodes:
        host = node.host and merged_into.get(node.host, node.host)
        if host and (
            _same_call(host.op, node.op) or (node.op.inferred and node.parent is host and not host.op.inferred)
        ):
            absorb(host.op, node.op)
            merged_into[node] = host
            host.last_child = node.last_child if host.last_child is node else host.last_child
        else:
            outermost.append(node)
    return _without_pauses(without_twins(sorted(outermost, key=start_of)))


def _without_pauses(nodes: list[Node]) -> list[Node]:
    """A call that paused for approval is run again from its start."""
    if not any(node.op.paused for node in nodes):
        return nodes
    latest = {span_signature(node.op): node for node in nodes}
    return [node for node in nodes if not node.op.paused or latest[span_signature(node.op)] is node]


def without_twins(nodes: list[Node]) -> list[Node]:
    """Two instrumentations of one framework each give a call a span, at the same time and under another name."""
    kept: list[Node] = []
    unpaired: dict[str | None, deque[Operation]] = {}
    for node in nodes:
        op = node.op
        others = unpaired.setdefault(bare_name(op.tool_name), deque(maxlen=CONCURRENT_CALLS))
        for other in others:
            if _names_differ(other, op) and overlap(other, op) and _same_call(other, op):
                absorb(other, op)
                others.remove(other)
                break
        else:
            kept.append(node)
            others.append(op)
    return kept


@lru_cache(maxsize=1024)
def bare_name(name: str | None) -> str:
    """Without the server or namespace in front of it."""
    return _NAMESPACE.sub("", name or "")


def _names_differ(one: Operation, other: Operation) -> bool:
    first, second = one.span, other.span
    return first.name != second.name or first.scope != second.scope or first.kind != second.kind


def _same_call(outer: Operation, inner: Operation) -> bool:
    """A framework, a protocol client and its server may each add a span, and prefix the tool's name."""
    if outer.kind != "tool" or not (outer.tool_name or "").endswith(bare_name(inner.tool_name)):
        return False
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    first, second = _span_arguments(outer), _span_arguments(inner)
    if first == second or type(first) is not dict or type(second) is not dict:
        return True
    return outer.span.name != inner.span.name and inner.span.parent_id == outer.span.span_id


def _span_arguments(op: Operation) -> Any:
    fallback = None
    for place in op.inputs:
        arguments = read_arguments(place() if callable(place) else place)
        if type(arguments) is dict:
            return arguments
        fallback = arguments if fallback is None else fallback
    return fallback


def sightings(steps: list[ModelTurn], tools: list[Node]) -> list[Sighting]:
    """Pair requests with spans, by call id, then by name and arguments, then by name alone."""
    asked: list[Sighting] = []
    for step in steps:
        for position, request in enumerate(step.requests):
            asked.append(Sighting(step.time_ns, None, step, request, position))
    if len(asked) == len(tools) == 1 and asked[0].request and asked[0].request.name == tools[0].op.tool_name:
        asked[0].node, unclaimed = tools[0], []
    else:
        unclaimed = _pair(asked, tools)
    for sighting in asked:
        if sighting.node and sighting.step and sighting.step.index is None:
            sighting.time_ns = start_of(sighting.node)
    for node in unclaimed:
        asked.append(Sighting(start_of(node), node))
    asked.sort(key=_time_of)
    return asked


def _pair(waiting: list[Sighting], unclaimed: list[Node]) -> list[Node]:
    """Gives the spans that no request asked for."""
    for span_key, request_key in _MATCH_KEYS:
        if not (waiting and unclaimed):
            break
        queues: dict[Any, list[Sighting]] = {}
        for sighting in reversed(waiting):
            if (key := sighting.request and request_key(sighting.request)) is not None:
                queues.setdefault(key, []).append(sighting)
        remaining = []
        for node in unclaimed:
            if queue := queues.get(span_key(node.op)):
                queue.pop().node = node
            else:
                remaining.append(node)
        unclaimed = remaining
        waiting = [sighting for sighting in waiting if sighting.node is None] if remaining else []
    return unclaimed


def signature(name: str | None, arguments: Any) -> str:
    return f"{name} {to_json(sorted(arguments.items()) if type(arguments) is dict else arguments)}"


def span_signature(op: Operation) -> str:
    return signature(bare_name(op.tool_name), _span_arguments(op))


def request_signature(request: ToolRequest) -> str:
    return signature(bare_name(request.name), read_arguments(request.arguments))


def _letters(name: str) -> str:
    """Frameworks respell a name for the model's API."""
    return "".join(filter(str.isalnum, name)).lower()


_MATCH_KEYS: tuple[tuple[Callable[[Operation], Any], Callable[[ToolRequest], Any]], ...] = (
    (lambda op: (op.call_id, op.tool_name), lambda request: request.call_id and (request.call_id, request.name)),
    (lambda op: op.call_id, lambda request: request.call_id),
    (span_signature, request_signature),
    (lambda op: op.tool_name, lambda request: request.name),
    (lambda op: _letters(op.tool_name or ""), lambda request: _letters(request.name)),
)


def tool_use(sighting: Sighting, calls: list[Node], told: dict[str | None, ToolReply], found: Message) -> ToolUse:
    """`told` has the results in the last prompt, by call id. Attachments are added to `found`."""
    node, step, request = sighting.node, sighting.step, sighting.request
    reply = None
    if node is None:
        use = ToolUse("")
    else:
        op = node.op
        succeeded = False if op.error else None if op.outcome_unknown or op.paused else True
        name, arguments = op.tool_name or op.span.name, _span_arguments(op)
        use = ToolUse(name, arguments, None, op.error, succeeded, op.call_id, agent=node.agent, span_id=op.span.span_id)
        reply = _span_result(op, found)
    if step and request:
        use.name, use.call_id, use.agent = request.name, request.call_id or use.call_id, use.agent or step.caller.agent
        use.arguments = _own_arguments(use.arguments, request)
        if not use.error:
            reply = _own_result(reply, sighting, calls, told.get(use.call_id), found)
    if node and node.op.cut_mark and node.op.cut_mark in to_json(use.arguments):
        use.arguments = None  # two calls that differ only past the cut would look alike
    elif not use.arguments and (reply or use.error) and _took_none(sighting, request, reply):
        use.arguments = {}
    if use.arguments is not None and type(use.arguments) not in (dict, str):
        use.arguments = to_json(use.arguments)
    if reply is not None:
        add_outcome(use, reply, node.op if node else step.caller.op if step else None)
    if node and node.last_child and use.succeeded is not False:
        _add_childs_outcome(use, node.last_child)
    return use


def _own_arguments(recorded: Any, request: ToolRequest) -> Any:
    """A span's arguments may be wrapped, or have the framework's own among them. The model's have neither."""
    asked = {} if request.arguments == "" else read_arguments(request.arguments)
    if asked is None or not names_its_arguments(recorded):
        return recorded if asked is None else asked
    if type(asked) is not dict or asked.keys() == recorded.keys():
        return recorded
    return (
        asked if asked in map(decode, recorded.values()) or (asked and asked.items() <= recorded.items()) else recorded
    )


def _own_result(
    recorded: ToolReply | None, sighting: Sighting, calls: list[Node], told: ToolReply | None, found: Message
) -> ToolReply | None:
    """What the model was told stands in for a result that the span lacks, garbles or has in an envelope."""
    assert sighting.step is not None
    value = recorded and recorded.value
    if recorded is None or (type(value) is str and is_repr(value)) or (told and told.succeeded is False):
        told = replies_to(sighting.step, calls)[sighting.position]
        return read_message_result(told, found) if told else recorded
    if told and type(value) is dict and not _ENVELOPE_KEYS.isdisjoint(value) and not reports_failure(value):
        inner = read_message_result(told, Message("tool")).value
        wrapped = (read_result(ToolReply(None, value[key]), Message("tool")) for key in value.keys() & _ENVELOPE_KEYS)
        if inner is not None and any(reply.value == inner for reply in wrapped):
            return ToolReply(recorded.call_id, inner, recorded.succeeded)
    return recorded


def _took_none(sighting: Sighting, request: ToolRequest | None, reply: ToolReply | None) -> bool:
    """Producers leave out empty arguments, and also all arguments when content is off."""
    places = [place for place in sighting.node.op.inputs if place is not None] if sighting.node else []
    if places:
        return all(place in _NO_ARGUMENTS for place in places) and reply is not None
    if not (request and sighting.step) or request.arguments is not None or sighting.step.caller.op.gaps:
        return False
    return reply is not None and reply.value is not None and user_text(sighting.step.caller.op.prompt()) is not None


def _add_childs_outcome(use: ToolUse, child: Node) -> None:
    """A tool's last step speaks for it, unless that was a request to a service whose failure the tool got over."""
    op = child.op
    if not op.error:
        return
    is_request = op.kind is not None or op.span.kind == KIND_CLIENT or not _SERVICES.isdisjoint(op.span.attributes)
    if use.result is None or not is_request:
        use.succeeded, use.error, use.result = False, op.error, None
    elif type(use.result) is str:
        use.succeeded = None


def _span_result(op: Operation, found: Message) -> ToolReply | None:
    for place in op.outputs:
        reply = read_result(ToolReply(None, place() if callable(place) else place), found)
        if type(place) is str and reply.value is place and is_cut(place):
            op.gaps += ("truncated_attribute",)
        elif reply.value is not None:
            return reply
    return None


def add_outcome(use: ToolUse, reply: ToolReply, op: Operation | None) -> None:
    value, succeeded = reply.value, reply.succeeded
    if op and op.unwrap_result and succeeded is None:
        value, succeeded = op.unwrap_result(value)
    if not use.error and reply.succeeded is not False:
        # An error that the tool returned, rather than raised, is its result too.
        returned = reply.value if succeeded is False else value
        if reports_failure(returned):
            use.result, succeeded = returned, False
    if succeeded is False or use.error:
        use.succeeded = False
        if use.error in (None, "error"):
            use.error = ((value if type(value) is str else value and to_json(value)) or "error")[:MAX_ERROR_CHARS]
    else:
        use.result, use.succeeded = value, use.succeeded or succeeded or (type(value) in (dict, list) or None)
