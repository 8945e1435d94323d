"""The HTML report: one file with a row for each case, and as many cases in full as a browser takes with ease."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache, partial
from hashlib import sha256
from os import PathLike
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar
from urllib.parse import quote

import msgspec
from markupsafe import Markup
from msgspec import Raw, Struct

from tracegrade.media import thumbnail
from tracegrade.model.results import CaseResult, Trial, check_outcome
from tracegrade.model.words import clip, count, dollars, duration
from tracegrade.report.summary import Standing, executions, failures_of, known_cost, standing, standing_by_tag
from tracegrade.views import tables
from tracegrade.views.html.breakdowns import MAX_NAMES, ByName, Latencies, Periods, Slice, ToolSummary
from tracegrade.views.html.charts import ChartColumn, period_name, standing_column
from tracegrade.views.html.pages import one_line, readable, write_page
from tracegrade.views.html.shown_run import ShownRun, has_failed
from tracegrade.views.overview import Overview, TraceLinks, ruling

MAX_IN_FULL = 1_000
MAX_BYTES_IN_FULL = 20_000_000
MAX_FAULTLESS_ROWS = 50_000
_RUNS_OF_A_CASE = 100
_ROWS_IN_A_BLOCK = 2_000

_NAMED, _REGRESSED, _FAULTY, _FIXED, _PARTLY_CHECKED, _PASSED = range(6)
"""Ranks, by which cases get their place on the page. The named ones are the summary's examples."""

T = TypeVar("T")


class CaseRow(Struct, array_like=True, gc=False):
    """What the list shows of a case, and what its filters and search know. `report.js` reads the fields in order."""

    anchor: str
    id: str
    standing: Standing
    input: str
    output: str
    why: str
    figures: str
    traces: list[str]
    reasons: dict[str, str]
    """By problem."""
    words: str
    """More for search to find."""
    facets: dict[str, list[str]]
    tag_standings: dict[str, Standing]
    """Where it differs from the case's."""
    rank: int


class ShownCase(Struct):
    runs: list[ShownRun]
    left_out: int
    evidence_error: str | None


_encode = msgspec.json.Encoder().encode
_decode_waiting = msgspec.json.Decoder(tuple[CaseRow, Raw]).decode
_decode_case = msgspec.json.Decoder(ShownCase).decode


class HTMLView:
    def __init__(self, links: TraceLinks, media_folder: str | PathLike[str] | None) -> None:
        self._links, self._media_folder = links, media_folder
        self._tags, self._tools = ByName(Slice), ByName(ToolSummary)
        self._periods, self._latencies = Periods(), Latencies()

    def add(self, result: CaseResult) -> bytes:
        shown = sorted(map(self._add_execution, executions(result)), key=lambda each: each.standing == "passed")
        row = _row(result, shown)
        for tag in row.facets.get("tag", ()):
            self._tags[tag].add(row.tag_standings.get(tag, row.standing))
        case = ShownCase(shown[:_RUNS_OF_A_CASE], max(0, len(shown) - _RUNS_OF_A_CASE), result.evidence_error)
        return _encode((row, case))

    def _add_execution(self, graded: Trial | CaseResult) -> ShownRun:
        shown = ShownRun.of(graded)
        if graded.latency_ms:  # Other tools write 0 for a latency that they did not measure.
            self._latencies.add(graded.latency_ms)
        if run := shown.run:
            self._periods.add(run.started_at or "", shown.standing, known_cost(run))
            for call in run.tool_calls or ():
                self._tools[call.name].add(call)
        return shown

    def merge(self, other: "HTMLView") -> None:
        self._tags.merge(other._tags)
        self._tools.merge(other._tools)
        self._periods.merge(other._periods)
        self._latencies.merge(other._latencies)

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        with TemporaryFile("w+", encoding="utf-8", newline="\n") as listed:
            kept, left_out = _choose(rows, overview, listed)
            examples: defaultdict[str, list[CaseRow]] = defaultdict(list)
            for _, row, _ in kept:
                for problem in row.reasons:
                    examples[problem].append(row)
            listed.seek(0)
            write_page(
                file,
                "report.html",
                **overview._asdict(),
                **_charts(self._periods, self._latencies),
                tags=self._tags.kept(),
                tools=self._tools.kept(),
                latencies=self._latencies,
                ruling=ruling(overview.decision, overview.comparison),
                in_full=((position, row, _decode_case(case)) for position, row, case in kept),
                number_in_full=len(kept),
                blocks=map(Markup, listed),
                left_out=left_out,
                examples=examples,
                anchor=_anchor,
                trace_link=self._links.to,
                thumbnail=lru_cache(256)(partial(thumbnail, folder=self._media_folder)),
                MAX_NAMES=MAX_NAMES,
            )


def _anchor(case_id: str) -> str:
    return f"case={quote(case_id, safe=':')}"


