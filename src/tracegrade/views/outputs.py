"""The files that a grading can write, each from its own sink."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import IO, Any, TypeAlias

from tracegrade.acceptance import AcceptancePolicy, AcceptanceResult, Comparison, Gate
from tracegrade.files.writing import atomic_write
from tracegrade.media import folder_beside
from tracegrade.report import EvalReport, ReportReader, Summary, encode_case, write_report
from tracegrade.sinks import Sink, Spool, filled
from tracegrade.views.overview import Overview, TraceLinks, View

Path: TypeAlias = str | os.PathLike[str]


class ReportView:
    add = staticmethod(encode_case)

    def merge(self, other: "ReportView") -> None:
        """All that it has is in its rows."""

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        write_report(file, rows, overview.header, overview.summary.to_dict())


def views_for(
    *,
    report: Path | None = None,
    html: Path | None = None,
    junit: Path | None = None,
    markdown: Path | None = None,
    csv: Path | None = None,
    trace_url: str | None = None,
    media_folder: Path | None = None,
) -> dict[View, Path]:
    links = TraceLinks(trace_url)
    views: dict[View, Path] = {ReportView(): report} if report else {}
    if html:
        from tracegrade.views.html import HTMLView

        views[HTMLView(links, media_folder)] = html
    if junit:
        from tracegrade.views.junit import JUnitView

        views[JUnitView(links)] = junit
    if markdown:
        from tracegrade.views.markdown import MarkdownView

        views[MarkdownView(links)] = markdown
    if csv:
        from tracegrade.views.spreadsheet import CSVView

        views[CSVView()] = csv
    return views


def finish_views(views: dict[View, Path], spool: Spool, overview: Overview) -> None:
    """If one cannot be written, none of the files is replaced."""
    with ExitStack() as files:
        for view, path in views.items():
            view.finish(files.enter_context(atomic_write(path)), spool.rows(view), overview)


def write_views(
    report: EvalReport | ReportReader,
    *,
    html: Path | None = None,
    junit: Path | None = None,
    markdown: Path | None = None,
    csv: Path | None = None,
    decision: AcceptanceResult | None = None,
    policy: AcceptancePolicy | None = None,
    comparison: Comparison | None = None,
    trace_url: str | None = None,
    media_folder: Path | None = None,
    fill: Callable[[list[Sink[Any]], Any], AbstractContextManager[Spool]] = filled,
) -> Overview:
    """Write the files that are named, in one pass over the report.

    Give the `decision`, or a `policy` to reach it in the same pass. Thumbnails come from `media_folder`,
    by default the folder beside a saved report.
    """
    if media_folder is None and isinstance(report, ReportReader):
        media_folder = folder_beside(report.path)
    views = views_for(
        html=html, junit=junit, markdown=markdown, csv=csv, trace_url=trace_url, media_folder=media_folder
    )
    summary, gate = Summary(), Gate(policy) if policy else None
    sinks: list[Sink[Any]] = [summary, *views, *([gate] if gate else [])]
    with fill(sinks, report) as spool:
        decision = gate.finish(report.header.evidence_issues) if gate else decision
        overview = Overview(report.header, summary, decision, comparison)
        finish_views(views, spool, overview)
    return overview
