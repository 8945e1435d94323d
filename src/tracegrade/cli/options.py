"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tracegrade.cli.outputs import claim_output
from tracegrade.files.writing import STDOUT
from tracegrade.model.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


class _Output(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return STDOUT if value == "-" else super().convert(value, param, ctx)


FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def output_option(flags: str, kind: str, help: str, **settings: Any) -> Callable[[F], F]:
    """A file to write, which may replace only a file of its own kind: see `FILE_KINDS`."""

    def claim(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path:
            claim_output(path, kind)
        return path

    path_type = _Output(dir_okay=False, readable=False, path_type=Path)
    return click.option(*flags.split(), type=path_type, callback=claim, is_eager=True, help=help, **settings)


def share(text: str) -> float:
    """A part of the whole, as 0.05 or as 5%."""
    number = text.strip()
    try:
        value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise click.BadParameter(f"{text!r} is not a share. Write a number from 0 to 1, such as 0.05, or 5%.")
    return value


def _margin(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value == 1:
        raise click.BadParameter("1 would allow any fall. For one percentage point, write 0.01 or 1%.")
    return value


def _rise(text: str) -> float:
    """As 20% or 0.2. A bare 20 or 1.5 could be a percentage, a share or a factor."""
    number = text.strip().removeprefix("+")
    try:
        value = float(number.removesuffix("%"))
    except ValueError:
        value = -1
    if not 0 <= value < (1e9 if number.endswith("%") else 1):
        raise click.BadParameter(f"{text!r} is not plainly a rise. Write a percentage: 20%, or 100% for double.")
    return value / 100 if number.endswith("%") else value


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


config_option = click.option("--config", type=FILE, help="The config file. Default: tracegrade.yaml, if there is one.")
html_option: Callable[[Any], Any] = output_option("--html", "html", "Write a self-contained HTML report.")
markdown_option: Callable[[Any], Any] = output_option(
    "--markdown", "markdown", "Write a Markdown summary for a pull request."
)
view_options = together(
    html_option,
    output_option("--junit", "junit", "Write JUnit XML."),
    markdown_option,
    output_option("--csv", "csv", "Write every result as CSV."),
)
margin_options = together(
    click.option(
        "--max-drop",
        type=share,
        default="0.02",
        callback=_margin,
        help="The fall in a pass rate to tolerate. Default: 0.02, which is two points.",
    ),
    click.option("--max-cost-rise", type=_rise, metavar="20%", help="The rise in the mean cost of a run to tolerate."),
    click.option("--max-latency-rise", type=_rise, metavar="20%", help="The rise in its mean latency to tolerate."),
)
MARGINS = ("max_drop", "max_cost_rise", "max_latency_rise")
baseline_options = together(
    click.option("--baseline", type=FILE, help="An earlier report, to look for a regression from."), margin_options
)
emit_options = together(
    click.option("--emit-otlp", is_flag=True, help="Export the results to OTEL_EXPORTER_OTLP_ENDPOINT."),
    click.option("--emit-reasons", is_flag=True, help="Export evaluators' reasons too. They may quote content."),
)

_NEEDS = {**dict.fromkeys(MARGINS, "baseline"), "emit_reasons": "emit_otlp"}


def check_companions() -> None:
    """Refuse an option that would do nothing without another."""
    context = click.get_current_context()
    for option, needed in _NEEDS.items():
        given = context.get_parameter_source(option) == click.core.ParameterSource.COMMANDLINE
        if given and not context.params[needed]:
            raise InputError(f"--{option} needs --{needed}.".replace("_", "-"))
