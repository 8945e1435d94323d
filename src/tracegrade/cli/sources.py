"""The arguments of every command that reads traces, and the reading itself."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import Location, check_outputs, config_option, together
from tracegrade.cli.times import parse_moment
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection

if TYPE_CHECKING:
    from collections.abc import Callable

    from tracegrade.batch.pipeline import Batch
    from tracegrade.batch.work import Totals, Work
    from tracegrade.otlp import Part


def _nanoseconds(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else round(parse_moment(text, datetime.now(timezone.utc)).timestamp() * 1e6) * 1000
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("write it as KEY=VALUE, such as deployment.environment.name=production.")
    return tuple((key.strip(), value.strip()) for key, _, value in (text.partition("=") for text in texts))


_options = together(
    click.argument("names", metavar="SOURCE...", nargs=-1, required=True),
    config_option,
    click.option("--since", metavar="TIME", callback=_nanoseconds, help="From this time (UTC) or age, such as 12h."),
    click.option("--until", metavar="TIME", callback=_nanoseconds, help="Before this time (UTC) or age."),
    click.option("--service", metavar="NAME", help="Only runs with a span from this service."),
    click.option("--where", metavar="KEY=VALUE", multiple=True, callback=_pairs, help="Only runs with this attribute."),
    click.option(
        "--sample", type=click.FloatRange(0, 1, min_open=True), default=1.0, help="The share of traces to keep."
    ),
    click.option("--seed", default=0, help="Which sample to draw. Default: 0."),
    click.option("--workers", type=click.IntRange(1), help="Processes to use. Default: every core, for large inputs."),
    click.option("--cluster", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."),
)


@dataclass(frozen=True)
class Sources:
    names: tuple[str, ...]
    selection: Selection
    workers: int | None
    cluster: str | None

    @contextmanager
    def read(self, work: "Work", outputs: Sequence[Location]) -> Iterator["Batch"]:
        """Raises InputError when there is no run, and before any work when an output would replace traces."""
        from tracegrade.batch.pipeline import Machines, run_batch
        from tracegrade.cli.progress import progress_line
        from tracegrade.otlp import find_parts

        parts = find_parts(self.names, self.selection)
        check_outputs([*self.names, *_trace_files_among(outputs, parts)], outputs)
        with (
            progress_line(sys.stderr) as progress,
            run_batch(parts, work, Machines(self.workers, self.cluster, progress)) as batch,
        ):
            for sentence in batch.losses.sentences():
                click.echo(f"Warning: {sentence}", err=True)
            if not batch.totals.runs:
                raise InputError(self._why_no_runs(batch.totals))
            yield batch

    def _why_no_runs(self, totals: "Totals") -> str:
        source = self.names[0] if len(self.names) == 1 else "the sources"
        if totals.unselected_runs:
            return f"No agent run in {source} matches the filters; they left out {totals.unselected_runs:,}."
        if totals.ignored_traces:
            traces = "1 trace" if totals.ignored_traces == 1 else f"{totals.ignored_traces:,} traces"
            return f"No agent run in {source}: read {traces}, with no model, tool or agent call. Instrument the agent."
        return f"No agent run in {source}: no spans were found."


def _trace_files_among(outputs: Sequence[Location], parts: list["Part"]) -> Iterator[str]:
    """An earlier report may lie in a folder of traces. Only a file that holds spans is an input."""
    from tracegrade.otlp import Problem, read_part

    locations = {str(Path(output).resolve()) for output in outputs if output}
    for part in parts:
        problems: list[Problem] = []
        location = getattr(part, "location", "")
        if location in locations and (next(read_part(part, problems), None) or problems):
            yield location


def source_options(command: "Callable[..., int]") -> "Callable[..., int]":
    """Adds the options. The command gets them as `sources`, and the path of the config file as `config`."""

    @_options
    @wraps(command)
    def with_sources(**given: Any) -> int:
        selection = Selection(*(given.pop(name) for name in ("since", "until", "service", "where", "sample", "seed")))
        return command(
            sources=Sources(given.pop("names"), selection, given.pop("workers"), given.pop("cluster")), **given
        )

    return with_sources
