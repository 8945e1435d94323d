"""Each tool call once, from its spans and from the messages that asked for it."""

from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tracegrade.dialects import Operation
from tracegrade.dialects.dialect import MAX_ERROR_CHARS
from tracegrade.dialects.reprs import is_repr
from tracegrade.dialects.shapes.model import Message, ToolReply, ToolRequest
from tracegrade.dialects.shapes.tools import names_its_arguments, read_arguments, read_message_result, read_result
from tracegrade.dialects.values import is_cut, to_json
from tracegrade.importing.model_calls import CONCURRENT_CALLS, absorb, overlap, start_of
from tracegrade.importing.tool_requests import Step, replies_to
from tracegrade.importing.tree import Node
from tracegrade.model.runs import ToolUse


class Sighting(Struct, eq=False, gc=False):
    """One call, seen as a span, as a request in a step, or as both."""

    time_ns: int
    node: Node | None = None
    step: Step | None = None
    position: int = 0


def distinct_tools(nodes: list[Node]) -> list[Node]:
    """From tool spans in tree order, one node per call in order of starting."""
    if len(nodes) < 2:
        return nodes
    outermost: list[Node] = []
    merged_into: dict[Node, Node] = {}
    for node in nodes:
        host = node.host and merged_into.get(node.host, node.host)
        if host and _same_call(host.op, node.op):
            absorb(host.op, node.op)
            merged_into[node] = host
        else:
            outermost.append(node)
    return _without_twins(sorted(outermost, key=start_of))


def _without_twins(nodes: list[Node]) -> list[Node]:
    """Two instrumentations of one framework each give a call a span, at the same time and under another name."""
    kept: list[Node] = []
    unpaired: dict[str | None, deque[Operation]] = {}
    for node in nodes:
        op = node.op
        others = unpaired.setdefault(op.tool_name, deque(maxlen=CONCURRENT_CALLS))
        for other in others:
            if other.span.name != op.span.name and overlap(other, op) and _same_call(other, op):
                absorb(other, op)
                others.remove(other)
                break
        else:
            kept.append(node)
            others.append(op)
    return kept


def _same_call(outer: Operation, inner: Operation) -> bool:
    """A framework, a protocol client and its server may each add a span, and prefix the tool's name."""
    if outer.kind != "tool" or not (outer.tool_name or "").endswith(inner.tool_name or ""):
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


def sightings(steps: list[Step], tools: list[Node]) -> list[Sighting]:
    """Pair requests with spans, by call id, then by name and arguments, then by name alone."""
    asked = [Sighting(step.time_ns, None, step, n) for step in steps for n in range(len(step.requests))]
    waiting, unclaimed = asked, tools
    for span_key, request_key in _MATCH_KEYS:
        if not (waiting and unclaimed):
            break
        queues: dict[Any, deque[Sighting]] = {}
        for sighting in waiting:
            queues.setdefault(request_key(_request_of(sighting)), deque()).append(sighting)
        queues.pop(None, None)
        remaining = []
        for node in unclaimed:
            if queue := queues.get(span_key(node.op)):
                queue.popleft().node = node
            else:
                remaining.append(node)
        waiting, unclaimed = [sighting for sighting in waiting if sighting.node is None], remaining
    for sighting in asked:
        if sighting.node and sighting.step and sighting.step.index is None:
            sighting.time_ns = start_of(sighting.node)
    return sorted(asked + [Sighting(start_of(node), node) for node in unclaimed], key=lambda seen: seen.time_ns)


def _request_of(sighting: Sighting) -> ToolRequest:
    assert sighting.step is not None
    return sighting.step.requests[sighting.position]


def signature(name: str | None, arguments: Any) -> str:
    return f"{name} {to_json(sorted(arguments.items()) if type(arguments) is dict else arguments)}"


def span_signature(op: Operation) -> str:
    return signature(op.tool_name, _span_arguments(op))


def request_signature(request: ToolRequest) -> str:
    return signature(request.name, read_arguments(request.arguments))


_MATCH_KEYS: tuple[tuple[Callable[[Operation], Any], Callable[[ToolRequest], Any]], ...] = (
    (lambda op: (op.call_id, op.tool_name), lambda request: request.call_id and (request.call_id, request.name)),
    (lambda op: op.call_id, lambda request: request.call_id),
    (span_signature, request_signature),
    (lambda op: op.tool_name, lambda request: request.name),
)


def tool_use(sighting: Sighting, calls: list[Node], failures: set[str], found: Message) -> ToolUse:
    """`failures` are the call ids that the last prompt marks as failed. Attachments are added to `found`."""
    node, step = sighting.node, sighting.step
    request = step.requests[sighting.position] if step else None
    use = ToolUse("")
    reply = None
    if node:
        op = node.op
        use = ToolUse(op.tool_name or op.span.name, _span_arguments(op), call_id=op.call_id, agent=node.agent)
        use.span_id, use.error, use.succeeded = (
            op.span.span_id,
            op.error,
            False if op.error else None if op.outcome_unknown else True,
        )
        reply = _span_result(op, found)
    if step and request:
        use.name, use.call_id, use.agent = request.name, request.call_id or use.call_id, use.agent or step.caller.agent
        if not names_its_arguments(use.arguments):
            asked = {} if request.arguments == "" else read_arguments(request.arguments)
            use.arguments = use.arguments if asked is None else asked
        vague = reply is None or (type(reply.value) is str and is_repr(reply.value))
        if not use.error and (vague or use.call_id in failures):
            told = replies_to(step, calls)[sighting.position]
            reply = read_message_result(told, found) if told else reply
    if node and node.op.cut_mark and node.op.cut_mark in to_json(use.arguments):
        use.arguments = None  # two calls that differ only past the cut would look alike
    if use.arguments is not None and type(use.arguments) not in (dict, str):
        use.arguments = to_json(use.arguments)
    if reply is not None:
        add_outcome(use, reply, node.op if node else step.caller.op if step else None)
    return use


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
    if succeeded is False or use.error:
        use.succeeded = False
        if use.error in (None, "error"):
            use.error = ((value if type(value) is str else value and to_json(value)) or "error")[:MAX_ERROR_CHARS]
    else:
        use.result, use.succeeded = value, use.succeeded or succeeded