def _row(result: CaseResult, shown: list[ShownRun]) -> CaseRow:
    of_case = standing(result)
    tags = standing_by_tag(result, of_case)
    runs = [each.run for each in shown if each.run]
    calls = [call for each in shown for call in each.tool_calls or ()]
    facets: dict[str, Iterable[str]] = {
        "state": [of_case, "flaky"] if result.is_flaky else [of_case],
        "tag": tags,
        "gap": [gap for run in runs for gap in run.gaps],
        "tool": [call.name for call in calls],
        "tool_error": [call.name for call in calls if has_failed(call)],
    }
    found = [*tags, *facets["tool"], *(call.error for call in calls if call.error)]
    rank, why, reasons = _PASSED, "", {}
    if of_case != "passed":
        reasons = {tables.problem(problem): clip(why, 300) for problem, (_, why) in failures_of(result).items()}
        outcomes = {entry.name: check_outcome(entry.name, executions(result)) for entry in result.results}
        for facet, outcome in (("check", "fail"), ("check_error", "error"), ("check_skipped", "skipped")):
            facets[facet] = [name for name in outcomes if outcomes[name] == outcome]
        facets["problem"] = reasons
        rank = _FAULTY if reasons or of_case != "partly_checked" else _PARTLY_CHECKED
        why = one_line(" · ".join(tables.reasons(result)), 600)
    costs = [known_cost(each.run) for each in shown]
    figures = (
        count(result.runs, "run") if result.runs > 1 else "",
        duration(result.latency_ms) if result.latency_ms else "",
        "" if None in costs else dollars(sum(filter(None, costs))),
    )
    limit = 2_000 if rank == _FAULTY else 300
    return CaseRow(
        _anchor(result.case_id or sha256(result.case_input.encode()).hexdigest()[:16]),
        readable(result.case_id or ""),
        of_case,
        readable(clip(result.case_input, limit)),
        readable(clip(shown[0].output or "", limit)),
        readable(why),
        " · ".join(filter(None, figures)),
        [run.trace_id for run in runs],
        reasons,
        " ".join(clip(text, 300) for text in dict.fromkeys(found)),
        {name: listed for name, values in facets.items() if (listed := list(dict.fromkeys(values)))},
        {tag: each for tag, each in tags.items() if each != of_case},
        rank,
    )


def _choose(rows: Iterator[bytes], overview: Overview, listed: IO[str]) -> tuple[list[tuple[int, CaseRow, Raw]], int]:
    """Write the rows as lines of JSON arrays. Gives the cases to show in full, and how many have not even a row."""
    flips: defaultdict[str, set[str]] = defaultdict(set)
    for flip in overview.comparison.flips if overview.comparison else ():
        flips[_anchor(flip.case_id)].add(flip.direction)
    named = {example.id for failure in overview.summary.failures[:10] for example in failure.examples}
    shortlist = Shortlist[tuple[int, CaseRow, Raw]]()
    block: list[CaseRow] = []
    position = faultless = 0
    for row, case in map(_decode_waiting, rows):
        if directions := flips.get(row.anchor):
            row.facets["state"] += sorted(directions)
            row.rank = min(row.rank, _REGRESSED if "regressed" in directions else _FIXED)
        faultless += row.rank > _FIXED
        if row.rank > _FIXED and faultless > MAX_FAULTLESS_ROWS:
            continue
        names = named.intersection([row.id, *row.traces]) if row.rank <= _FAULTY else ()
        named.difference_update(names)
        kind = tuple(row.reasons)
        shortlist.offer(_NAMED if names else row.rank, kind, len(case), (position, row, case))
        position += 1
        block.append(row)
        if len(block) == _ROWS_IN_A_BLOCK:
            _write_block(block, listed)
    _write_block(block, listed)
    return sorted(shortlist.kept(), key=lambda kept: kept[1].rank), max(0, faultless - MAX_FAULTLESS_ROWS)


def _write_block(block: list[CaseRow], listed: IO[str]) -> None:
    """Without a `<`, nothing in it can end the script element that holds it."""
    listed.write(_encode(block).replace(b"<", b"\\u003c").decode() + "\n")
    block.clear()


class Shortlist(Generic[T]):
    """Keeps the lowest ranks. Within a rank the kinds take turns, so that a common failure cannot hide a rare one."""

    def __init__(self) -> None:
        self._seen: Counter[Hashable] = Counter()
        self._offers = self._size = 0
        self._kept: list[tuple[tuple[int, int, int], int, T]] = []
        """A heap with the least wanted on top."""
        self._best_dropped: tuple[int, int, int] | None = None

    def offer(self, rank: int, kind: Hashable, size: int, item: T) -> None:
        if size > MAX_BYTES_IN_FULL // 2:  # It would push out everything else.
            return
        if (rank, kind) not in self._seen and len(self._seen) >= MAX_IN_FULL:
            kind = None
        self._seen[rank, kind] += 1
        self._offers += 1
        worth = (-rank, -self._seen[rank, kind], -self._offers)
        if self._best_dropped and worth < self._best_dropped:
            return
        heapq.heappush(self._kept, (worth, size, item))
        self._size += size
        while len(self._kept) > MAX_IN_FULL or self._size > MAX_BYTES_IN_FULL:
            self._best_dropped, dropped, _ = heapq.heappop(self._kept)
            self._size -= dropped

    def kept(self) -> list[T]:
        """The most wanted first."""
        return [item for _, _, item in sorted(self._kept, reverse=True)]


def _charts(starts: Periods, latencies: Latencies) -> dict[str, list[ChartColumn]]:
    periods = {period_name(start, starts.seconds): part for start, part in starts.series().items()}
    return {
        "runs_by_period": [standing_column(name, part.standings) for name, part in periods.items()],
        "cost_by_period": [
            ChartColumn(
                name, f"{dollars(part.mean_usd)} a run, over {part.priced:,} priced", [("", part.mean_usd or 0)]
            )
            for name, part in periods.items()
        ],
        "runs_by_latency": [
            ChartColumn(duration(start), count(runs, "run"), [("", runs)]) for start, runs in latencies.histogram()
        ],
    }
