import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracegrade.cli.grade import decide, decision_options
from tracegrade.cli.options import FILE, config_option
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from tracegrade.model.results import CaseResult
    from tracegrade.report import Header
    from tracegrade.sinks import Sink, Spool


@click.command("run", short_help="Call an agent on cases, and accept or reject it.")
@click.argument("target", metavar="MODULE:FUNCTION")
@click.option("--cases", type=FILE, help="The golden cases. Default: those that the config file names.")
@config_option
@click.option("--runs", metavar="N", type=click.IntRange(1), default=1, help="Calls for each case. Default: 1.")
@click.option("--workers", metavar="N", type=click.IntRange(1), default=1, help="Calls at a time. Default: 1.")
@click.option("--timeout", metavar="SECONDS", type=click.FloatRange(0, min_open=True), help="The limit on one call.")
@click.option("--replay-tools", is_flag=True, help="Answer @tracer.tool functions from each case's recording.")
@click.option("--allow-tool", metavar="NAME", multiple=True, help="A recorded tool that a replay may execute.")
@decision_options
def command(
    target: str,
    cases: Path | None,
    config: Path | None,
    runs: int,
    workers: int,
    timeout: float | None,
    replay_tools: bool,
    allow_tool: tuple[str, ...],
    **options: Any,
) -> int:
    """Call a function or coroutine on each case, trace it, grade and decide. Exits as `tracegrade grade` does.

    It is given the case's input and returns the answer as text. With a parameter named case, it also gets the earlier
    turns as case.conversation, and case.attributes.
    """
    import asyncio

    from tracegrade.cli.checks import load_target
    from tracegrade.cli.config import load_config
    from tracegrade.sinks import filled
    from tracegrade.suite.live import LiveRun
    from tracegrade.suite.scheduling import Schedule
    from tracegrade.suite.targets import Target
    from tracegrade.telemetry.tracer import OTelTracer
    from tracegrade.telemetry.tracer.applications import ReplayingTracer, hearing_every_provider, refuse_live_tools

    # The application may change the working folder.
    options = {name: it.absolute() if isinstance(it, Path) else it for name, it in options.items()}
    settings = load_config(config)
    if not (planned := settings.cases(cases)):
        raise InputError("Name the cases to run: --cases FILE, or cases: in the config file.")
    settings.default_to_checks_of(planned, replaying=replay_tools)
    tracer = ReplayingTracer() if replay_tools else OTelTracer()
    with redirect_stdout(sys.stderr), hearing_every_provider():
        fn = load_target(target)
    if replay_tools:
        refuse_live_tools(planned, allow_tool)

    @contextmanager
    def fill(sinks: Sequence["Sink[CaseResult]"], media: Path) -> Iterator[tuple["Header", "Spool"]]:
        live, called = LiveRun(fn, planned, settings.grader, runs, settings.prices), Target(fn, tracer, timeout)
        schedule = Schedule(live, called, workers, "--workers", None, verbose=True)
        interrupted = asyncio.run(schedule.run_async()) if called.is_async else schedule.run()
        report = live.report(settings.name, "", interrupted=interrupted)
        with filled(sinks, report) as spool:
            yield report.header, spool

    return decide(fill, settings, **options)
