import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import OUTPUT, baseline_options, check_companions, emit_options, view_options
from tracegrade.cli.outputs import check_outputs, summary_apart
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import atomic_write, is_stream, write_json

if TYPE_CHECKING:
    from tracegrade.acceptance import AcceptanceResult, Comparison


@click.command("grade", short_help="Grade traces, and accept or reject them.")
@source_options
@click.option("--report", type=OUTPUT, help="Write the report, with every case, as JSON.")
@click.option("--decision", "decision_path", type=OUTPUT, help="Write the decision as JSON.")
@view_options
@baseline_options
@emit_options
def command(
    sources: Sources,
    config: Path | None,
    report: Path | None,
    decision_path: Path | None,
    baseline: Path | None,
    max_drop: float,
    emit_otlp: bool,
    emit_reasons: bool,
    **views: Any,
) -> int:
    """Grade traces, or a saved report again. Exits 0 to accept, 1 to reject and 2 when it cannot tell.

    A SOURCE is as for `tracegrade runs`. The config file names the checks and the policy. With none, every run
    must pass not_empty, no_tool_errors and no_tool_loops.
    """
    from tracegrade import acceptance
    from tracegrade.cli.config import load_config
    from tracegrade.cli.grading import grade
    from tracegrade.cli.reports import SavedReport
    from tracegrade.report import is_report
    from tracegrade.views.terminal import print_summary

    check_companions()
    settings, outputs = load_config(config), [report, decision_path, *views.values()]
    check_outputs([*sources.names, *settings.files, baseline], outputs)
    if baseline and not is_report(baseline):
        SavedReport(baseline).open()  # says what is wrong with it, before the work
    with TemporaryDirectory(prefix="tracegrade-") as scratch:
        path = report if report and not is_stream(report) else Path(scratch, "report.json")
        needed = bool(report or baseline or emit_otlp or any(views.values()))
        graded = grade(sources, settings, path, outputs, writes_report=needed)
        saved = SavedReport(path, graded.header)
        if report and report != path:
            with path.open("rb") as source, atomic_write(report) as stream:
                shutil.copyfileobj(source, stream)
        comparison = acceptance.compare(SavedReport(baseline), saved, max_drop=max_drop) if baseline else None
        decision = _with_comparison(graded.decision, comparison)
        if decision_path:
            write_json(decision_path, decision.to_dict())
        if any(views.values()):
            from tracegrade.views.outputs import write_views

            write_views(saved, **views, decision=decision, comparison=comparison, trace_url=settings.trace_url)
        with summary_apart(outputs):
            print_summary(graded.header, graded.summary, decision, comparison)
        if emit_otlp:
            from tracegrade.telemetry.evaluation import export_report

            if warning := export_report(saved, decision, include_reasons=emit_reasons).warning:
                click.echo(f"Warning: {warning}", err=True)
    return decision.exit_code


def _with_comparison(decision: "AcceptanceResult", comparison: "Comparison | None") -> "AcceptanceResult":
    """One decision for the policy and the baseline together: the worse of the two."""
    from msgspec import structs

    return structs.replace(decision, findings=decision.findings + comparison.findings) if comparison else decision
