import os
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import FILE, check_outputs, view_options
from tracegrade.cli.sources import Sources, source_options
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection

if TYPE_CHECKING:
    from tracegrade.acceptance import AcceptanceResult, Comparison
    from tracegrade.batch.grading import Graded
    from tracegrade.cli.config import Config


@click.command("grade")
@source_options
@click.option("--report", type=FILE, help="Write the report, with every case, as JSON.")
@click.option("--decision", "decision_path", type=FILE, help="Write the decision as JSON.")
@view_options
@click.option("--baseline", type=FILE, help="An earlier report. Pass rates must not have fallen from it.")
@click.option("--max-drop", type=click.FloatRange(0, 1, max_open=True), help="The fall allowed. Default: 0.02.")
@click.option("--emit-otlp", is_flag=True, help="Export the results as the OTEL_* variables say.")
@click.option("--emit-reasons", is_flag=True, help="Export evaluators' reasons too. They may quote content.")
def command(
    sources: Sources,
    config: Path | None,
    report: Path | None,
    decision_path: Path | None,
    baseline: Path | None,
    max_drop: float | None,
    emit_otlp: bool,
    emit_reasons: bool,
    **views: Any,
) -> int:
    """Grade traces, or a saved report again. Exits 0 to accept, 1 to reject and 2 when it cannot tell.

    A SOURCE is as for `tracegrade runs`. With no config file, the checks are not_empty, no_tool_errors
    and no_tool_loops, and every run must pass them.
    """
    from tracegrade.cli.config import load_config
    from tracegrade.model.files import atomic_write, write_json
    from tracegrade.report import is_report, open_report
    from tracegrade.views import terminal

    settings, outputs = load_config(config), [report, decision_path, *views.values()]
    check_outputs([*sources.names, *settings.files, baseline], outputs)
    if max_drop is not None and baseline is None:
        raise InputError("--max-drop needs --baseline.")
    if baseline and not is_report(baseline):
        raise InputError(f"{baseline} is not a saved report. Make one with tracegrade grade --report.")
    with TemporaryDirectory(prefix="tracegrade-") as scratch:
        is_file = report is not None and str(report) != "/dev/stdout" and (report.is_file() or not report.exists())
        saved = report if report and is_file else Path(scratch, "report.json")
        read_back = bool(baseline or emit_otlp or any(views.values()))
        graded = _grade(sources, settings, saved, outputs, writes_report=read_back or bool(report))
        if report and not is_file:
            with saved.open("rb") as source, atomic_write(report) as device:
                shutil.copyfileobj(source, device)
        comparison = _compare(baseline, saved, max_drop) if baseline else None
        decision = _with_comparison(graded.decision, comparison)
        if decision_path:
            write_json(decision_path, decision.to_dict())
        if any(views.values()):
            from tracegrade.views.outputs import write_views

            write_views(
                open_report(saved), **views, decision=decision, comparison=comparison, trace_url=settings.trace_url
            )
        with redirect_stdout(sys.stderr if Path("/dev/stdout") in outputs else sys.stdout):
            terminal.print_summary(graded.header, graded.summary, decision, comparison)
        if emit_otlp:
            from tracegrade.telemetry.evaluation import export_report

            if warning := export_report(open_report(saved), decision, include_reasons=emit_reasons).warning:
                click.echo(f"Warning: {warning}", err=True)
    return decision.exit_code


def _grade(
    sources: Sources, config: "Config", saved: Path, outputs: list[Path | None], writes_report: bool
) -> "Graded":
    from tracegrade.batch.grading import Grading
    from tracegrade.cli.checks import send_checks_by_value
    from tracegrade.media import folder_beside, use_folder
    from tracegrade.model.files import atomic_write
    from tracegrade.report import is_report, open_report
    from tracegrade.suite import Grader

    earlier = next((name for name in sources.names if is_report(name)), None)
    if earlier and (len(sources.names) > 1 or sources.selection != Selection(seed=sources.selection.seed)):
        raise InputError(
            f"{earlier} is a report, which is graded whole and alone. Leave out other sources and filters."
        )
    media_dir = folder_beside(saved)
    use_folder(config.evaluators, media_dir)
    grading = Grading(
        replace(config.selecting(sources.selection), media_dir=None if sources.cluster else media_dir),
        config.prices,
        name=config.name,
        grader=Grader(config.evaluators),
        policy=config.policy,
        golden_cases=None if earlier else config.golden_cases,
        keep_unmatched=config.keep_unmatched,
        writes_report=writes_report,
    )
    if sources.cluster:
        send_checks_by_value()
    # What a check prints is no part of our output.
    with redirect_stdout(sys.stderr), atomic_write(saved if writes_report else os.devnull) as file:
        if earlier:
            if folder_beside(earlier).is_dir():
                shutil.copytree(folder_beside(earlier), media_dir, dirs_exist_ok=True)
            return grading.regrade(open_report(earlier), file)
        with sources.read(grading.work, outputs) as batch:
            return grading.finish(batch, file)


def _compare(baseline: Path, candidate: Path, max_drop: float | None) -> "Comparison":
    from tracegrade.acceptance import compare
    from tracegrade.report import open_report

    margin = {} if max_drop is None else {"max_drop": max_drop}
    return compare(open_report(baseline), open_report(candidate), **margin)


def _with_comparison(decision: "AcceptanceResult", comparison: "Comparison | None") -> "AcceptanceResult":
    """One decision for the policy and the baseline together: the worse of the two."""
    from msgspec import structs

    return structs.replace(decision, findings=decision.findings + comparison.findings) if comparison else decision
