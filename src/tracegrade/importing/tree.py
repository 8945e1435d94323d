"""The records of one trace as a tree of operations, however they were delivered and whatever is missing."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from tracegrade.dialects import Operation, planner, read_span
from tracegrade.dialects.logs import UNKNOWN_PARENT, attach_logs
from tracegrade.importing.settings import ImportSettings
from tracegrade.model.annotations import EVALUATION_EVENT
from tracegrade.model.spans import TRACE_SUMMARY_ID, LogRecord, Record, Span

WRAPPERS = ("agent", "workflow", "step")


class Node(Struct, eq=False):
    op: Operation
    parent: "Node | None" = None
    top: "Node | None" = None
    """The outermost agent, workflow, step or tool that it is part of, which may be itself."""
    tool: "Node | None" = None
    """The nearest tool above it."""
    host: "Node | None" = None
    """The nearest model or tool span above it, with no agent between: this may be the same call again."""
    agent: str | None = None
    detached: bool = False
    """A span between it and the root is missing."""
    side: bool = False
    """It is, or is part of, a guardrail, router, title or the like."""
    last_child: "Node | None" = None
    """Of a tool: the span that began last directly below it."""

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


class Tree(Struct):
    nodes: list[Node]
    """Parents come before their children, and siblings in order of starting."""
    roots: list[Node]
    """More than one when the true root is missing."""
    broken: bool
    named: list[Node]
    """The spans that the user named as runs."""
    feedback: list[LogRecord] = []
    """Evaluation events, each with the span that it is about."""


def with_all_above(nodes: list[Node], found: set[Node] | None = None) -> set[Node]:
    found = set() if found is None else found
    for node in nodes:
        for above in node.lineage():
            if above in found:
                break
            found.add(above)
    return found


def _order(span: Span) -> tuple[int, int, str]:
    return span.start_ns, -span.end_ns, span.span_id


def _distinct_spans(records: Iterable[Record], feedback: list[LogRecord], settings: ImportSettings) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    logs: list[LogRecord] = []
    for record in records:
        if isinstance(record, LogRecord):
            (feedback if record.event.name == EVALUATION_EVENT else logs).append(record)
        elif (earlier := spans.setdefault(record.span_id, record)) is not record:
            spans[record.span_id] = max(earlier, record, key=lambda span: (span.end_ns, len(span.attributes)))
    if logs:
        attach_logs(spans, logs)
    if TRACE_SUMMARY_ID in spans:
        _apply_summary(spans, settings)
    return spans


def _apply_summary(spans: dict[str, Span], settings: ImportSettings) -> None:
    """A backend's record of the whole trace describes its root, or is the root where no one span can be."""
    summary = spans[TRACE_SUMMARY_ID]
    roots = [span for span in spans.values() if span is not summary and span.parent_id not in spans]
    if len(roots) == 1 and read_span(roots[0], planner(settings.dialects)).kind in (*WRAPPERS, None):
        spans[roots[0].span_id] = replace(roots[0], attributes=summary.attributes | roots[0].attributes)
        del spans[TRACE_SUMMARY_ID]
        return
    siblings = len({root.parent_id for root in roots}) == 1
    for root in (root for root in roots if siblings or not root.parent_id):
        spans[root.span_id] = replace(root, parent_id=TRACE_SUMMARY_ID)
    spans[TRACE_SUMMARY_ID] = replace(summary, end_ns=max(span.end_ns for span in spans.values()))


def build_tree(records: Iterable[Record], settings: ImportSettings) -> Tree:
    tree = Tree([], [], False, [])
    spans = _distinct_spans(records, tree.feedback, settings)
    ordered = sorted(spans.values(), key=_order)
    children: dict[str, list[Span]] = {}
    orphans: list[Span] = []
    root_parent = None
    for span in ordered:
        if span.parent_id and span.parent_id in spans:
            children.setdefault(span.parent_id, []).append(span)
        else:
            orphans.append(span)
            root_parent = span.parent_id if root_parent is None or not span.parent_id else root_parent
    for span in orphans:
        _grow(tree, span, children, settings, span.parent_id != root_parent or span.parent_id == UNKNOWN_PARENT)
    for span in ordered if children else ():
        if span.span_id in children and span.parent_id in children:  # a cycle, cut at its earliest span
            children[span.parent_id].remove(span)
            _grow(tree, span, children, settings, True)
    if not tree.roots:
        tree.roots = tree.nodes[:1]
    return tree


def _grow(tree: Tree, root: Span, children: dict[str, list[Span]], settings: ImportSettings, detached: bool) -> None:
    plan_for, run_span = planner(settings.dialects), settings.run_span
    pending: list[tuple[Span, Node | None]] = [(root, None)]
    while pending:
        span, parent = pending.pop()
        op = read_span(span, plan_for)
        for event in span.events:
            if event.name == EVALUATION_EVENT:
                about = span.parent_id if op.kind == "ignored" else span.span_id
                tree.feedback.append(LogRecord(span.trace_id, about, event))
                if op.kind is None and span.span_id not in children and not parent:
                    op.kind = "ignored"  # it only carries the event, so its absent parent is no loss
        if parent is None:
            node = Node(op, None, None, None, None, op.agent_name, detached, op.side)
            if op.kind != "ignored":
                tree.broken |= detached
                tree.roots += [] if detached else [node]
        else:
            above = parent.op.kind
            if above == "ignored":
                op.kind = above
            tool = parent if above == "tool" else parent.tool
            host = parent if above in ("model", "tool") else None if above == "agent" else parent.host
            side = op.side or parent.side or above == "guardrail"
            node = Node(op, parent, parent.top, tool, host, op.agent_name or parent.agent, detached, side)
            if above == "tool" and op.kind != "ignored":
                parent.last_child = node
        if run_span and fnmatchcase(span.name, run_span) and (not tree.named or node.top is not tree.named[-1]):
            tree.named.append(node)
            node.top = node
        elif node.top is None and (op.kind in WRAPPERS or op.kind == "tool"):
            node.top = node
        if op.kind != "ignored":
            tree.nodes.append(node)
        if span.span_id in children:
            for child in children.pop(span.span_id)[::-1]:
                pending.append((child, node))
