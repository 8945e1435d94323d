"""The overview's data: a store's totals in all, over time and by a key, and the charts of them."""

from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec import Struct, structs

from tracegrade.analysis.totals import Totals
from tracegrade.model.annotations import timestamp
from tracegrade.model.times import typed_ms
from tracegrade.model.words import dollars, duration, percent
from tracegrade.server.web.addresses import PageAddress
from tracegrade.store import RunFilter, Store
from tracegrade.views.html.charts import ChartColumn, period_name, standing_column

_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000
_STEPS_MS = (1_000, 5_000, 15_000, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY)
_MOST_PERIODS = 60
MOST_ADDED_UP = 4_000
"""The store keeps totals by the hour and by one key. Any others are added up from the runs, which takes time."""
_GROUPS_SHOWN, _CHECKS_SHOWN = 50, 12
_NO_GROUPING = ("standing", "trace", "problem")


class Figures(Struct):
    runs: int
    standings: Counter[str]
    cost_usd: float | None
    """Of the runs whose cost is known."""
    cost_per_run_usd: float | None
    unpriced_runs: int
    input_tokens: int | None
    output_tokens: int | None
    runs_without_usage: int
    latency_p50_ms: float | None
    latency_p95_ms: float | None

    @classmethod
    def of(cls, totals: Totals) -> "Figures":
        figures = cls(*(getattr(totals, name) for name in cls.__struct_fields__))
        figures.standings = Counter(figures.standings)
        return figures


class Interval(Struct):
    since: str
    until: str
    figures: Figures
    releases: list[str]
    """Those whose first run is in it."""


class Trends(Struct):
    overall: Figures
    step_ms: int
    intervals: list[Interval]
    failed_checks: dict[str, int]
    keys: list[str]
    by: str
    groups: list[tuple[str | None, Figures]]
    groups_left_out: int
    overall_since: str | None
    """Set where too many runs match, so that `overall` and `intervals` are of those from this time on."""
    tables_since: str | None
    """The same for `failed_checks` and `groups`."""
    runs_in_tables: int


def trends(store: Store, here: PageAddress) -> Trends:
    wanted, releases = here.wanted, store.releases()
    kept = store.keys()
    by = here.get("by") or ("release" if len(releases) > 1 else "model")
    is_narrowed = bool(wanted.text or wanted.labels)
    since = _start_of_newest(store, wanted) if is_narrowed or by not in kept else None
    recent = structs.replace(wanted, since_ms=typed_ms(since)) if since else wanted
    is_kept = not wanted.text and len(wanted.labels) < 2 and all(key in kept and value for key, value in wanted.labels)
    wanted = wanted if is_kept else recent
    failed, grouped = store.totals(recent, "failed"), store.totals(recent, by)
    whole = store.totals(wanted).groups.get(None, Totals())
    step_ms, periods = _periods(store, wanted, whole.runs)
    began = [(typed_ms(at), name) for name, at in releases if at] if len(releases) > 1 else []
    first, end = wanted.window
    intervals = [
        Interval(
            timestamp(max(start, first) * 10**6),
            timestamp(min(start + step_ms, end) * 10**6),
            Figures.of(totals),
            [name for at, name in began if start <= at < start + step_ms],
        )
        for start, totals in periods.items()
    ]
    groups = sorted(grouped.groups.items(), key=lambda group: (-group[1].runs, group[0] or ""))
    return Trends(
        Figures.of(whole),
        step_ms,
        intervals,
        dict(Counter({name: each.runs for name, each in failed.groups.items() if name}).most_common(_CHECKS_SHOWN)),
        sorted({*kept, by}.difference(_NO_GROUPING)),
        by,
        [(value, Figures.of(totals)) for value, totals in groups[:_GROUPS_SHOWN]],
        max(0, len(groups) - _GROUPS_SHOWN),
        None if is_kept else since,
        since,
        store.count(recent) if since else whole.runs,
    )


def _start_of_newest(store: Store, wanted: RunFilter) -> str | None:
    """From when on there are as many runs as can be added up. None when there are no more than that in all."""
    rows = store.runs(wanted, limit=2, offset=MOST_ADDED_UP - 1)
    return rows[0].started_at if len(rows) == 2 else None


def _periods(store: Store, wanted: RunFilter, runs: int) -> tuple[int, dict[int, Totals]]:
    """From the first of the runs to the last, by each period's start."""
    timed = structs.replace(wanted, since_ms=max(wanted.since_ms or 0, 1))
    ends = [row.started_at for descending in (False, True) for row in store.runs(timed, descending=descending, limit=1)]
    if not (ends and ends[0] and ends[-1]):
        return _HOUR, {}
    first, last = typed_ms(ends[0]), typed_ms(ends[-1])
    steps = [step for step in _STEPS_MS if step >= _HOUR or runs <= MOST_ADDED_UP]
    weeks = 7 * _DAY * (1 + (last - first) // (7 * _DAY * _MOST_PERIODS))
    step = next((step for step in steps if last - first < step * _MOST_PERIODS), weeks)
    starts = range(first - first % step, last + 1, step)
    periods: defaultdict[int, Totals] = defaultdict(Totals)
    if step < _HOUR:
        for start in starts:
            window = structs.replace(wanted, since_ms=max(start, first), until_ms=min(start + step, last + 1))
            periods[start] = store.totals(window).groups.get(None, Totals())
    else:
        for name, totals in store.totals(wanted, "hour" if step < _DAY else "day").groups.items():
            if name:
                periods[typed_ms(name) // step * step].merge(totals)
    return step, {start: periods[start] for start in starts}


def charts_of(found: Trends, here: PageAddress) -> dict[str, list[ChartColumn]]:
    """Each column leads to its runs, in the order that explains its height."""

    def columns(draw: Callable[[str, Figures], ChartColumn], sort: str | None = None) -> list[ChartColumn]:
        return [
            draw(period_name(typed_ms(each.since) / 1000, found.step_ms / 1000), each.figures)._replace(
                href=here.to("/runs", since=each.since, until=each.until, sort=sort),
                marker=each.releases[-1] if each.releases else None,
            )
            for each in found.intervals
        ]

    return {
        "runs": columns(lambda name, figures: standing_column(name, figures.standings)),
        "failures": columns(_failures),
        "cost": columns(_cost, "cost_usd"),
        "latency": columns(_latency, "latency_ms"),
    }


def _failures(name: str, figures: Figures) -> ChartColumn:
    shares = [(tone, figures.standings[tone] / (figures.runs or 1)) for tone in ("failed", "crashed")]
    says = ", ".join(f"{percent(share)} {tone}" for tone, share in shares)
    return ChartColumn(name, f"{says} of {figures.runs:,}" if figures.runs else "no runs", shares)


def _cost(name: str, figures: Figures) -> ChartColumn:
    says = f"{dollars(figures.cost_per_run_usd)} a run, {dollars(figures.cost_usd)} in all"
    return ChartColumn(name, says if figures.runs else "no runs", [("", figures.cost_per_run_usd or 0)])


def _latency(name: str, figures: Figures) -> ChartColumn:
    median, slow = figures.latency_p50_ms, figures.latency_p95_ms
    says = f"median {duration(median)}, 95% within {duration(slow)}" if figures.runs else "no runs"
    return ChartColumn(name, says, [("", median or 0), ("faint", (slow or 0) - (median or 0))])
