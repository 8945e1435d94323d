"""The arguments of every command that reads traces, and the reading itself."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.options import config_option, share, together
from tracegrade.cli.outputs import is_output, protect
from tracegrade.cli.progress import status_line
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.times import typed_ns

if TYPE_CHECKING:
    from collections.abc import Callable

    from tracegrade.batch.assembling import ImportCounts
    from tracegrade.batch.buckets import RunHandler
    from tracegrade.batch.pipeline import Batch
    from tracegrade.sinks import Sink
    from tracegrade.sources import Part


def nanoseconds(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else typed_ns(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("write it as KEY=VALUE, such as deployment.environment.name=production.")
    return tuple((key.strip(), value.strip()) for key, _, value in (text.partition("=") for text in texts))


_options = together(
    click.argument("names", metavar="SOURCE...", nargs=-1, required=True),
    config_option,
    click.option("--since", metavar="TIME", callback=nanoseconds, help="From a UTC time or an age: 2027-01-02, 12h."),
    click.option("--until", metavar="TIME", callback=nanoseconds, help="Before a UTC time or an age."),
    click.option("--service", metavar="NAME", help="Only runs with a span from this service."),
    click.option("--where", metavar="KEY=VALUE", multiple=True, callback=_pairs, help="Only runs with this attribute."),
    click.option("--sample", type=share, default="1", help="The share of traces to keep, such as 0.1 or 10%."),
    click.option("--seed", metavar="N", default=0, help="Which sample to draw. Default: 0."),
    click.option("--workers", metavar="N", type=click.IntRange(1), help="Processes. Default: one for each core."),
    click.option("--cluster", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."),
)


@dataclass(frozen=True)
class Sources:
    names: tuple[str, ...]
    selection: Selection
    workers: int | None
    cluster: str | None

    def parts(self) -> list["Part"]:
        """Raises InputError when an output would replace one of them."""
        from tracegrade.sources import find_parts

        parts = find_parts(self.names, self.selection)
        protect([*self.names, *_files_read(parts)], private=False)
        return parts

    @contextmanager
    def read(self, handler: "RunHandler", sinks: Sequence["Sink[Any]"]) -> Iterator["Batch"]:
        """Raises InputError when there is no run."""
        from tracegrade.batch.pipeline import Machines, run_batch

        parts = self.parts()
        with ExitStack() as stack:
            with status_line() as show:
                machines = Machines(
                    self.workers, self.cluster, lambda stage, done, total: show(f"{stage}: {done / (total or 1):.0%}")
                )
                batch = stack.enter_context(run_batch(parts, handler, sinks, machines))
            for sentence in (*batch.losses.sentences(), *_surprises(handler, batch.counts)):
                click.echo(f"Warning: {sentence}", err=True)
            if not batch.counts.runs:
                raise InputError(self._why_no_runs(batch.counts))
            yield batch

    def _why_no_runs(self, counts: "ImportCounts") -> str:
        source = self.names[0] if len(self.names) == 1 else "the sources"
        if trace := self.selection.trace:
            return f"No run of the trace {trace} is in {source}. Check the id and the filters, or add --spans."
        if counts.unselected_runs:
            return f"No agent run in {source} matches the filters; they left out {counts.unselected_runs:,}."
        if counts.ignored_traces:
            traces = "1 trace" if counts.ignored_traces == 1 else f"{counts.ignored_traces:,} traces"
            if counts.unread_names:
                names = ", ".join(map(repr, sorted(counts.unread_names)))
                return (
                    f"No agent run in {source}: read {traces}, whose spans look like an agent's but are not understood "
                    f"({names}). See them with `tracegrade runs SOURCE --trace ID --spans`, and map them under "
                    "dialects: in the config file."
                )
            return f"No agent run in {source}: read {traces}, with no model, tool or agent call. Instrument the agent."
        return f"No agent run in {source}: no spans were found."


def _surprises(handler: "RunHandler", counts: "ImportCounts") -> Iterator[str]:
    """Settings that did not do what their author will expect."""
    if counts.untimed_runs:
        yield f"--since left out {counts.untimed_runs:,} of the runs because their start time was not recorded."
    if (run_span := handler.settings.run_span) and not counts.saw_run_span:
        yield f"no span is named {run_span!r}, so run_span has no effect."
    for key in (key for key in handler.settings.tags if counts.runs and key not in counts.tag_keys):
        yield f"no run has the attribute {key!r} that tags: names, so there are no slices by it."
    for name in handler.prices.unused_names(counts.rates) if counts.runs else ():
        yield f"no call is to the model {name!r} that prices: names, so its rates were not used."


def _files_read(parts: list["Part"]) -> Iterator[str]:
    """An earlier output may lie in a folder of traces. It is an input only if it holds spans."""
    from tracegrade.otlp import ReadProblem
    from tracegrade.sources import read_part

    for part in {getattr(part, "location", ""): part for part in reversed(parts)}.values():
        problems: list[ReadProblem] = []
        location = getattr(part, "location", "").removeprefix("file://")
        if location and (not is_output(location) or next(read_part(part, problems), None) or problems):
            yield location


def source_options(command: "Callable[..., int]") -> "Callable[..., int]":
    """Adds the options. The command gets them as `sources`, and the path of the config file as `config`."""

    @_options
    @wraps(command)
    def with_sources(**given: Any) -> int:
        selection = Selection(*(given.pop(name) for name in ("since", "until", "service", "where", "sample", "seed")))
        if selection.since_ns and selection.until_ns and selection.since_ns >= selection.until_ns:
            raise InputError("--since must be earlier than --until, as in --since 2d --until 1d.")
        return command(
            sources=Sources(given.pop("names"), selection, given.pop("workers"), given.pop("cluster")), **given
        )

    return with_sources
