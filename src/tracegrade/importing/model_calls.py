"""Each request to a model once, however many spans describe it."""

from collections.abc import Callable
from operator import attrgetter

from msgspec.structs import replace

from tracegrade.dialects import Operation
from tracegrade.dialects.tokens import combine
from tracegrade.importing.tree import Node
from tracegrade.importing.turns import final_text, user_text
from tracegrade.model.patterns import pattern

CONCURRENT_CALLS = 64
"""How many earlier calls are searched for a twin that has no response id."""
_ID_PREFIX = pattern(r"^[a-z_]+[-_]")
_MODEL_DECORATION = pattern(r"^.*/|[-@](\d{4}-?\d\d-?\d\d|latest)$")


start_of: Callable[[Node], int] = attrgetter("op.span.start_ns")
_host_of, _is_inferred = attrgetter("host"), attrgetter("op.inferred")


def distinct_calls(nodes: list[Node]) -> list[Node]:
    """From model spans in tree order, one node per request in order of starting, with all their detail."""
    if len(nodes) < 2:
        return nodes
    if any(map(_is_inferred, nodes)):
        nodes = _without_echoes(nodes)
    calls = _merge_nested(nodes) if any(map(_host_of, nodes)) else nodes
    calls.sort(key=start_of)
    name, ids = calls[0].op.span.name, set()
    for call in calls:
        if call.op.span.name != name or call.op.response_id in ids:
            return merge_twins(calls)
        ids.add(call.op.response_id or "")
    return calls


def _without_echoes(nodes: list[Node]) -> list[Node]:
    """Beside real calls, a span that only names a model, or only repeats their usage, is no call."""
    hollow = {node for node in nodes if node.op.inferred and not (node.op.prompt() or node.op.reply())}
    real = [node for node in nodes if node not in hollow] or [node for node in nodes if node.op.tokens]
    names = {node.op.span.name for node in real}
    by_usage = {_usage_of([node]): node for node in real if node.op.tokens}
    total = _usage_of(real)
    for node in nodes if real else ():
        op = node.op
        if node not in hollow or op.span.name in names or (node.host and node.host.op.kind == "model" and op.error):
            continue
        if op.tokens and (twin := by_usage.get(_usage_of([node]))):
            absorb(twin.op, op)
            op.kind, op.tokens = "other", None
        elif op.tokens is None or _usage_of([node]) == total:
            op.kind, op.tokens = None, None
    return [node for node in nodes if node.op.kind == "model"]


def _usage_of(nodes: list[Node]) -> tuple[int, int]:
    counts = [node.op.tokens for node in nodes if node.op.tokens]
    return sum(tokens.input or 0 for tokens in counts), sum(tokens.output or 0 for tokens in counts)


def _merge_nested(nodes: list[Node]) -> list[Node]:
    below: dict[Node | None, list[Node]] = {}
    for node in reversed(nodes):
        inner = below.pop(node, None)
        calls = _resolve(node, inner) if inner else [node]
        host = node.host if node.host and node.host.op.kind == "model" else None
        below.setdefault(host, []).extend(calls)
    return below[None][::-1]


def _resolve(outer: Node, inner: list[Node]) -> list[Node]:
    """The calls that a model span with model spans below it stands for. `inner` has the latest first."""
    op = outer.op
    if op.tokens and not any(c.op.tokens or c.op.error or c.op.request_model or c.op.response_model for c in inner):
        for call in inner:  # its chunks or events
            call.op.kind = "other"
        return [outer]
    alike = [call for call in inner if bool(call.op.error) == bool(op.error)]
    same = [call for call in inner if op.response_id and call.op.response_id == op.response_id]
    if not same and not alike:
        if not op.error:  # its retry got through, unseen
            began_ns = max(max(start_of(call) + 1, call.op.span.end_ns) for call in inner)
            op.span = replace(op.span, start_ns=max(op.span.start_ns, min(began_ns, op.span.end_ns)))
            return [outer, *inner]
        if len(op.prompt()) > len(inner[0].op.prompt()) > 0:  # a later request, refused before it got a span
            op.tokens, op.outputs, op.response_model = None, [], None
            return [outer, *inner]
    if op.tokens and not same and _usage_of([outer]) != _usage_of(inner):
        if all(_is_another_request(op, call.op) for call in inner):
            for call in inner:
                call.side = True
            return [outer, *inner]
    elif op.tokens and len(inner) == 1 and _ids_differ(op, inner[0].op) and _questions_differ(op, inner[0].op):
        inner[0].side = True
        return [outer, *inner]
    if same or op.error or len(alike) == 1:
        absorb((same or alike or inner)[0].op, op)
    else:
        op.kind = "step"  # a roll-up of several calls
    return inner


