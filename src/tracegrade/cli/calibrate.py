import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from tracegrade.cli.sources import Sources, source_options
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.spans import Record


@click.command("calibrate", short_help="Measure how well a check agrees with labels or feedback.")
@source_options
@click.option(
    "--check", metavar="NAME", required=True, help="A check or judge of the config file, or a built-in check."
)
@click.option("--label", metavar="NAME", required=True, help="The label or feedback to take as the truth.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every run on which they differ.")
def command(sources: Sources, config: Path | None, check: str, label: str, as_json: bool) -> int:
    """Measure how well a check or a judge agrees with labels or feedback, and show the runs where they differ.

    A SOURCE is as for `tracegrade runs`, or a saved report. Name a file of labels or feedback beside either.
    Only labelled runs are graded.
    """
    import msgspec

    from tracegrade.batch.grading import Grading
    from tracegrade.cli.config import load_config
    from tracegrade.cli.reports import SavedReport
    from tracegrade.evaluators import EVALUATOR_NAMES, build_evaluator
    from tracegrade.grading import Grader
    from tracegrade.integrations.review.labelled_runs import LabelledRuns, print_agreement
    from tracegrade.report import is_report
    from tracegrade.sinks import filled

    settings, labelled = load_config(config), LabelledRuns(check, label)
    with ExitStack() as stack, redirect_stdout(sys.stderr):
        if saved := next(filter(is_report, sources.names), None):
            report = SavedReport(saved)
            if others := [name for name in sources.names if name != saved]:
                labelled.add_labels(_records_in(others), report)
            spool = stack.enter_context(filled([labelled], report))
        else:
            named = {evaluator.name: evaluator for evaluator in settings.named_evaluators}
            if check not in (known := [*named, *EVALUATOR_NAMES]):
                raise InputError(f"{check!r} is neither in the config file nor built in. {suggest(check, known)}")
            grader = Grader([named.get(check) or build_evaluator(check)], settings.time_limits)
            importing, wanted = settings.selecting(sources.selection), labelled.has_annotation
            grading = Grading(importing, settings.prices, grader=grader, golden=settings.golden, wanted=wanted)
            spool = stack.enter_context(sources.read(grading, [labelled]))
        found = labelled.finish(spool.rows(labelled), sources.selection.seed)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(found.to_dict()) + b"\n")
    else:
        print_agreement(found)
    return 0


def _records_in(names: list[str]) -> Iterator[Record]:
    from tracegrade.otlp import ReadProblem
    from tracegrade.sources import find_parts, read_part

    problems: list[ReadProblem] = []
    for part in find_parts(names):
        for batch in read_part(part, problems):
            yield from batch
    for problem in problems:
        click.echo(f"Warning: {problem}", err=True)
