import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracegrade.cli.options import output_option
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from tracegrade.cli.config import Config

_NOT_JSON = (".csv", ".tsv", ".yaml", ".yml", ".xlsx", ".parquet")


@click.command("import", short_help="Turn traces into a dataset of cases.")
@source_options
@output_option("-o --output", "cases", "The file to write. Default: standard output.", default="-")
@click.option("--as-golden", is_flag=True, help="Write each run's answer and tools as what is expected.")
@click.option("--failed", is_flag=True, help="Write the runs that went wrong, as cases for `tracegrade run`.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="As --failed, for this check or feedback only.")
def command(
    sources: Sources, config: Path | None, output: Path, as_golden: bool, failed: bool, checks: tuple[str, ...]
) -> int:
    """Turn traces into a dataset of cases, as JSON Lines.

    A SOURCE is as for `tracegrade runs`. With --as-golden or --failed, the file may also be JSON, YAML or CSV, by
    its suffix. A run went wrong when it crashed, got bad feedback, or failed a detector or a check of the config.
    """
    import msgspec

    from tracegrade.batch.buckets import RunHandler, RunRecords
    from tracegrade.cli.config import load_config
    from tracegrade.importing import to_case

    settings = load_config(config)
    if failed or checks:
        return _import_failures(sources, settings, output, checks)
    if not as_golden and output.suffix.lower() in _NOT_JSON:
        raise InputError(f"{output}: cases are written as JSON Lines. End the name in .jsonl, or add --as-golden.")
    handler = RunHandler(settings.selecting(sources.selection), settings.prices)
    with sources.read(handler, [RunRecords()]) as batch, atomic_write(output) as file:
        if as_golden:
            from tracegrade.suite.golden import write_golden

            cases, left_out = write_golden(batch.runs(), file, output.suffix or ".jsonl")
        else:
            issues, cases, left_out = batch.losses.sentences(), batch.counts.runs, 0
            file.writelines(msgspec.json.encode(to_case(run, issues).stored_fields()) + b"\n" for run in batch.runs())
    if left_out:
        click.echo(f"Runs left out, as they cannot serve as a reference: {left_out:,}.", err=True)
    if repeats := batch.counts.runs - left_out - cases:
        click.echo(f"Runs left out, as they repeat a case: {repeats:,}.", err=True)
    written = "Cases written" if as_golden else "Runs imported"
    click.echo(f"{written}: {cases:,}. Traces ignored: {batch.counts.ignored_traces:,}.", err=True)
    return 0


def _import_failures(sources: Sources, config: "Config", output: Path, only: tuple[str, ...]) -> int:
    from tracegrade.batch.grading import Grading
    from tracegrade.evaluators import EVALUATOR_NAMES, build_evaluator, with_detectors
    from tracegrade.grading import Grader
    from tracegrade.suite.golden.failures import FailedRuns
    from tracegrade.suite.golden.reading import format_of
    from tracegrade.suite.golden.writing import add_cases

    format_of(output.suffix or ".jsonl")
    failures = FailedRuns([evaluator.name for evaluator in config.named_evaluators], only)
    evaluators = with_detectors(config.named_evaluators)
    unnamed = set(only).intersection(EVALUATOR_NAMES).difference(evaluator.name for evaluator in evaluators)
    grader = Grader([*evaluators, *map(build_evaluator, sorted(unnamed))], config.time_limits)
    grading = Grading(config.selecting(sources.selection), config.prices, grader=grader, golden=config.golden)
    with redirect_stdout(sys.stderr), sources.read(grading, [failures]) as batch:
        cases = failures.cases(batch.rows(failures))
    told = f"Runs that failed {' or '.join(only) or 'in any way'}: {failures.runs:,} of {batch.counts.runs:,}."
    if failures.without_input:
        told += f" Left out, as their input was not recorded: {failures.without_input:,}."
    if not cases:
        click.echo(f"{told} Nothing was written.", err=True)
        return 0
    added = add_cases(cases, output)
    repeats = failures.runs - failures.without_input - len(cases)
    known = f" Already in the file: {len(cases) - added:,}." if added < len(cases) else ""
    click.echo(f"{told} Near-duplicates: {repeats:,}.{known} Cases written: {added:,}.", err=True)
    checked = ("failed_checks", "crashed")
    if bare := sum("expected_output" not in case and not case["metadata"].keys() & checked for case in cases):
        click.echo(f"Cases that no check caught: {bare:,}. Give them an expected_output, or name a judge.", err=True)
    return 0
