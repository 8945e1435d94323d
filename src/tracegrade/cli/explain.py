import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import click

from tracegrade.cli.diagnose import detecting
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

    from tracegrade.batch.explaining import explanation_of, for_baseline
    from tracegrade.cli.config import load_config
    from tracegrade.report import is_report
    from tracegrade.views import changes as views

    if baseline and at is not None:
        raise InputError("Give --baseline or --at, not both: each chooses the two sides.")
    if as_json and STDOUT in (html, markdown):
        raise InputError("--json prints to standard output, so give the other output a file.")
    if saved := next(filter(is_report, (*baseline, *sources.names)), None):
        raise InputError(f"{saved} is a report. Give explain the traces, or compare reports with tracegrade compare.")
    settings = load_config(config)
    earlier = replace(sources, names=baseline, selection=for_baseline(sources.selection)) if baseline else None
    grading = detecting(settings, sources)
    with redirect_stdout(sys.stderr):  # What a check prints is no part of our output.
        found = explanation_of(sources, earlier, at, grading)
    for path, write in ((html, views.write_html), (markdown, views.write_markdown)):
        if path:
            with atomic_write(path) as file:
                write(file, found, settings.trace_url)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(change.to_dict() for change in found.changes))
    with redirect_stdout(sys.stderr) if as_json else summary_apart():
        views.print_changes(found, listed=not as_json)
    return 0
