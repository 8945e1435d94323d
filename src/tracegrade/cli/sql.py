import sys
from contextlib import suppress
from pathlib import Path

import click

from tracegrade.cli.options import output_option
from tracegrade.cli.serve import duration
from tracegrade.cli.sources import Sources, source_options
from tracegrade.cli.store import as_store
from tracegrade.files.writing import atomic_write, is_stream
from tracegrade.model.errors import InputError, import_extra
from tracegrade.otlp.problems import EmptySource


@click.command("sql", short_help="Query runs, calls, results and feedback with SQL.")
@source_options
@click.option("--query", "-q", "text", metavar="SQL", help="One SELECT, in SQLite's dialect.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per row, in place of the table.")
@output_option("--output -o", "table", "Write the rows to a .csv or .parquet file. - is CSV on standard output.")
@click.option("--time-limit", "limit_s", type=duration, default="30s", show_default=True, help="For the query.")
def command(
    sources: Sources, config: Path | None, text: str | None, as_json: bool, output: Path | None, limit_s: float
) -> int:
    """Run a read-only query on a server's data folder, also while it runs, or on any other SOURCE.

    With no --query, list the views and their columns.
    """
    from tracegrade.cli.config import load_config
    from tracegrade.store import Store
    from tracegrade.store.sql import column_types, query
    from tracegrade.views import rows

    is_parquet = _is_parquet(output)
    if output and (as_json or text is None):
        raise InputError("--output needs --query, and cannot go with --json.")
    if text is None:
        _list_views(as_json)
        return 0
    if output and output.is_file():
        with suppress(EmptySource):
            sources.parts()
    with as_store(sources, load_config(config)) as folder:
        with query(folder, text, limit_s) as result:
            if output:
                with atomic_write(output) as file:
                    if is_parquet:
                        rows.write_parquet_rows(file, *result, column_types())
                    else:
                        rows.write_csv_rows(file, *result)
            elif as_json:
                rows.write_json_rows(sys.stdout.buffer, *result)
            else:
                rows.print_rows(*result)
        with Store(folder) as store:
            if waiting := store.ungraded():
                sys.stdout.flush()
                click.echo(
                    f"Traces that wait to be graded, whose newest spans are not in the views: {waiting:,}.", err=True
                )
    return 0


def _is_parquet(output: Path | None) -> bool:
    suffix = output.suffix.lower() if output and not is_stream(output) else ".csv"
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{output} must end in .csv or .parquet. For JSON, use --json.")
    return suffix == ".parquet" and bool(import_extra("pyarrow", "parquet"))


def _list_views(as_json: bool) -> None:
    from tracegrade.store.sql import describe_views
    from tracegrade.views.rows import write_json_rows
    from tracegrade.views.screen import Screen

    if as_json:
        write_json_rows(sys.stdout.buffer, ["view", "columns"], describe_views().items())
        return
    screen = Screen()
    for view, columns in describe_views().items():
        screen.wrap(", ".join(columns), screen.paint(f"{view:<13}", bold=True))
