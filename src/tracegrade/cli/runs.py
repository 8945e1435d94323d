import re
import sys
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from tracegrade.cli.sources import Sources, source_options
from tracegrade.model.errors import InputError, suggest

if TYPE_CHECKING:
    from tracegrade.batch.pipeline import Batch
    from tracegrade.cli.config import Config

_SORT = re.compile(r"(?P<sign>[-+]?)(?P<field>.+?)(?:[: ](?P<direction>asc|desc)(?:ending)?)?", re.IGNORECASE)
_ROWS_IN_A_WRITE = 32
_SHORT_NAMES = {
    "cost": ("cost_usd",),
    "cost_per_run": ("cost_per_run_usd",),
    "latency": ("latency_ms", "latency_p50_ms"),
    "duration": ("latency_ms", "latency_p50_ms"),
    **{name: (f"latency_{name}_ms",) for name in ("p50", "p95", "p99")},
    **dict.fromkeys(("start", "started"), ("started_at",)),
    **dict.fromkeys(("error", "errors", "failures"), ("failed",)),
    "tools": ("tool_calls",),
    "unpriced": ("unpriced_runs",),
}


def _limit(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if text.strip().lower() == "all":
        return sys.maxsize
    if not (text.strip().isdecimal() and len(text) < 16):
        raise click.BadParameter(f"{text!r} is neither a number of lines nor all.")
    return int(text)


def _keys(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    keys = [key.strip() for text in texts for key in text.split(",") if key.strip()]
    if texts and not keys:
        raise click.BadParameter("name a key, such as model, day or tenant.id.")
    return keys


def _trace_id(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    typed = text and text.strip().strip("[]").lower().removeprefix("0x").replace("-", "")
    if text is not None and not re.fullmatch("[0-9a-f]{4,32}", typed or ""):
        raise click.BadParameter(f"{text!r} is not a trace id. Give its 32 hexadecimal digits, or the first 4 or more.")
    return typed


def _sorting(text: str, figures: Collection[str], keys: Collection[str]) -> tuple[str, bool]:
    """The field, and whether it descends. Figures do, and times and keys do not, unless the text says otherwise."""
    if not (typed := _SORT.fullmatch(text.strip())):
        raise InputError(f"--sort needs a field. {suggest('', [*figures, *keys])}")
    name = typed["field"] if typed["field"] in keys else typed["field"].lower()
    field = next((each for each in (name, *_SHORT_NAMES.get(name, ())) if each in figures or each in keys), None)
    if field is None:
        raise InputError(f"Cannot sort by {name!r}. {suggest(name, {*figures, *keys})}")
    direction = (typed["direction"] or "").lower() or {"-": "desc", "+": "asc"}.get(typed["sign"])
    return field, direction == "desc" if direction else field not in keys


@click.command("runs", short_help="Show what traces hold, what it cost and what is missing.")
@source_options
@click.option(
    "--by",
    metavar="KEY,...",
    multiple=True,
    callback=_keys,
    help="Totals by service, agent, model, release, user, conversation, hour, day or any attribute.",
)
@click.option(
    "--sort", metavar="FIELD", help="Largest first by cost, latency, tokens or the like. Add :asc to reverse."
)
@click.option(
    "--limit", metavar="N|all", callback=_limit, help="Lines to print. Default: all, or in a terminal a page."
)
@click.option("--trace", metavar="ID", callback=_trace_id, help="Show one trace's runs in full. Its start is enough.")
@click.option("--spans", is_flag=True, help="With --trace: show how each span was read.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON record per line, in place of the table.")
def command(
    sources: Sources,
    config: Path | None,
    by: list[str],
    sort: str | None,
    limit: int | None,
    trace: str | None,
    spans: bool,
    as_json: bool,
) -> int:
    """Show the runs in traces: what happened, what it cost and what is missing.

    A SOURCE is a file, a folder, a pattern, - for standard input, a URL such as s3://bucket/traces,
    or a backend such as jaeger+http://localhost:16686.
    """
    from tracegrade.cli.config import load_config

    if spans and (trace is None or by or sort):
        raise InputError("--spans needs --trace, and takes neither --by nor --sort.")
    settings = load_config(config)
    if trace:
        sources = replace(sources, selection=structs.replace(sources.selection, trace=trace))
    if trace and spans:
        _show_spans(sources, settings, trace, as_json)
    elif by:
        _show_totals(sources, settings, by, sort, limit, trace, as_json)
    else:
        _show_runs(sources, settings, sort, limit, trace, as_json)
    return 0


def _show_runs(
    sources: Sources, config: "Config", sort: str | None, limit: int | None, trace: str | None, as_json: bool
) -> None:
    from tracegrade.batch.buckets import RunRecords
    from tracegrade.batch.listing import RUN_FIGURES, Listing

    listing = Listing(config.selecting(sources.selection), config.prices)
    if sort is not None:
        listing.figure, listing.descending = _sorting(sort, RUN_FIGURES, ["started_at"])
    records = RunRecords()
    if as_json:
        with sources.read(listing, [records]) as batch:
            _require_trace(trace, found=not trace or any(batch.rows(records)))
            rows = islice(batch.rows(records), limit)
            while some := list(islice(rows, _ROWS_IN_A_WRITE)):
                sys.stdout.buffer.write(b"\n".join([*some, b""]))
            _mention_ignored(batch)
        return
    from tracegrade.views.run_list import Footer, print_in_full, print_runs

    with sources.read(listing, [records, footer := Footer()]) as batch:
        _require_trace(trace, found=bool(footer.costs.runs))
        (print_in_full if trace else print_runs)(batch.runs(), footer, limit)
        _mention_ignored(batch)


def _show_totals(
    sources: Sources,
    config: "Config",
    by: list[str],
    sort: str | None,
    limit: int | None,
    trace: str | None,
    as_json: bool,
) -> None:
    import msgspec

    from tracegrade.analysis.totals import FIGURES, TotalsByKey, sorted_by
    from tracegrade.batch.listing import Listing
    from tracegrade.views.totals import print_totals

    sorting = None if sort is None else _sorting(sort, (*FIGURES, "tokens"), by)
    listing = Listing(config.selecting(sources.selection), config.prices)
    with sources.read(listing, [totals := TotalsByKey(by)]) as batch:
        _require_trace(trace, found=bool(totals.overall.runs))
        groups = sorted_by(totals.finish(), *sorting) if sorting else totals.finish()
        if as_json:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(each.to_dict() for each in groups[:limit]))
        else:
            print_totals(groups, totals.overall, limit)
        _mention_ignored(batch)


def _show_spans(sources: Sources, config: "Config", trace: str, as_json: bool) -> None:
    """It needs no run, for it is what explains why a trace has none."""
    import msgspec

    from tracegrade.batch.partition import Losses
    from tracegrade.importing.readings import read_spans
    from tracegrade.otlp import ReadProblem
    from tracegrade.sources import find_parts, read_part
    from tracegrade.views.spans import print_spans

    problems: list[ReadProblem] = []
    batches = (batch for part in find_parts(sources.names, sources.selection) for batch in read_part(part, problems))
    records = [record for batch in batches for record in batch if record.trace_id.startswith(trace)]
    (losses := Losses()).add(problems, len(problems))
    for sentence in losses.sentences():
        click.echo(f"Warning: {sentence}", err=True)
    _require_trace(trace, found=bool(records))
    if len(ids := sorted({record.trace_id for record in records})) > 1:
        raise InputError(f"Several traces start with {trace}, such as {ids[0]} and {ids[1]}. Give more of the id.")
    readings = read_spans(records, config.importing)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(readings))
    else:
        print_spans(readings)


def _require_trace(trace: str | None, *, found: bool) -> None:
    if trace and not found:
        raise InputError(f"Nothing was found of the trace {trace}. Check the id and the filters, or add --spans.")


def _mention_ignored(batch: "Batch") -> None:
    if ignored := batch.counts.ignored_traces:
        sys.stdout.flush()
        click.echo(f"Traces ignored, having no model, tool or agent call: {ignored:,}.", err=True)
