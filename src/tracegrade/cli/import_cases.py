from pathlib import Path

import click

from tracegrade.cli.options import output_option
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError

_NOT_JSON = (".csv", ".tsv", ".yaml", ".yml", ".xlsx", ".parquet")


@click.command("import", short_help="Turn traces into a dataset of cases.")
@source_options
@output_option("-o --output", "cases", "The file to write. Default: standard output.", default="-")
@click.option("--as-golden", is_flag=True, help="Write each run's answer and tools as what is expected.")
def command(sources: Sources, config: Path | None, output: Path, as_golden: bool) -> int:
    """Turn traces into a dataset of cases, as JSON Lines.

    A SOURCE is as for `tracegrade runs`. With --as-golden, the file may also be JSON, YAML or CSV, by its suffix.
    """
    import msgspec

    from tracegrade.batch.buckets import RunHandler, RunRecords
    from tracegrade.cli.config import load_config
    from tracegrade.importing import to_case

    settings = load_config(config)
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
