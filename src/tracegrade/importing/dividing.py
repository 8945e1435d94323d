"""The spans of a trace, shared out among the runs that it was found to hold."""

from bisect import bisect_right
from operator import itemgetter

from tracegrade.importing.failures import failure_of, is_http_request
from tracegrade.importing.grouping import RequestGroup
from tracegrade.importing.model_calls import start_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.side_calls import mark_side_calls
from tracegrade.importing.tree import Node, with_all_above

_WORK = ("model", "embedding", "retrieval")


def scopes_of(groups: list[RequestGroup], whole: Scope) -> list[Scope]:
    """A run has the spans that hold its calls and no other run's. Time decides for those that hold none."""
    scopes = [Scope([], [], [], [], whole.broken, guessed=group.guessed) for group in groups]
    owners: dict[Node, Scope | None] = {}
    for group, scope in zip(groups, scopes, strict=True):
        for start in (call for thread in group.threads for call in thread.calls or [thread.first]):
            for node in start.lineage():
                if node in owners and owners[node] in (scope, None):
                    break
                owners[node] = None if node in owners else scope
    asked, by_time = _asked_by(groups, scopes), _Timeline(groups, scopes)
    holds_work = with_all_above(whole.tools + [node for node in whole.nodes if node.op.kind in _WORK])
    names = {node.op.span.name for node, owner in owners.items() if owner and node.parent and not owners[node.parent]}
    failed = []
    for node in whole.nodes:
        above = owners.get(node.parent) if node.parent else None
        if node not in owners:
            owners[node] = above or asked.get(node.op.call_id) or (by_time.run_of(node) if node in holds_work else None)
            if not owners[node] and node.op.span.name in names and failure_of(node):  # an item that made no call
                owners[node] = Scope([], [], [], [], whole.broken)
                failed.append(owners[node])
        if owner := owners[node]:
            owner.nodes.append(node)
            if above is None and not node.detached:
                owner.roots.append(node)
    for field in ("calls", "tools"):
        for node in getattr(whole, field):
            getattr(owners[node] or scopes[0], field).append(node)
    for group, scope in zip(groups, scopes, strict=True):
        scope.roots = scope.roots or scope.nodes[:1] or [group.threads[0].first]
        scope.nodes = scope.nodes or scope.roots
        mark_side_calls(scope, sorted(group.threads, key=lambda thread: start_of(thread.first)))
        _narrow(scope)
        scope.above += [node for node in scope.roots[0].lineage() if not owners[node] and is_http_request(node)]
    return sorted([*scopes, *filter(None, failed)], key=lambda scope: start_of(scope.roots[0]))


class _Timeline:
    """A tool follows the call that asked for it, and a search comes before the call that uses it."""

    def __init__(self, groups: list[RequestGroup], scopes: list[Scope]) -> None:
        periods = (
            (min(start_of(t.first) for t in group.threads), max(t.last.op.span.end_ns for t in group.threads), number)
            for number, group in enumerate(groups)
        )
        self._periods, self._scopes = sorted(periods), scopes

    def run_of(self, node: Node) -> Scope:
        at = max(bisect_right(self._periods, start_of(node), key=itemgetter(0)) - 1, 0)
        if node.op.kind != "tool" and start_of(node) >= self._periods[at][1]:
            at = min(at + 1, len(self._periods) - 1)
        return self._scopes[self._periods[at][2]]


def _asked_by(groups: list[RequestGroup], scopes: list[Scope]) -> dict[str | None, Scope | None]:
    """The run that asked for each tool call. None where several use one id."""
    asked: dict[str | None, Scope | None] = {None: None}
    for group, scope in zip(groups, scopes, strict=True):
        replies = (message for thread in group.threads for call in thread.calls for message in call.op.reply())
        for request in (request for message in replies for request in message.requests):
            asked[request.call_id] = scope if asked.get(request.call_id, scope) is scope else None
    return asked


def _narrow(scope: Scope) -> None:
    """Where a plain span holds just one agent, the agent's span is the run's."""
    tops = {node.top for node in scope.calls + scope.tools + [n for n in scope.nodes if n.op.kind == "agent"]}
    top = tops.pop() if len(tops) == len(scope.roots) == 1 else None
    if top and top.op.kind in ("agent", "workflow") and scope.roots[0] in (lineage := list(top.lineage())):
        scope.roots, scope.above = [top], lineage[1 : lineage.index(scope.roots[0]) + 1]


def named_scopes(whole: Scope, named: list[Node]) -> list[Scope]:
    """A span that the user named is a run if it holds a call or failed. Calls outside all of them are one more."""
    scopes: dict[Node | None, Scope] = {top: Scope([top], [], [], [], whole.broken) for top in named}
    rest = Scope(whole.roots, [], [], [], whole.broken)
    by_start = sorted(named, key=start_of)
    starts = [start_of(top) for top in by_start]

    def scope_of(node: Node) -> Scope:
        if node.detached and node.top not in scopes:  # its parent is missing, so time is the only clue
            return scopes[by_start[max(bisect_right(starts, start_of(node)) - 1, 0)]]
        return scopes.get(node.top, rest)

    for field in ("nodes", "calls", "tools"):
        for node in getattr(whole, field):
            getattr(scope_of(node), field).append(node)
    if len(named) == 1:
        scopes[named[0]].above = list(named[0].lineage())[1:]
    runs = [scope for scope in scopes.values() if scope.is_run() or failure_of(scope.roots[0])]
    return [*runs, rest] if rest.calls or rest.tools else runs
