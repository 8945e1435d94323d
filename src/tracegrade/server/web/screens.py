"""What each screen shows, as plain data from the store. A template renders it, or it is sent as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracegrade.analysis.changes import Change, Explanation
from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import LogRecord, Span
from tracegrade.server.web.addresses import PageAddress
from tracegrade.store import RunRow, Store, StoredRun
from tracegrade.store.queries import MAX_COUNT
from tracegrade.store.sql import describe_views, query
from tracegrade.views.html.shown_run import ShownRun

PAGE_ROWS = 50
QUICK_SAMPLE, DEEP_SAMPLE = 750, 20_000
SQL_ROWS, SQL_SECONDS = 1_000, 10
_SPANS_SHOWN = 2_000
_KEY_OF_CHANGE = {"check": "failed", "feedback": "annotation"} | dict.fromkeys(
    ("tool_use", "tool_errors", "tool_latency"), "tool"
)
_SORT_OF_CHANGE = {"cost": "cost_usd", "latency": "latency_ms", "input_tokens": "tokens", "output_tokens": "tokens"}


def run_name(run: RunRow | AgentRun) -> str:
    """Unlike its id, this is the same in every store that has the run."""
    return f"{run.trace_id}-{run.span_id}"


def _shown(stored: StoredRun) -> ShownRun:
    shown = ShownRun.of(stored.case_result().trials[0])
    shown.standing, shown.detections = stored.standing, [each for each in stored.detections if each.outcome == "fail"]
    return shown


class NestedSpan(Struct):
    span: Span
    depth: int
    start_ms: float
    logs: list[LogRecord]


class RunScreen(Struct, omit_defaults=True):
    run_id: int
    name: str
    tab: str
    shown: ShownRun
    may_change: bool
    conversation: list[ShownRun] = []
    spans: list[NestedSpan] = []
    spans_left_out: int = 0


def run_screen(store: Store, name: str, tab: str) -> RunScreen:
    stored = store.find(name)
    screen = RunScreen(stored.id, run_name(stored.run), tab or "run", _shown(stored), stored.may_change)
    if tab == "conversation":
        screen.conversation = list(map(_shown, store.conversation(stored.id)))
    elif tab == "spans":
        spans = list(nested_spans(store.spans(stored.id)))
        start = max(0, next((at for at, each in enumerate(spans) if each.span.span_id == stored.run.span_id), 0) - 100)
        screen.spans = spans[start : start + _SPANS_SHOWN] if len(spans) > _SPANS_SHOWN else spans
        screen.spans_left_out = len(spans) - len(screen.spans)
    elif screen.tab != "run":
        raise InputError(f"tab must be run, conversation or spans, not {tab!r}.")
    return screen


def nested_spans(records: list[Span | LogRecord]) -> Iterator[NestedSpan]:
    """Each span after its parent. One whose parent is missing, or is its own descendant, starts a tree."""
    spans = sorted((each for each in records if isinstance(each, Span)), key=lambda span: span.start_ns)
    ids, origin = {span.span_id for span in spans}, next((span.start_ns for span in spans if span.start_ns), 0)
    children: defaultdict[str, list[Span]] = defaultdict(list)
    logs: defaultdict[str, list[LogRecord]] = defaultdict(list)
    for span in spans:
        children[span.parent_id].append(span)
    for log in (each for each in records if isinstance(each, LogRecord)):
        logs[log.span_id if log.span_id in ids or not spans else spans[0].span_id].append(log)
    waiting = [(span, 0) for span in reversed(sorted(spans, key=lambda span: span.parent_id in ids))]  # noqa: C413
    seen = set()
    while waiting:
        span, depth = waiting.pop()
        if id(span) not in seen:
            seen.add(id(span))
            yield NestedSpan(span, depth, max(0, span.start_ns - origin) / 1e6, logs.pop(span.span_id, []))
            waiting += [(child, depth + 1) for child in reversed(children.pop(span.span_id, []))]


class RunList(Struct):
    matching: int
    is_lower_bound: bool
    page: int
    has_more: bool
    runs: list[RunRow]
    opened: RunScreen | None


def run_list(store: Store, here: PageAddress) -> RunList:
    page = max(1, here.number("page", 1, MAX_COUNT // PAGE_ROWS))
    sort, descending = here.get("sort", "started_at"), here.get("order") != "asc"
    rows = store.runs(here.wanted, sort, descending, PAGE_ROWS + 1, (page - 1) * PAGE_ROWS)
    shown, matching = rows[:PAGE_ROWS], store.count(here.wanted)
    ends = {"first": shown[:1], "last": shown[-1:]}
    names = list(map(run_name, ends[here.get("run")])) if here.get("run") in ends else here.all("run")
    opened = run_screen(store, names[0], here.get("tab")) if names else None
    return RunList(min(matching, MAX_COUNT), matching > MAX_COUNT, page, len(rows) > PAGE_ROWS, shown, opened)


def sample_size(here: PageAddress) -> int:
    return max(1, here.number("sample", QUICK_SAMPLE, DEEP_SAMPLE))


def runs_of_change(here: PageAddress, found: Explanation, change: Change) -> str:
    """The later side's runs in the change's slice, and among them those that show it, if any still do."""
    labels, since = list(change.where.items()), here.get("since") or None
    if found.basis == "releases":
        labels.append(("release", found.after.label.removeprefix("release ")))
    else:
        since = found.before.label.removeprefix("before ")
    if change.after and change.name and change.what in _KEY_OF_CHANGE:
        labels.append((_KEY_OF_CHANGE[change.what], change.name))
    elif change.after and change.what == "run_errors":
        labels.append(("standing", "crashed"))
    return here.to("/runs", labels, since=since, sort=_SORT_OF_CHANGE.get(change.what))


class QueryScreen(Struct):
    views: dict[str, list[str]]
    columns: list[str] = []
    rows: list[tuple[Any, ...]] = []
    has_more: bool = False
    error: str | None = None


def query_screen(folder: Path, sql: str) -> QueryScreen:
    """A query that cannot run stays on the page, beside its error."""
    screen = QueryScreen(describe_views())
    try:
        if sql:
            with query(folder, sql, SQL_SECONDS) as result:
                screen.columns, screen.rows = result.columns, list(islice(result.rows, SQL_ROWS))
                screen.has_more = next(result.rows, None) is not None
    except InputError as error:
        screen.error = str(error)
    return screen
