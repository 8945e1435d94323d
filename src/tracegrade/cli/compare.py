from pathlib import Path

import click

from tracegrade.cli.options import FILE, check_outputs


@click.command("compare")
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE)
@click.option("--max-drop", type=float, default=0.02, show_default=True, help="The fall in pass rate to tolerate.")
@click.option("--output", type=FILE, help="Write the comparison as JSON.")
@click.option("--html", type=FILE, help="Write the candidate's HTML report, with the comparison.")
@click.option("--markdown", type=FILE, help="Write a Markdown summary for a pull request.")
def command(
    baseline: Path, candidate: Path, max_drop: float, output: Path | None, html: Path | None, markdown: Path | None
) -> int:
    """Look for a regression between two saved reports. Exits 0 to accept, 1 to reject and 2 when it cannot tell."""
    from tracegrade.acceptance import compare
    from tracegrade.model.files import write_json
    from tracegrade.report import open_report
    from tracegrade.views.terminal import print_comparison

    check_outputs([baseline, candidate], [output, html, markdown])
    comparison = compare(open_report(baseline), open_report(candidate), max_drop=max_drop)
    if output:
        write_json(output, comparison.to_dict())
    if html or markdown:
        from tracegrade.views.outputs import write_views

        write_views(open_report(candidate), html=html, markdown=markdown, comparison=comparison)
    print_comparison(comparison)
    return comparison.exit_code
