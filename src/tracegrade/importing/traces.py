"""The records of a trace to its runs: the one path that files, the receiver and the tracer all take."""

from collections.abc import Collection, Iterable
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from tracegrade.dialects.http import request_served
from tracegrade.dialects.shapes.model import Message
from tracegrade.importing.annotations import add_annotations
from tracegrade.importing.assembly import fill_runs
from tracegrade.importing.draft import Draft
from tracegrade.importing.failures import Route, Routes, failure_of, routes_of, service_of
from tracegrade.importing.fragments import Fragment, fragment_of, host_of
from tracegrade.importing.labels import add_attributes, add_labels, has_label, is_selected, operations_of
from tracegrade.importing.model_calls import merge_twins, start_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.splitting import find_side_calls, read_ahead, split, whole_of
from tracegrade.importing.tool_calls import without_twins
from tracegrade.importing.tree import Tree, build_tree
from tracegrade.model.annotations import timestamp
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record

_DEFAULTS = ImportSettings()
_end_of, _run_of = attrgetter("op.span.end_ns"), attrgetter("run")


class Trace(Struct):
    """A trace that has been read as far as knowing what it holds."""

    scopes: list[Scope]
    settings: ImportSettings
    tree: Tree

    @classmethod
    def read(cls, records: Iterable[Record], settings: ImportSettings = _DEFAULTS) -> "Trace":
        return cls.read_all([records], settings)[0]

    @classmethod
    def read_all(cls, traces: Iterable[Iterable[Record]], settings: ImportSettings) -> list["Trace"]:
        """Stage by stage, which keeps each stage's code in the processor's cache."""
        trees = [build_tree(records, settings) for records in traces]
        read_ahead(wholes := list(map(whole_of, trees)))
        read = [cls(split(tree, whole), settings, tree) for tree, whole in zip(trees, wholes, strict=True)]
        for trace in read:
            if trace.tree.feedback:
                add_annotations(trace.scopes, trace.tree.feedback)
        return read

    @staticmethod
    def join(members: Iterable["Trace"]) -> "Trace":
        """The traces that `join_fragments` grouped, in its order."""
        first, *others = members
        rest = [scope for trace in others for scope in trace.scopes]
        if rest and first.fragment():
            first.scopes = [find_side_calls(_joined([*first.scopes, *rest]))]
        elif first.scopes:
            lacks_usage = first.host()[1]  # otherwise a repeat adds nothing, and may as well be dropped unread
            for stray in (s for s in rest if s.tools or lacks_usage or s.roots[0].op.span.links):
                _take_in(first.scopes, stray)
        return first

    @property
    def has_run_span(self) -> bool:
        """Whether a span has the name that the settings give for a run's."""
        return bool(self.tree.named)

    def fragment(self) -> Fragment | None:
        """Set when the trace may be only part of a run."""
        return fragment_of(self.scopes[0]) if len(self.scopes) == 1 else None

    def host(self, stray_tools: Collection[str] = ()) -> tuple[Fragment, bool]:
        """For a trace of whole runs: the strays that are its own, and whether its runs must wait for them."""
        return host_of(self.scopes, stray_tools)

    def note_routes(self, routes: Routes) -> None:
        if self.scopes:
            first = (self.scopes[0].calls or self.scopes[0].roots)[0]
            routes.with_runs.update(routes_of(first.lineage()) or [(service_of(first), "", "")])
        elif not self.failed_routes():
            answered = (
                node
                for node in self.tree.roots
                if (request := request_served(node.op.span)) and not (request.refused or request.fault)
            )
            routes.without_runs.update(routes_of(answered))

    def failed_routes(self) -> list[Route]:
        """Of a trace with no run, whose request failed. `Routes.judge` tells from them whether it is a failed run."""
        roots = self.tree.roots
        if self.scopes or not (roots and failure_of(roots[0])):
            return []
        return routes_of(node for node in self.tree.nodes if failure_of(node))

    def as_failed_request(self, *, guessed: bool) -> "Trace":
        scopes = [Scope(self.tree.roots[:1], self.tree.nodes, [], [], self.tree.broken, guessed=guessed)]
        add_annotations(scopes, self.tree.feedback)
        return Trace(scopes, self.settings, self.tree)

    def runs(self) -> list[AgentRun]:
        """The runs that the settings select, not yet priced. Call it once."""
        return self.runs_of_each([self])[0]

    @staticmethod
    def runs_of_each(traces: list["Trace"]) -> list[list[AgentRun]]:
        by_trace = [[it for scope in trace.scopes if (it := _draft_of(scope, trace.settings))] for trace in traces]
        fill_runs(drafts := list(chain.from_iterable(by_trace)))
        for draft in drafts:
            add_attributes(draft.run, draft.scope)
            if draft.run.gaps:
                draft.run.gaps = sorted(set(draft.run.gaps))
        for trace in traces:
            for node in trace.tree.nodes:  # these make cycles, which would keep the spans until the next collection
                node.top = node.last_child = None
        return [list(map(_run_of, its_drafts)) for its_drafts in by_trace]


def _joined(scopes: list[Scope]) -> Scope:
    return Scope(
        [root for scope in scopes for root in scope.roots],
        [node for scope in scopes for node in scope.nodes],
        sorted((call for scope in scopes for call in scope.calls), key=start_of),
        sorted((tool for scope in scopes for tool in scope.tools), key=start_of),
        any(scope.broken for scope in scopes),
        [annotation for scope in scopes for annotation in scope.annotations],
    )


def _take_in(scopes: list[Scope], stray: Scope) -> None:
    """Into the run that a link names, or else the one that was going on."""
    linked = {span_id for _, span_id in stray.roots[0].op.span.links}
    begun = [scope for scope in scopes if start_of(scope.roots[0]) <= start_of(stray.roots[0])] or scopes[:1]
    host = next((s for s in scopes if linked and any(node.op.span.span_id in linked for node in s.nodes)), begun[-1])
    whole = _joined([host, stray])
    host.nodes, host.annotations = whole.nodes, whole.annotations
    host.calls, host.tools = merge_twins(whole.calls), without_twins(whole.tools)


def runs_of(records: Iterable[Record], settings: ImportSettings = _DEFAULTS) -> list[AgentRun]:
    """The runs in the records of one trace, not yet priced."""
    return Trace.read(records, settings).runs()


def _draft_of(scope: Scope, settings: ImportSettings) -> Draft | None:
    span = scope.roots[0].op.span
    ops = operations_of(scope)
    if not is_selected(ops, span.trace_id, span.start_ns, settings.selection):
        return None
    run = AgentRun(span.trace_id, span.span_id, annotations=scope.annotations)
    if span.start_ns:
        run.started_at = timestamp(span.start_ns)
        end_ns = max(map(_end_of, scope.roots))
        root_is_missing = scope.broken and bool(span.parent_id) and len(scope.roots) > 1
        if end_ns >= span.start_ns and not root_is_missing:
            run.latency_ms = (end_ns - span.start_ns) // 1000 / 1000
    add_labels(run, ops, settings)
    for key, value in settings.selection.attributes:
        if not has_label(run, scope, ops, key, value):
            return None
    return Draft(run, scope, scope.main_calls, span.start_ns, settings, Message("tool"))
