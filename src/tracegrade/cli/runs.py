import sys
from pathlib import Path

import click

from tracegrade.cli.sources import Sources, source_options


@click.command("runs", short_help="Show what traces hold, what it cost and what is missing.")
@source_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON record per run, in place of the table.")
def command(sources: Sources, config: Path | None, as_json: bool) -> int:
    """Show the runs in traces: what happened, what it cost and what is missing.

    A SOURCE is a file, a folder, a pattern, - for standard input, a URL such as s3://bucket/traces,
    or a backend such as jaeger+http://localhost:16686.
    """
    from tracegrade.batch.buckets import RunHandler, RunRecords
    from tracegrade.cli.config import load_config

    settings = load_config(config)
    with sources.read(
        RunHandler(settings.selecting(sources.selection), settings.prices), [records := RunRecords()]
    ) as batch:
        if as_json:
            sys.stdout.buffer.writelines(row + b"\n" for row in batch.rows(records))
        else:
            from tracegrade.views.runs import print_runs

            print_runs(batch.runs())
        if ignored := batch.counts.ignored_traces:
            sys.stdout.flush()
            click.echo(f"Traces ignored, having no model, tool or agent call: {ignored:,}.", err=True)
    return 0
