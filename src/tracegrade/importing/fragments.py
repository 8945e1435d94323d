"""Runs that lie in several traces.

A tool loop with no parent span leaves one trace per call. A tool in a thread pool, or a client's own span beside a
framework's, may start a trace though the rest of its run has one. They are joined by call ids, response ids and links.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Generic, TypeVar

from msgspec import Struct

from tracegrade.dialects import Dialect, Operation, planner, read_span
from tracegrade.dialects.dialect import stated_kind
from tracegrade.dialects.shapes.model import ToolRequest
from tracegrade.importing.scope import Scope
from tracegrade.importing.tool_calls import bare_name, request_signature, span_signature
from tracegrade.importing.turns import awaits_tools, latest_exchange, requests_in, user_text
from tracegrade.model.digest import digest
from tracegrade.model.spans import KIND_CONSUMER, KIND_SERVER, Record, Span

MAX_PAUSE_NS = 3600 * 10**9
"""A loop that has waited this long for its next fragment is closed as unfinished."""
CLOCK_SLACK_NS = 10**9
ANY_LINKED = "*"
"""Among the names of stray tools: some stray call names its run by a link, so any run may be meant."""
_ENTRY_KINDS = (KIND_SERVER, KIND_CONSUMER)

T = TypeVar("T")


class Fragment(Struct, array_like=True, gc=False):
    """How a trace fits with others. Keys are call ids, then names with arguments for producers without ids."""

    start_ns: int
    question: str | None
    """The digest of the user's message."""
    continues: list[str]
    awaits: list[str]
    is_tool: bool = False
    until_ns: int | None = None
    """Set on a host: a trace of whole runs, which takes in the strays that it awaits until then."""
    repeats: list[str] = []
    """For a trace of nothing but model calls: the keys by which a host may know the first."""


def stray_tool_names(records: list[Record], dialects: tuple[Dialect, ...]) -> Iterator[str]:
    """Asked as spans are first read, so that only runs that want a tool which starts its own trace need wait."""
    plan_for = planner(dialects)
    for span in records:
        if type(span) is not Span or (span.parent_id and span.kind not in _ENTRY_KINDS) or not span.attributes:
            continue
        if stated_kind(span, plan_for) not in ("agent", "workflow"):
            op = read_span(span, plan_for)
            if span.links and op.kind in ("tool", "model") and not span.parent_id:
                yield ANY_LINKED
            elif op.kind == "tool":
                yield bare_name(op.tool_name)


def _keys(requests: list[ToolRequest]) -> list[str]:
    ids = [request.call_id for request in requests if request.call_id]
    return ids + [f"={digest(request_signature(request))}" for request in requests]


def _links(scope: Scope) -> list[str]:
    return [f"@{trace_id}" for trace_id, _ in scope.roots[0].op.span.links]


def _response_key(op: Operation) -> str:
    """Caches and local servers reuse response ids, so the count is part of the key."""
    return f"!{op.request_model}" if op.error else f"#{op.response_id} {op.tokens and op.tokens.output}"


def fragment_of(scope: Scope) -> Fragment | None:
    """None for a run that is whole as it stands."""
    root = scope.roots[0].op
    if root.kind == "agent" or not (scope.calls or scope.tools):
        return None
    start_ns = root.span.start_ns
    if all(call.tool for call in scope.calls):
        op = scope.tools[0].op
        keys = [op.call_id or f"={digest(span_signature(op))}", *_links(scope)]
        return Fragment(start_ns, None, keys, [], is_tool=True)
    main = scope.main_calls or scope.calls
    prompt, reply = main[0].op.prompt(), main[-1].op.reply()
    requests, replies = latest_exchange(prompt)
    continues = [reply.call_id for reply in replies if reply.call_id] or _keys(requests)
    awaits = _keys(reply[-1].requests) if awaits_tools(reply) else continues if main[-1].op.error else []
    repeats = _repeats(scope) if _has_only_calls(scope) else []
    if not (continues or awaits or repeats):
        return None
    question = user_text(prompt)
    start_ns = scope.calls[0].op.span.start_ns if repeats else start_ns
    return Fragment(start_ns, question and digest(question), continues, awaits, repeats=repeats)


def _has_only_calls(scope: Scope) -> bool:
    if scope.tools or not (scope.roots[0].op.kind == "model" or scope.calls[0].op.unasked):
        return False
    if all(root.op.kind == "model" for root in scope.roots):
        return True
    return all(call.op.unasked and not call.op.twins and call.top is None for call in scope.calls)


