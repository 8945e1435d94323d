"""Which runs a trace holds."""

from bisect import bisect_right
from itertools import pairwise

from msgspec import Struct

from tracegrade.importing.content import read_ending, read_question, wrappers_of
from tracegrade.importing.model_calls import distinct_calls, start_of
from tracegrade.importing.tool_calls import distinct_tools
from tracegrade.importing.tree import Node, Tree
from tracegrade.importing.turns import requests_in, this_turn
from tracegrade.model.annotations import Annotation

_SHORTEST_HANDOVER = 12
"""A shorter answer may turn up in the next question by chance."""


class Scope(Struct):
    """The operations of one run."""

    roots: list[Node]
    """The run's own span. There are several when it is missing, or was never made."""
    nodes: list[Node]
    calls: list[Node]
    tools: list[Node]
    broken: bool = False
    annotations: list[Annotation] = []

    @property
    def main_calls(self) -> list[Node]:
        """Its model calls, less those that tools made."""
        return (self.tools and [call for call in self.calls if call.tool is None]) or self.calls

    def has_agent(self) -> bool:
        return any(node.op.kind == "agent" for node in self.nodes)


def split(tree: Tree) -> list[Scope]:
    of_kind: dict[str | None, list[Node]] = {"model": [], "tool": [], "agent": []}
    for node in tree.nodes:
        if node.op.kind in of_kind:
            of_kind[node.op.kind].append(node)
    whole = Scope(
        tree.roots, tree.nodes, distinct_calls(of_kind["model"]), distinct_tools(of_kind["tool"]), tree.broken
    )
    if tree.named:
        return [scope for scope in _divide(whole, tree.named, keep_rest=True) if _is_run(scope)]
    if not _is_run(whole):
        return []
    tops = {node.top: None for node in whole.calls + whole.tools + of_kind["agent"] if not node.detached}
    # Workflows whose common parent is missing are more likely the steps of a lost agent than a batch.
    kinds = ("agent",) if len(tree.roots) > 1 and tree.roots[0].op.span.parent_id else ("agent", "workflow")
    invocations = [top for top in tops if top and top.op.kind in kinds]
    if invocations and len(invocations) == len(tops):
        if len(invocations) == 1 and len(tree.roots) == 1:
            whole.roots = invocations
            return [whole]
        scopes = _divide(whole, sorted(invocations, key=start_of), keep_rest=False)
        if len(scopes) > 1 and _independent(scopes):
            return scopes
    root = tree.roots[0].op
    # A parent that was never exported is normal above a whole request, but not above one step or call of it.
    is_a_part = root.kind in ("step", "model", "tool") and not root.on_callers_span
    whole.broken |= bool(root.span.parent_id) and (len(tree.roots) > 1 or is_a_part)
    return [whole]


def _is_run(scope: Scope) -> bool:
    if scope.calls or scope.tools or scope.has_agent():
        return True
    # A workflow that failed may have done so at its first request, which then left no span.
    return any(node.op.kind == "workflow" and node.op.error and node.op.inputs for node in scope.nodes)


def _divide(whole: Scope, tops: list[Node], *, keep_rest: bool) -> list[Scope]:
    scopes: dict[Node | None, Scope] = {top: Scope([top], [], [], [], whole.broken) for top in tops}
    rest = Scope(whole.roots, [], [], [], whole.broken)
    by_start = sorted(tops, key=start_of)
    starts = [start_of(top) for top in by_start]

    def scope_of(node: Node) -> Scope:
        if node.detached and node.top not in scopes:  # its parent is missing, so time is the only clue
            return scopes[by_start[max(bisect_right(starts, start_of(node)) - 1, 0)]]
        return scopes.get(node.top, rest)

    for node in whole.nodes:
        scope_of(node).nodes.append(node)
    for node in whole.calls:
        scope_of(node).calls.append(node)
    for node in whole.tools:
        scope_of(node).tools.append(node)
    return [*scopes.values(), rest] if keep_rest and (rest.calls or rest.tools) else list(scopes.values())


def _independent(scopes: list[Scope]) -> bool:
    """False for the stages of one job: one only runs tools, carries on a tool loop, or is given another's answer."""
    if not all(scope.calls or scope.roots[0].op.kind == "agent" for scope in scopes):
        return False
    return not any(_continues(earlier, later) for earlier, later in pairwise(scopes))


def _continues(earlier: Scope, later: Scope) -> bool:
    prompt = later.calls[0].op.prompt() if later.calls else []
    if requests_in(this_turn(prompt)):
        return True
    question = read_question(wrappers_of(later.roots[0]), prompt) or ""
    answer = read_ending(wrappers_of(earlier.roots[0]), [call.op for call in earlier.main_calls]).output or ""
    return len(answer) >= _SHORTEST_HANDOVER and answer.strip() in question
