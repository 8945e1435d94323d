from pathlib import Path

import click

from tracegrade.cli.options import FILE, OUTPUT
from tracegrade.cli.outputs import check_outputs, summary_apart


@click.command("gate", short_help="Apply a policy to a saved report.")
@click.argument("report", type=FILE)
@click.option("--policy", type=FILE, required=True, help="The policy, in JSON or YAML.")
@click.option("--output", type=OUTPUT, help="Write the decision as JSON.")
def command(report: Path, policy: Path, output: Path | None) -> int:
    """Apply a policy to a saved report. Exits 0 to accept, 1 to reject and 2 when it cannot tell."""
    from tracegrade.acceptance import AcceptancePolicy
    from tracegrade.cli.reports import SavedReport
    from tracegrade.files.writing import write_json
    from tracegrade.views.terminal import print_decision

    check_outputs([report, policy], [output])
    decision = AcceptancePolicy.load(policy).evaluate(SavedReport(report))
    if output:
        write_json(output, decision.to_dict())
    with summary_apart([output]):
        print_decision(decision)
    return decision.exit_code
