from pathlib import Path

import click

from tracegrade.cli.options import FILE, OUTPUT, html_option, markdown_option, max_drop_option
from tracegrade.cli.outputs import check_outputs, summary_apart


@click.command("compare", short_help="Look for a regression between two saved reports.")
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE)
@max_drop_option
@click.option("--output", type=OUTPUT, help="Write the comparison as JSON.")
@html_option
@markdown_option
def command(
    baseline: Path, candidate: Path, max_drop: float, output: Path | None, html: Path | None, markdown: Path | None
) -> int:
    """Look for a regression between two saved reports. Exits 0 to accept, 1 to reject and 2 when it cannot tell."""
    from tracegrade.acceptance import compare
    from tracegrade.cli.reports import SavedReport
    from tracegrade.files.writing import write_json
    from tracegrade.views.terminal import print_comparison

    outputs = [output, html, markdown]
    check_outputs([baseline, candidate], outputs)
    comparison = compare(SavedReport(baseline), SavedReport(candidate), max_drop=max_drop)
    if output:
        write_json(output, comparison.to_dict())
    if html or markdown:
        from tracegrade.views.outputs import write_views

        write_views(SavedReport(candidate), html=html, markdown=markdown, comparison=comparison)
    with summary_apart(outputs):
        print_comparison(comparison)
    return comparison.exit_code
