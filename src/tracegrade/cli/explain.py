import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import click

from tracegrade.cli.options import html_option, markdown_option
from tracegrade.cli.outputs import summary_apart
from tracegrade.cli.sources import Sources, nanoseconds, source_options
from tracegrade.files.writing import STDOUT, atomic_write
from tracegrade.model.errors import InputError


@click.command("explain", short_help="Say what changed between two releases or two times.")
@source_options
@click.option("--baseline", metavar="SOURCE", multiple=True, help="Earlier traces, to compare the sources with.")
@click.option("--at", metavar="TIME", callback=nanoseconds, help="Compare the runs before this time with the rest.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line per change, in place of the list.")
@html_option
@markdown_option
def command(
    sources: Sources,
    config: Path | None,
    baseline: tuple[str, ...],
    at: int | None,
    as_json: bool,
    html: Path | None,
    markdown: Path | None,
) -> int:
    """List what changed beyond chance, causes first. Exits 0 whatever it finds.

    Without --baseline or --at it compares the two newest releases, or else the runs before and after the moment at
    which the traffic changed most. A SOURCE is as for `tracegrade runs`.
    """
    import msgspec

    from tracegrade.analysis.changes import FactRows, Traffic, explain_changes
    from tracegrade.batch.explaining import for_baseline
    from tracegrade.batch.grading import Grading
    from tracegrade.cli.checks import send_checks_by_value
    from tracegrade.cli.config import load_config
    from tracegrade.evaluators import with_detectors
    from tracegrade.grading import Grader
    from tracegrade.report import is_report
    from tracegrade.views import changes as views

    if baseline and at is not None:
        raise InputError("Give --baseline or --at, not both: each chooses the two sides.")
    if as_json and STDOUT in (html, markdown):
        raise InputError("--json prints to standard output, so give the other output a file.")
    if saved := next(filter(is_report, (*baseline, *sources.names)), None):
        raise InputError(f"{saved} is a report. Give explain the traces, or compare reports with tracegrade compare.")
    settings = load_config(config)
    grader = Grader(with_detectors(settings.named_evaluators), settings.time_limits)
    if sources.cluster:
        send_checks_by_value()
    traffic = Traffic()

    def read(side: Sources) -> int:
        importing, facts = settings.selecting(side.selection), FactRows()
        grading = Grading(importing, settings.prices, grader=grader, on_cluster=bool(side.cluster))
        with redirect_stdout(sys.stderr), side.read(grading, [facts]) as batch:  # A check's prints are not our output.
            traffic.extend(facts.finish(batch.rows(facts)))
        return len(traffic)

    earlier = read(replace(sources, names=baseline, selection=for_baseline(sources.selection))) if baseline else None
    read(sources)
    found = explain_changes(traffic, baseline_runs=earlier, at_ns=at, prices=settings.prices)
    for path, write in ((html, views.write_html), (markdown, views.write_markdown)):
        if path:
            with atomic_write(path) as file:
                write(file, found, settings.trace_url)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(change.to_dict() for change in found.changes))
    with redirect_stdout(sys.stderr) if as_json else summary_apart():
        views.print_changes(found, listed=not as_json)
    return 0
