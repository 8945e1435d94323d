from pathlib import Path

import click

from tracegrade.cli.options import OUTPUT
from tracegrade.cli.outputs import check_outputs
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError

_NOT_JSON = (".csv", ".tsv", ".yaml", ".yml", ".xlsx", ".parquet")


@click.command("import", short_help="Turn traces into a dataset of cases.")
@source_options
@click.option("-o", "--output", type=OUTPUT, default="-", help="The file to write. Default: standard output.")
@click.option("--as-golden", is_flag=True, help="Write each run's answer and tools as what is expected.")
def command(sources: Sources, config: Path | None, output: Path, as_golden: bool) -> int:
    """Turn traces into a dataset of cases, as JSON Lines.

    A SOURCE is as for `tracegrade runs`. With --as-golden, the file may also be JSON, YAML or CSV, by its suffix.
    """
    import msgspec

    from tracegrade.batch.work import Work
    from tracegrade.cli.config import load_config
    from tracegrade.importing import to_case

    settings = load_config(config)
    check_outputs(settings.files, [output])
    if not as_golden and output.suffix.lower() in _NOT_JSON:
        raise InputError(f"{output}: cases are written as JSON Lines. End the name in .jsonl, or add --as-golden.")
    work = Work(settings.selecting(sources.selection), settings.prices)
    with sources.read(work, [output]) as batch, atomic_write(output) as file:
        if as_golden:
            from tracegrade.suite.golden import write_golden

            if left_out := write_golden(batch.runs(), file, output.suffix or ".jsonl"):
                click.echo(f"Runs left out, as they cannot serve as a reference: {left_out:,}.", err=True)
        else:
            issues = batch.losses.sentences()
            file.writelines(msgspec.json.encode(to_case(run, issues)) + b"\n" for run in batch.runs())
    click.echo(f"Runs imported: {batch.totals.runs:,}. Traces ignored: {batch.totals.ignored_traces:,}.", err=True)
    return 0
