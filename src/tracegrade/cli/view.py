import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracegrade.cli.options import FILE, check_outputs, view_options

if TYPE_CHECKING:
    from tracegrade.acceptance import AcceptancePolicy
    from tracegrade.report import ReportReader


@click.command("view")
@click.argument("report", type=FILE)
@view_options
@click.option("--policy", type=FILE, help="Show this policy's decision. Default: the policy saved in the report.")
@click.option("--baseline", type=FILE, help="Compare with this earlier report.")
@click.option(
    "--max-drop", type=float, default=0.02, show_default=True, help="The fall in a pass rate that is allowed."
)
@click.option("--trace-url", metavar="URL", help="Link to your backend, as in https://jaeger.example/trace/{trace_id}.")
def command(
    report: Path,
    policy: Path | None,
    baseline: Path | None,
    max_drop: float,
    trace_url: str | None,
    **outputs: Path | None,
) -> int:
    """Show a saved report, and write it in other forms. Exits 0 whatever the decision."""
    from tracegrade.acceptance import AcceptancePolicy, compare
    from tracegrade.report import open_report
    from tracegrade.views.outputs import write_views
    from tracegrade.views.terminal import print_summary

    check_outputs([report, policy, baseline], outputs.values())
    reader = open_report(report)
    comparison = compare(open_report(baseline), reader, max_drop=max_drop) if baseline else None
    overview = write_views(
        reader,
        html=outputs["html"],
        junit=outputs["junit"],
        markdown=outputs["markdown"],
        csv=outputs["csv"],
        policy=AcceptancePolicy.load(policy) if policy else _saved_policy(reader),
        comparison=comparison,
        trace_url=trace_url,
    )
    with redirect_stdout(sys.stderr if Path("/dev/stdout") in outputs.values() else sys.stdout):
        print_summary(*overview, comparison)
    return 0


def _saved_policy(reader: "ReportReader") -> "AcceptancePolicy | None":
    from tracegrade.acceptance import AcceptancePolicy

    saved = reader.header.tracegrade.get("policy")
    return None if saved is None else AcceptancePolicy.from_dict(saved, f"{reader.path}: tracegrade.policy")
