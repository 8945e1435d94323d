"""The commands that write to a data folder, and the reading of any sources as one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import config_option, share
from tracegrade.cli.outputs import protect
from tracegrade.cli.progress import status_line
from tracegrade.cli.sources import Sources, nanoseconds, source_options
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from tracegrade.batch.claims import Rules
    from tracegrade.batch.pipeline import Progress
    from tracegrade.cli.config import Config

FOLDER = click.Path(file_okay=False, path_type=Path)
judge_sample_option: "Callable[[Any], Any]" = click.option(
    "--judge-sample", type=share, default="1", show_default=True, help="The share of traces that judges see."
)


def rules_of(config: "Config") -> "Rules":
    from tracegrade.batch.claims import Rules

    return Rules(config.name, config.evaluators, config.prices, config.importing, config.golden, config.time_limits)


@contextmanager
def as_store(sources: Sources, config: "Config") -> Iterator[Path]:
    """The sources as a data folder, with progress and warnings on standard error."""
    from tracegrade.batch.storing import data_folder

    _refuse_cluster(sources)
    protect(sources.names)
    warnings: list[str] = []
    with ExitStack() as stack:
        with _progress() as progress:
            reading = data_folder(
                sources.names, sources.selection, rules_of(config), sources.workers, warnings.append, progress
            )
            folder = stack.enter_context(reading)
        _warn(warnings)
        yield folder


@click.command("store", short_help="Add traces from any source to a server's data folder.")
@source_options
@click.option("--data", required=True, type=FOLDER, help="The store's folder. It is made if there is none.")
@judge_sample_option
def store_command(sources: Sources, config: Path | None, data: Path, judge_sample: float) -> int:
    """Store and grade traces as `serve` would have, so that history shows beside live traffic.

    Stop the folder's server first. Spans that the store has already change nothing.
    """
    from tracegrade.batch.storing import Storing
    from tracegrade.cli.config import load_config
    from tracegrade.sources import find_parts

    _refuse_cluster(sources)
    rules, parts = rules_of(load_config(config)), find_parts(sources.names, sources.selection)
    with _progress() as progress:
        storing = Storing(rules, sources.workers, judge_sample, progress)
        storing.fill(data.expanduser(), parts, sources.selection)
    _warn(storing.losses.sentences())
    click.echo(f"Runs added to {data}: {storing.runs:,}.")
    return 0


@click.command("regrade", short_help="Import and grade what a data folder holds again.")
@click.argument("data", type=FOLDER)
@config_option
@click.option("--since", metavar="TIME", callback=nanoseconds, help="From a UTC time or an age: 2027-01-02, 12h.")
@click.option("--workers", metavar="N", type=click.IntRange(1), help="Processes. Default: one for each core.")
@judge_sample_option
def regrade_command(
    data: Path, config: Path | None, since: int | None, workers: int | None, judge_sample: float
) -> int:
    """Replace the stored runs and results in DATA, after a change of config or an upgrade.

    Stop the folder's server first. Runs keep their ids and annotations.
    """
    from tracegrade.batch.storing import Storing, as_data_folder
    from tracegrade.cli.config import load_config

    if not (folder := as_data_folder(str(data))):
        raise InputError(f"{data} is not a data folder. Name the one that tracegrade serve has as --data.")
    rules = rules_of(load_config(config))
    with _progress() as progress:
        storing = Storing(rules, workers, judge_sample, progress)
        storing.regrade(folder, since or 0)
    _warn(storing.losses.sentences())
    click.echo(f"Traces graded again: {storing.traces:,}.")
    return 0


@contextmanager
def _progress() -> Iterator["Progress"]:
    with status_line() as show:
        yield lambda stage, done, total: show(f"{stage}: {done / (total or 1):.0%}")


def _warn(sentences: list[str]) -> None:
    for sentence in sentences:
        click.echo(f"Warning: {sentence}", err=True)


def _refuse_cluster(sources: Sources) -> None:
    if sources.cluster:
        raise InputError("A store is filled on this machine. Leave out --cluster.")
