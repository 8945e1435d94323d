"""`tracegrade grade`, and the way from graded cases to outputs and an exit code."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from tracegrade.cli.options import (
    MARGINS,
    baseline_options,
    check_companions,
    emit_options,
    output_option,
    together,
    view_options,
)
from tracegrade.cli.outputs import protect, summary_apart
from tracegrade.cli.progress import Counting
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import is_stream, write_json
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection

if TYPE_CHECKING:
    from tracegrade.cli.config import Config
    from tracegrade.model.results import CaseResult
    from tracegrade.report import Header
    from tracegrade.sinks import Sink, Spool

Fill: TypeAlias = Callable[[Sequence["Sink[CaseResult]"], Path], AbstractContextManager[tuple["Header", "Spool"]]]
"""Grades into the sinks, keeping media in the folder."""

decision_options = together(
    output_option("--report", "report", "Write the report, with every case, as JSON."),
    output_option("--decision", "decision", "Write the decision as JSON."),
    view_options,
    baseline_options,
    emit_options,
)


@click.command("grade", short_help="Grade traces, and accept or reject them.")
@source_options
@decision_options
def command(sources: Sources, config: Path | None, **options: Any) -> int:
    """Grade traces, or a saved report again. Exits 0 to accept, 1 to reject and 2 when it cannot tell.

    A SOURCE is as for `tracegrade runs`. The config file names the checks and the policy. With none, every run
    must pass not_empty, no_tool_errors and no_tool_loops.
    """
    from tracegrade.cli.config import load_config
    from tracegrade.report import is_report

    settings = load_config(config)
    saved = next(filter(is_report, sources.names), None)
    if saved and (len(sources.names) > 1 or sources.selection != Selection(seed=sources.selection.seed)):
        raise InputError(f"{saved} is a report, which is graded whole and alone. Leave out other sources and filters.")
    protect(sources.names)
    return decide(
        partial(_regrade, saved, settings) if saved else partial(_grade, sources, settings), settings, **options
    )


def decide(
    fill: Fill,
    config: "Config",
    *,
    report: Path | None,
    decision: Path | None,
    baseline: Path | None,
    emit_otlp: bool,
    emit_reasons: bool,
    **files: Any,
) -> int:
    """Takes the `decision_options`."""
    from msgspec import structs

    from tracegrade.acceptance import Gate, compare
    from tracegrade.acceptance.comparison import ComparedCases
    from tracegrade.cli.reports import SavedReport
    from tracegrade.media import folder_beside, use_folder
    from tracegrade.report import Summary, is_report
    from tracegrade.views.outputs import finish_views, views_for
    from tracegrade.views.overview import Overview
    from tracegrade.views.terminal import print_summary

    check_companions()
    margins = {name: files.pop(name) for name in MARGINS}
    protect([baseline])
    if baseline and not is_report(baseline):
        _ = SavedReport(baseline).header  # says what is wrong with it, before the work
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="tracegrade-")), "report.json")
        media = folder_beside(report if report and not is_stream(report) else scratch)
        use_folder(config.evaluators, media)
        views = views_for(report=report, **files, trace_url=config.trace_url, media_folder=media)
        summary, gate = Summary(), Gate(config.policy)
        compared = [ComparedCases()] if baseline else []
        telemetry = []
        if emit_otlp:
            from tracegrade.telemetry.evaluation import TelemetrySink

            telemetry.append(TelemetrySink(config.name, tags=config.importing.tags, include_reasons=emit_reasons))
        with redirect_stdout(sys.stderr):  # What a check prints is no part of our output.
            header, spool = stack.enter_context(fill([summary, gate, *views, *compared, *telemetry], media))
        header.tracegrade["policy"] = config.policy.to_dict()
        decided = gate.finish(header.evidence_issues)
        comparison = None
        if baseline:  # one decision for the policy and the baseline together: the worse of the two
            candidate = ComparedCases.finish(spool.rows(*compared), header, summary)
            comparison = compare(SavedReport(baseline).compared(), candidate, **margins)
            decided = structs.replace(decided, findings=decided.findings + comparison.findings)
        overview = Overview(header, summary, decided, comparison)
        finish_views(views, spool, overview)
        with summary_apart():
            print_summary(*overview)
        if decision:
            write_json(decision, decided.to_dict())
        for export in telemetry:
            if warning := export.finish(spool.rows(export), decided.decision).warning:
                click.echo(f"Warning: {warning}", err=True)
    return decided.exit_code


@contextmanager
def _grade(
    sources: Sources, config: "Config", sinks: Sequence["Sink[CaseResult]"], media: Path
) -> Iterator[tuple["Header", "Spool"]]:
    from tracegrade.batch.grading import Grading
    from tracegrade.cli.checks import send_checks_by_value
    from tracegrade.evaluators import ExactMatch, ToolCallAccuracy

    for evaluator in config.evaluators if config.golden is None else ():
        if type(evaluator) in (ExactMatch, ToolCallAccuracy):
            click.echo(
                f"Warning: {evaluator.name} will skip every run, as traces do not say what was expected. "
                "Name a file of golden cases under cases: in the config.",
                err=True,
            )
    if sources.cluster:
        send_checks_by_value()
    grading = Grading(
        replace(config.selecting(sources.selection), media_dir=None if sources.cluster else media),
        config.prices,
        grader=config.grader,
        golden=config.golden,
        watch=Counting("Cases graded"),
        on_cluster=bool(sources.cluster),
    )
    with sources.read(grading, sinks) as batch:
        yield grading.header(config.name, batch), batch


@contextmanager
def _regrade(
    path: str, config: "Config", sinks: Sequence["Sink[CaseResult]"], media: Path
) -> Iterator[tuple["Header", "Spool"]]:
    from tracegrade.media import folder_beside
    from tracegrade.report import open_report
    from tracegrade.sinks import filled

    if folder_beside(path).is_dir():
        shutil.copytree(folder_beside(path), media, dirs_exist_ok=True)
    saved = open_report(path)
    with filled(sinks, Counting("Cases graded")(config.grader.regrade(saved))) as spool:
        yield saved.header.regraded(config.name, config.grader.fingerprints), spool
