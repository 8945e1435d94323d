"""The records of a trace to its runs: the one path that files, the receiver and the tracer all take."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct

from tracegrade.importing.assembly import fill_run
from tracegrade.importing.feedback import add_annotations
from tracegrade.importing.labels import add_attributes, add_labels, is_selected, operations_of
from tracegrade.importing.model_calls import start_of
from tracegrade.importing.pieces import Piece, piece_of
from tracegrade.importing.scope import Scope
from tracegrade.importing.settings import ImportSettings
from tracegrade.importing.splitting import find_side_calls, split
from tracegrade.importing.tree import build_tree
from tracegrade.model.annotations import timestamp
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import Record

_DEFAULTS = ImportSettings()
_end_of = attrgetter("op.span.end_ns")


class Trace(Struct):
    """A trace that has been read as far as knowing what it holds."""

    scopes: list[Scope]
    settings: ImportSettings
    has_run_span: bool = False
    """Whether a span has the name that the settings give for a run's."""

    @classmethod
    def read(cls, records: Iterable[Record], settings: ImportSettings = _DEFAULTS) -> "Trace":
        tree = build_tree(records, settings)
        scopes = split(tree)
        if tree.feedback:
            add_annotations(scopes, tree.feedback)
        return cls(scopes, settings, bool(tree.named))

    @classmethod
    def join(cls, pieces: Iterable[Iterable[Record]], settings: ImportSettings = _DEFAULTS) -> "Trace":
        """One run from the traces that `join_pieces` grouped."""
        scopes = [scope for records in pieces for scope in cls.read(records, settings).scopes]
        joined = Scope(
            [root for scope in scopes for root in scope.roots],
            [node for scope in scopes for node in scope.nodes],
            sorted((call for scope in scopes for call in scope.calls), key=start_of),
            sorted((tool for scope in scopes for tool in scope.tools), key=start_of),
            any(scope.broken for scope in scopes),
            [annotation for scope in scopes for annotation in scope.annotations],
        )
        return cls([find_side_calls(joined)], settings)

    def piece(self) -> Piece | None:
        """Set when the trace is part of a tool loop that goes on in other traces."""
        return piece_of(self.scopes[0]) if len(self.scopes) == 1 else None

    def runs(self) -> list[AgentRun]:
        """The runs that the settings select, not yet priced. Call it once."""
        return [run for scope in self.scopes if (run := _run_of(scope, self.settings))]


def runs_of(records: Iterable[Record], settings: ImportSettings = _DEFAULTS) -> list[AgentRun]:
    """The runs in the records of one trace, not yet priced."""
    return Trace.read(records, settings).runs()


def _run_of(scope: Scope, settings: ImportSettings) -> AgentRun | None:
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
    try:
        fill_run(run, scope, span.start_ns, settings)
    except OSError:
        raise
    except Exception:  # content of a shape that nobody foresaw costs this run's detail, not the import
        run.output = run.tool_calls = None
        run.gaps += ["unreadable_span", "missing_spans"]
    add_attributes(run, scope)
    if run.gaps:
        run.gaps = sorted(set(run.gaps))
    return run
