from pathlib import Path

import click

from tracegrade.cli.options import FILE, check_outputs
from tracegrade.cli.sources import Sources, source_options


@click.command("import")
@source_options
@click.option("-o", "--output", type=FILE, default="/dev/stdout", help="The file to write. Default: standard output.")
@click.option("--as-golden", is_flag=True, help="Write each run's answer and tools as what is expected.")
def command(sources: Sources, config: Path | None, output: Path, as_golden: bool) -> int:
    """Turn traces into a dataset of cases, as JSON Lines."""
    import msgspec

    from tracegrade.batch.work import Work
    from tracegrade.cli.config import load_config
    from tracegrade.importing import to_case
    from tracegrade.model.files import atomic_write

    settings = load_config(config)
    check_outputs(settings.files, [output])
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
