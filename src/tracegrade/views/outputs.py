"""Writing every file view in one pass over a report."""

import os
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import TypeAlias

from tracegrade.acceptance import AcceptancePolicy, AcceptanceResult, Comparison, Gate
from tracegrade.files.writing import atomic_write
from tracegrade.media import folder_beside
from tracegrade.report import EvalReport, ReportReader, Summary
from tracegrade.views.junit import JUnitView
from tracegrade.views.links import TraceLinks
from tracegrade.views.markdown import MarkdownView
from tracegrade.views.overview import Overview, View
from tracegrade.views.spreadsheet import CSVView

Path: TypeAlias = str | os.PathLike[str] | None


def write_views(
    report: EvalReport | ReportReader,
    *,
    html: Path = None,
    junit: Path = None,
    markdown: Path = None,
    csv: Path = None,
    decision: AcceptanceResult | None = None,
    policy: AcceptancePolicy | None = None,
    comparison: Comparison | None = None,
    trace_url: str | None = None,
    media_folder: Path = None,
) -> Overview:
    """Write the files that are named. If reading or rendering fails, none of them is replaced.

    Give the `decision`, or a `policy` to reach it in the same pass. Thumbnails come from `media_folder`,
    by default the folder beside a saved report.
    """
    links = TraceLinks(trace_url)
    if media_folder is None and isinstance(report, ReportReader):
        media_folder = folder_beside(report.path)
    summary, gate = Summary(), Gate(policy) if policy else None
    with ExitStack() as files:
        views: list[View] = []
        if html:
            from tracegrade.views.html import HTMLView

            views.append(HTMLView(files.enter_context(atomic_write(html)), links, comparison, media_folder))
        if junit:
            views.append(
                JUnitView(files.enter_context(atomic_write(junit)), files.enter_context(TemporaryFile()), links)
            )
        if markdown:
            views.append(MarkdownView(files.enter_context(atomic_write(markdown)), links, comparison))
        if csv:
            views.append(CSVView(files.enter_context(atomic_write(csv)), files.enter_context(TemporaryFile())))
        for result in report:
            summary.add(result)
            if gate:
                gate.add(result)
            for view in views:
                view.add(result)
        overview = Overview(report.header, summary, gate.finish(report.header.evidence_issues) if gate else decision)
        for view in views:
            view.finish(overview)
    return overview