def _repeats(scope: Scope) -> list[str]:
    op = scope.calls[0].op
    keys = [_response_key(op), f"#{op.response_id} None"] if op.response_id and not op.error else []
    if not op.prompt() and (op.error or op.tokens):  # a client's own span, where the framework's may lack the id
        keys.append(_response_key(op) if op.error else f"#None {op.tokens and op.tokens.output}")
    return keys + _links(scope)


def host_of(scopes: list[Scope], stray_tools: Collection[str]) -> tuple[Fragment, bool]:
    """What whole runs would take in, and whether that could change them. If not, they need not wait for it."""
    span = scopes[0].roots[0].op.span
    keys, needs = [], ANY_LINKED in stray_tools
    end_ns = 0
    for scope in scopes:
        for call in scope.calls:
            op = call.op
            keys.append(_response_key(op))
            if op.tokens is None and op.response_id and not op.error:
                needs = True
            end_ns = max(end_ns, op.span.end_ns)
        if stray_tools:
            asked = [request for call in scope.calls for request in requests_in(call.op.reply())]
            tool_keys = _keys([request for request in asked if bare_name(request.name) in stray_tools])
            keys += tool_keys
            needs |= bool(tool_keys)
        end_ns = max(end_ns, scope.roots[-1].op.span.end_ns)
    if needs:
        keys.append(f"@{span.trace_id}")
    return Fragment(max(span.start_ns - CLOCK_SLACK_NS, 0), None, [], keys, False, end_ns + CLOCK_SLACK_NS), needs


class _Joined(Generic[T]):
    def __init__(self, question: str | None) -> None:
        self.question = question
        self.members: list[T] = []
        self.awaits: list[str] = []
        self.latest_ns = 0


class _Awaiting(Generic[T]):
    """Open loops or hosts, by the keys that they await."""

    def __init__(self) -> None:
        self._by_key: dict[str, dict[_Joined[T], None]] = {}

    def add(self, joined: _Joined[T]) -> None:
        for key in joined.awaits:
            self._by_key.setdefault(key, {})[joined] = None

    def remove(self, joined: _Joined[T]) -> None:
        for key in set(joined.awaits):
            del self._by_key[key][joined]
            if not self._by_key[key]:
                del self._by_key[key]

    def claim(self, keys: list[str]) -> _Joined[T] | None:
        """The earliest that awaits one of the keys. It then awaits that key once less, unless it is a link."""
        for key in keys:
            for joined in self._by_key.get(key, ()):
                if not key.startswith("@"):
                    self.remove(joined)
                    joined.awaits.remove(key)
                    self.add(joined)
                return joined
        return None

    def latest(self, keys: list[str]) -> Iterator[_Joined[T]]:
        return (joined for key in keys for joined in reversed(self._by_key.get(key, {})))


def join_fragments(fragments: Iterable[tuple[Fragment, T]]) -> Iterator[list[T]]:
    """Group fragments that come in order of starting, a host first. Only those still open stay in memory."""
    open_loops: OrderedDict[_Joined[T], None] = OrderedDict()
    open_hosts: list[tuple[int, int, _Joined[T]]] = []
    loops: _Awaiting[T] = _Awaiting()
    hosts: _Awaiting[T] = _Awaiting()
    numbers = count()
    for fragment, member in fragments:
        while open_hosts and open_hosts[0][0] < fragment.start_ns:
            hosts.remove(closed := heappop(open_hosts)[2])
            yield closed.members
        while open_loops and next(iter(open_loops)).latest_ns < fragment.start_ns - MAX_PAUSE_NS:
            loops.remove(closed := open_loops.popitem(last=False)[0])
            yield closed.members
        if fragment.until_ns is not None:
            new: _Joined[T] = _Joined(None)
            new.members, new.awaits = [member], list(fragment.awaits)
            hosts.add(new)
            heappush(open_hosts, (fragment.until_ns, next(numbers), new))
            continue
        if host := hosts.claim(fragment.continues if fragment.is_tool else fragment.repeats):
            host.members.append(member)
            continue
        question = fragment.question
        fitting = (
            c for c in loops.latest(fragment.continues) if c.question == question or None in (c.question, question)
        )
        loop = next(fitting, None) or _Joined(question)
        loop.members.append(member)
        if fragment.is_tool and len(loop.members) > 1:
            continue
        open_loops.pop(loop, None)
        loops.remove(loop)
        loop.awaits, loop.latest_ns = fragment.awaits, fragment.start_ns
        if loop.awaits:
            open_loops[loop] = None
            loops.add(loop)
        else:
            yield loop.members
    yield from (joined.members for joined in (*open_loops, *(host for _, _, host in open_hosts)))
