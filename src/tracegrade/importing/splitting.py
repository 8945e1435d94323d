"""Which runs a trace holds."""

from contextlib import suppress

from tracegrade.dialects.shapes.messages import texts_in
from tracegrade.importing.content import wants_tools
from tracegrade.importing.dividing import named_scopes, scopes_of
from tracegrade.importing.failures import is_http_request
from tracegrade.importing.grouping import CommonSpan, RequestGroup, group_requests
from tracegrade.importing.model_calls import distinct_calls, start_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.side_calls import mark_side_calls
from tracegrade.importing.threads import Thread, is_one_loop, threads_of
from tracegrade.importing.tool_calls import distinct_tools
from tracegrade.importing.tree import WRAPPERS, Node, Tree, with_all_above
from tracegrade.importing.turns import user_text

_DEEPEST_NESTING = 4
"""Batches of sessions of turns, and one more."""


def whole_of(tree: Tree) -> Scope:
    """All of a trace, with each of its calls once."""
    models, tools = [], []
    for node in tree.nodes:
        if node.op.kind == "model":
            models.append(node)
        elif node.op.kind == "tool":
            tools.append(node)
    return Scope(tree.roots, tree.nodes, distinct_calls(models), distinct_tools(tools), tree.broken)


def read_ahead(wholes: list[Scope]) -> None:
    """Parse the messages that every run needs, which is quicker for many in a row."""
    with suppress(Exception):  # it is raised again where the messages are used, and costs only that run's detail
        for whole in wholes:
            for call in whole.calls:
                call.op.reply()
        for calls in filter(None, map(_own_calls, wholes)):
            calls[0].op.prompt()
            calls[-1].op.prompt()


def split(tree: Tree, whole: Scope) -> list[Scope]:
    if tree.named:
        return [find_side_calls(scope) for scope in named_scopes(whole, tree.named)]
    if not whole.is_run():
        return []
    agents = [node for node in tree.nodes if node.op.kind == "agent"]
    tops = {node.top: None for node in whole.calls + whole.tools + agents if not node.detached}
    if len(tops) > 1 or not is_one_loop(_own_calls(whole), whole.tools):
        threads = _threads(whole)
        groups = _requests(threads, whole.roots, _DEEPEST_NESTING)
        if len(groups) > 1:
            return scopes_of(groups, whole)
        whole.guessed = (bool(groups) and groups[0].guessed) or _may_be_several(whole)
        mark_side_calls(whole, threads)
    top = next(iter(tops)) if len(tops) == len(tree.roots) == 1 else None
    if top and top.op.kind in ("agent", "workflow"):
        whole.roots, whole.above = [top], list(top.lineage())[1:]
        return [whole]
    root = tree.roots[0].op
    # A parent that was never exported is normal above a whole request, but not above one step or call of it.
    is_a_part = root.kind in ("step", "model", "tool") and not root.on_callers_span
    whole.broken |= bool(root.span.parent_id) and (len(tree.roots) > 1 or is_a_part)
    return [whole]


def _may_be_several(scope: Scope) -> bool:
    """With content off, bare calls to one model that each came to an end may be one request's steps, or not."""
    calls = _own_calls(scope)
    if any(call.top or call.op.prompt() for call in calls) or any(map(is_http_request, scope.roots)):
        return False
    ended = [op for op in (call.op for call in calls) if not (op.error or wants_tools(op))]
    models = [op.request_model for op in ended if op.finish_reason or not scope.tools]
    return len(set(models)) < len(models)


def find_side_calls(scope: Scope) -> Scope:
    if not is_one_loop(_own_calls(scope), scope.tools):
        mark_side_calls(scope, _threads(scope))
    return scope


def _own_calls(scope: Scope) -> list[Node]:
    return [call for call in scope.calls if call.tool is None] if scope.tools else scope.calls


def _threads(scope: Scope) -> list[Thread]:
    starts = [call for call in _own_calls(scope) if not call.detached or len(scope.roots) > 1]
    busy = with_all_above(scope.calls)
    for node in reversed(scope.nodes):  # agents that made no call: they failed first, or work on another server
        op = node.op
        is_request = op.kind == "agent" or (op.kind == "workflow" and node.top is node and op.error and op.inputs)
        if is_request and node not in busy and node.tool is None and not node.detached and _was_asked(node):
            starts.append(node)
            with_all_above([node], busy)
    return threads_of(sorted(starts, key=start_of), scope.tools)


def _was_asked(node: Node) -> bool:
    """Inside another agent or workflow, one that got no question and called no model is only a step."""
    return node.top is node or bool(node.op.error or user_text(node.op.prompt()))


def _requests(threads: list[Thread], roots: list[Node], depth: int) -> list[RequestGroup]:
    """Divide threads among the children of the lowest span that holds them all, then each child's in turn."""
    if not threads:
        return []
    if len(threads) < 2 or not depth:
        return [RequestGroup(threads, None)]
    paths = [list(thread.first.lineage())[::-1] for thread in threads]
    level = 0
    while all(len(path) > level + 1 and path[level] is paths[0][level] for path in paths):
        level += 1
    shared = paths[0][:level]
    if any(_states_one_request(node, threads) for node in shared) or _lost_its_agent(roots, paths, level):
        return [RequestGroup(threads, None)]
    below: dict[Node, list[Thread]] = {}
    turn_ids: dict[Node, str | None] = {}
    for thread, path in zip(threads, paths, strict=True):
        below.setdefault(path[level], []).append(thread)
        turn_ids.setdefault(path[level], next((node.op.turn_id for node in path[level:] if node.op.turn_id), None))
    children = {child: RequestGroup(its_threads, turn_ids[child]) for child, its_threads in below.items()}
    if len(children) == 1:
        return [RequestGroup(threads, None)]
    parts = [
        [part] if len(part.threads) < 2 else _requests(part.threads, roots, depth - 1) for part in children.values()
    ]
    flat = [g for part, found in zip(children.values(), parts, strict=True) for g in (found if found[1:] else [part])]
    return group_requests(flat, _common_span(shared))


def _states_one_request(node: Node, threads: list[Thread]) -> bool:
    """Whether a span around the threads has one question as its input. A session or a batch has none, or all."""
    op = node.op
    if op.turn_id:
        return True
    if op.kind not in WRAPPERS or not op.inputs:
        return False
    question = user_text(op.prompt())
    texts = (
        {question} if question else {text for place in op.inputs for text in texts_in(op.data(place)) if " " in text}
    )
    asked = {thread.question for thread in threads}
    if question and len(op.prompt()) > 1:
        texts |= {message.text for message in op.prompt() if message.role == "user" and message.text}
    if len(texts & asked) > 1:
        return False
    is_last_turn = question != threads[0].question and any(t.question == question and t.earlier for t in threads)
    return bool(texts) and not (is_last_turn and any(map(threads[-1].follows_turn_of, threads[:-1][-8:])))


def _common_span(shared: list[Node]) -> CommonSpan:
    if any(map(is_http_request, shared)):
        return "request"
    return "wrapper" if any(node.op.kind in WRAPPERS for node in shared) else "plain"


def _lost_its_agent(roots: list[Node], paths: list[list[Node]], level: int) -> bool:
    """Workflows and calls whose common parent is missing are more likely the steps of a lost agent than a batch."""
    if level or not roots[0].op.span.parent_id:
        return False
    return not all(any(node.op.kind == "agent" or node.op.turn_id for node in path) for path in paths)
