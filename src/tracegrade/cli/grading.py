"""What `tracegrade grade` does between reading its arguments and writing its views."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import click

from tracegrade.batch.grading import Graded, Grading
from tracegrade.cli.checks import send_checks_by_value
from tracegrade.cli.config import Config
from tracegrade.cli.progress import counted
from tracegrade.cli.sources import Sources
from tracegrade.evaluators import ExactMatch, ToolCallAccuracy
from tracegrade.files.writing import atomic_write
from tracegrade.media import folder_beside, use_folder
from tracegrade.model.errors import InputError
from tracegrade.model.results import Trial
from tracegrade.model.selection import Selection
from tracegrade.report import is_report, open_report
from tracegrade.suite import Execution, Grader


class _WatchedGrader(Grader):
    """Shows progress where this process grades: with judges, golden cases or a saved report."""

    expected = 0

    def grade_all(self, executions: Iterable[Execution]) -> Iterator[Trial]:
        return counted(super().grade_all(executions), "Runs graded", self.expected)


def grade(sources: Sources, config: Config, saved: Path, outputs: list[Path | None], *, writes_report: bool) -> Graded:
    earlier = _report_among(sources)
    media_dir = folder_beside(saved)
    use_folder(config.evaluators, media_dir)
    grader = _WatchedGrader(config.evaluators)
    grading = Grading(
        replace(config.selecting(sources.selection), media_dir=None if sources.cluster else media_dir),
        config.prices,
        name=config.name,
        grader=grader,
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
        _warn_of_missing_references(config)
        with sources.read(grading.work, outputs) as batch:
            grader.expected = batch.totals.runs
            return grading.finish(batch, file)


def _report_among(sources: Sources) -> str | None:
    report = next(filter(is_report, sources.names), None)
    if report and (len(sources.names) > 1 or sources.selection != Selection(seed=sources.selection.seed)):
        raise InputError(f"{report} is a report, which is graded whole and alone. Leave out other sources and filters.")
    return report


def _warn_of_missing_references(config: Config) -> None:
    for evaluator in config.evaluators if config.golden_cases is None else ():
        if type(evaluator) in (ExactMatch, ToolCallAccuracy):
            click.echo(
                f"Warning: {evaluator.name} will skip every run, as traces do not say what was expected. "
                "Name a file of golden cases under cases: in the config.",
                err=True,
            )
