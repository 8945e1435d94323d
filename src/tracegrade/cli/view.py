from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import FILE, baseline_options, check_companions, view_options
from tracegrade.cli.outputs import check_outputs, summary_apart

if TYPE_CHECKING:
    from tracegrade.acceptance import AcceptancePolicy
    from tracegrade.cli.reports import SavedReport


@click.command("view", short_help="Show a saved report, or write it as HTML, JUnit, Markdown or CSV.")
@click.argument("report", type=FILE)
@view_options
@click.option("--policy", type=FILE, help="Show this policy's decision. Default: the policy saved in the report.")
@baseline_options
@click.option("--trace-url", metavar="URL", help="Link to your backend, as in https://jaeger.example/trace/{trace_id}.")
def command(
    report: Path, policy: Path | None, baseline: Path | None, max_drop: float, trace_url: str | None, **views: Any
) -> int:
    """Show a saved report, and write it in other forms. Exits 0 whatever the decision."""
    from tracegrade.acceptance import AcceptancePolicy, compare
    from tracegrade.cli.reports import SavedReport
    from tracegrade.views.outputs import write_views
    from tracegrade.views.terminal import print_summary

    check_companions()
    check_outputs([report, policy, baseline], views.values())
    saved = SavedReport(report)
    rules = AcceptancePolicy.load(policy) if policy else _saved_policy(saved)
    comparison = compare(SavedReport(baseline), saved, max_drop=max_drop) if baseline else None
    overview = write_views(saved, **views, policy=rules, comparison=comparison, trace_url=trace_url)
    with summary_apart(views.values()):
        print_summary(*overview, comparison)
    return 0


def _saved_policy(report: "SavedReport") -> "AcceptancePolicy | None":
    from tracegrade.acceptance import AcceptancePolicy

    saved = report.open().tracegrade.get("policy")
    return None if saved is None else AcceptancePolicy.from_dict(saved, f"{report.path}: tracegrade.policy")
