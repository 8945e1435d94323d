"""The commands that work on saved reports: `gate`, `compare` and `view`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec import Raw

from tracegrade.acceptance import AcceptancePolicy, Gate, compare
from tracegrade.acceptance.comparison import ComparedCases, Graded
from tracegrade.batch.reports import filled_from
from tracegrade.cli.options import (
    FILE,
    MARGINS,
    baseline_options,
    check_companions,
    html_option,
    margin_options,
    markdown_option,
    output_option,
    view_options,
)
from tracegrade.cli.outputs import protect, summary_apart
from tracegrade.cli.progress import Counting
from tracegrade.files.writing import write_json
from tracegrade.model.errors import InputError
from tracegrade.report import ReportReader, Summary, is_report
from tracegrade.views.outputs import write_views
from tracegrade.views.terminal import print_comparison, print_decision, print_summary


class SavedReport(ReportReader):
    """Read with progress, and with a next step when the file is something else."""

    def stored_cases(self) -> Iterator[Raw]:
        try:
            yield from Counting("Cases read")(super().stored_cases())
        except InputError as error:
            if is_report(self.path):
                raise
            raise InputError(f"{error} To make a report, run tracegrade grade SOURCE --report FILE.") from None

    def policy(self) -> AcceptancePolicy | None:
        saved = self.header.tracegrade.get("policy")
        return None if saved is None else AcceptancePolicy.from_dict(saved, f"{self.path}: tracegrade.policy")

    def compared(self) -> Graded:
        """As one side of a comparison, which reads it."""
        summary, cases = Summary(), ComparedCases()

        def rows() -> Iterator[bytes]:
            with filled_from([summary, cases], self) as spool:
                yield from spool.rows(cases)

        return cases.finish(rows(), self, summary)


@click.command("gate", short_help="Apply a policy to a saved report.")
@click.argument("report", type=FILE)
@click.option("--policy", type=FILE, required=True, help="The policy, in JSON or YAML.")
@output_option("--output", "decision", "Write the decision as JSON.")
def gate_command(report: Path, policy: Path, output: Path | None) -> int:
    """Apply a policy to a saved report. Exits 0 to accept, 1 to reject and 2 when it cannot tell."""
    protect([report, policy])
    gate, saved = Gate(AcceptancePolicy.load(policy)), SavedReport(report)
    with filled_from([gate], saved):
        decision = gate.finish(saved.header.evidence_issues)
    if output:
        write_json(output, decision.to_dict())
    with summary_apart():
        print_decision(decision)
    return decision.exit_code


@click.command("compare", short_help="Look for a regression between two saved reports.")
@click.argument("baseline", type=FILE)
@click.argument("candidate", type=FILE)
@margin_options
@output_option("--output", "comparison", "Write the comparison as JSON.")
@html_option
@markdown_option
def compare_command(
    baseline: Path, candidate: Path, output: Path | None, html: Path | None, markdown: Path | None, **margins: Any
) -> int:
    """Look for a regression between two saved reports. Exits 0 to accept, 1 to reject and 2 when it cannot tell."""
    protect([baseline, candidate])
    saved = SavedReport(candidate)
    comparison = compare(SavedReport(baseline).compared(), saved.compared(), **margins)
    if html or markdown:  # A page is read as the verdict on a release, so it has its policy's decision too.
        write_views(saved, html=html, markdown=markdown, policy=saved.policy(), comparison=comparison, fill=filled_from)
    if output:
        write_json(output, comparison.to_dict())
    with summary_apart():
        print_comparison(comparison)
    return comparison.exit_code


@click.command("view", short_help="Show a saved report, or write it as HTML, JUnit, Markdown or CSV.")
@click.argument("report", type=FILE)
@view_options
@click.option("--policy", type=FILE, help="Show this policy's decision. Default: the policy saved in the report.")
@baseline_options
@click.option("--trace-url", metavar="URL", help="Link to your backend, as in https://jaeger.example/trace/{trace_id}.")
def view_command(report: Path, policy: Path | None, baseline: Path | None, trace_url: str | None, **views: Any) -> int:
    """Show a saved report, and write it in other forms. Exits 0 whatever the decision."""
    check_companions()
    protect([report, policy, baseline])
    saved = SavedReport(report)
    margins = {name: views.pop(name) for name in MARGINS}
    rules = AcceptancePolicy.load(policy) if policy else saved.policy()
    comparison = compare(SavedReport(baseline).compared(), saved.compared(), **margins) if baseline else None
    overview = write_views(saved, **views, policy=rules, comparison=comparison, trace_url=trace_url, fill=filled_from)
    with summary_apart():
        print_summary(*overview)
    return 0
