import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracegrade.cli.options import html_option, markdown_option
from tracegrade.cli.outputs import summary_apart
from tracegrade.cli.sources import Sources, source_options
from tracegrade.files.writing import STDOUT, atomic_write
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from tracegrade.batch.grading import Grading
    from tracegrade.cli.config import Config
    from tracegrade.grading.golden import Golden


def detecting(config: "Config", sources: Sources, golden: "Golden | None" = None) -> "Grading":
    """With the detectors, and the checks and judges that the config names."""
    from tracegrade.batch.grading import Grading
    from tracegrade.cli.checks import send_checks_by_value
    from tracegrade.evaluators import with_detectors
    from tracegrade.grading import Grader

    grader = Grader(with_detectors(config.named_evaluators), config.time_limits)
    if sources.cluster:
        send_checks_by_value()
    importing = config.selecting(sources.selection)
    return Grading(importing, config.prices, grader=grader, golden=golden, on_cluster=bool(sources.cluster))


def _number_or_all(context: click.Context, option: click.Parameter, text: str) -> int | None:
    if text.strip().lower() == "all":
        return None
    if not (text.strip().isdecimal() and len(text) < 10):
        raise click.BadParameter(f"{text!r} is neither a number of examples nor all.")
    return int(text)


@click.command("diagnose", short_help="Find what goes wrong, with no config and no model.")
@source_options
@click.option(
    "--examples", default="3", metavar="N|all", callback=_number_or_all, help="Examples of each problem. Default: 3."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line per problem, in place of the list.")
@html_option
@markdown_option
def command(
    sources: Sources, config: Path | None, examples: int | None, as_json: bool, html: Path | None, markdown: Path | None
) -> int:
    """List what goes wrong in traces, the most important first. Exits 0 whatever it finds.

    It runs the detectors, and the checks and judges that a config file names. A SOURCE is as for `tracegrade runs`.
    """
    import msgspec

    from tracegrade.batch.diagnosing import diagnosis_of
    from tracegrade.cli.config import load_config
    from tracegrade.views import problems as views

    if as_json and STDOUT in (html, markdown):
        raise InputError("--json prints to standard output, so give the other output a file.")
    settings = load_config(config)
    if golden := settings.golden:
        golden.keep_unmatched = True  # a run that no case expects can still go wrong
    grading = detecting(settings, sources, golden)
    with redirect_stdout(sys.stderr):  # What a check prints is no part of our output.
        diagnosis = diagnosis_of(sources, grading, examples)
    configured = [evaluator.name for evaluator in settings.named_evaluators]
    for path, write in ((html, views.write_html), (markdown, views.write_markdown)):
        if path:
            with atomic_write(path) as file:
                write(file, diagnosis, configured, settings.trace_url)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(diagnosis.problems))
        for sentence in views.unchecked(diagnosis, errors_only=True):
            click.echo(f"Warning: {sentence}", err=True)
    else:
        with summary_apart():
            views.print_problems(diagnosis, configured)
    return 0