def _is_another_request(outer: Operation, inner: Operation) -> bool:
    if _questions_differ(outer, inner):
        return True
    counts_differ = bool(inner.tokens) and combine(outer.tokens, inner.tokens) is outer.tokens
    return counts_differ and (_ids_differ(outer, inner) or not _same_model(outer, inner))


def _questions_differ(first: Operation, second: Operation) -> bool:
    one, other = user_text(first.prompt()), user_text(second.prompt())
    if not (one and other) or one == other:
        return False
    said = final_text(first.reply())  # a framework's span may have the question without its template
    return not (one in other or other in one) or (said is not None and said != final_text(second.reply()))


def _ids_differ(first: Operation, second: Operation) -> bool:
    """Whether they are two ids from one provider. A framework may add an id of its own."""
    one, other = first.response_id, second.response_id
    return bool(one and other and one != other and _ID_PREFIX.findall(one) == _ID_PREFIX.findall(other))


def merge_twins(calls: list[Node]) -> list[Node]:
    """Two instrumentations of one client describe each call in spans that need not be related."""
    kept: list[Node] = []
    names: list[set[str]] = []
    by_id: dict[str, int] = {}
    for call in calls:
        op = call.op
        index = by_id.get(op.response_id or "")
        recent = range(max(0, len(kept) - CONCURRENT_CALLS), len(kept))
        if op.ends_stream:
            index = next((n for n in recent if _began_stream(kept[n].op, op)), None)
            op.span = op.span if index is None else replace(op.span, start_ns=start_of(kept[index]))
        elif index is None or not _same_response(kept[index].op, op):
            index = next((n for n in recent if op.span.name not in names[n] and _coincide(kept[n].op, op)), None)
        echoes = index is None and bool(kept) and _echoes(kept[-1], call)
        index = len(kept) - 1 if echoes else index
        if index is None:
            index = len(kept)
            kept.append(call)
            names.append(set())
        elif echoes or (call.top is None and kept[index].top is not None):
            absorb(kept[index].op, op)
        else:
            absorb(op, kept[index].op)
            kept[index] = call
        names[index].add(op.span.name)
        if op.response_id:
            by_id[op.response_id] = index
    return kept


def _echoes(call: Node, later: Node) -> bool:
    """Whether a span of another name, with nothing of its own, gives the very counts of the call before it."""
    op, other = call.op, later.op
    if other.inputs or other.outputs or not (op.tokens and other.tokens) or op.span.name == other.span.name:
        return False
    return _usage_of([call]) == _usage_of([later]) and _same_model(op, other) and not _ids_differ(op, other)


def overlap(first: Operation, second: Operation) -> bool:
    """Whether the two spans share most of the shorter one's time."""
    a, b = first.span, second.span
    shared = min(a.end_ns, b.end_ns) - max(a.start_ns, b.start_ns)
    return 2 * shared > min(a.end_ns - a.start_ns, b.end_ns - b.start_ns)


def _same_response(first: Operation, second: Operation) -> bool:
    """Caches, gateways and local servers reuse response ids, so an equal id alone proves nothing."""
    if first.tokens and second.tokens and combine(first.tokens, second.tokens) is first.tokens:
        return False
    return overlap(first, second) or not (first.inputs and second.inputs and first.prompt() != second.prompt())


def _began_stream(request: Operation, response: Operation) -> bool:
    return not (request.ends_stream or request.error or request.reply()) and request.prompt() == response.prompt()


def _coincide(first: Operation, second: Operation) -> bool:
    if not overlap(first, second) or bool(first.error) != bool(second.error):
        return False
    if first.response_id and second.response_id and first.response_id[:3] == second.response_id[:3]:
        return False  # two ids from one provider
    if first.tokens and second.tokens and (first.tokens.input != second.tokens.input):
        return False
    return _same_model(first, second)


def _same_model(first: Operation, second: Operation) -> bool:
    models = [
        {_MODEL_DECORATION.sub("", name) for name in (op.request_model, op.response_model) if name}
        for op in (first, second)
    ]
    return not (models[0] and models[1] and models[0].isdisjoint(models[1]))


def absorb(op: Operation, other: Operation) -> None:
    """Fill in from another span of the same call."""
    for name in (
        "provider",
        "request_model",
        "response_id",
        "service_tier",
        "speed",
        "finish_reason",
        "error",
        "call_id",
    ):
        if getattr(op, name) is None:
            setattr(op, name, getattr(other, name))
    if other.response_model and op.response_model in (None, op.request_model):
        op.response_model = other.response_model
    op.tokens = combine(op.tokens, other.tokens)
    op.add_content(other)
