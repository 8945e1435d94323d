"""Arguments, the config file and exit codes: 0 accept, 1 reject, 2 indeterminate or anything that went wrong."""

import gc
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import click

from tracegrade import __version__
from tracegrade.model.errors import InputError, MissingExtra, suggest

_MODULES = {
    "runs": "runs",
    "diagnose": "diagnose",
    "explain": "explain",
    "sql": "sql",
    "ui": "ui",
    "mcp": "mcp",
    "run": "run_cases",
    "calibrate": "calibrate",
    "import": "import_cases",
    "grade": "grade",
    "gate": "reports:gate_command",
    "compare": "reports:compare_command",
    "view": "reports:view_command",
    "serve": "serve",
    "store": "store:store_command",
    "regrade": "store:regrade_command",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, module in _MODULES.items() if find_spec(f"{__name__}.{module.partition(':')[0]}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _MODULES:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _MODULES)}")
        module, _, name = _MODULES[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), name or "command")
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="tracegrade %(version)s")
def tracegrade() -> None:
    """Take the traces of LLM agents to grades, cost and a release decision.

    Start with `tracegrade runs FILE` to see what your traces hold, then `tracegrade grade FILE`.

    Exit codes: 0 accept, 1 reject, 2 indeterminate or an error.
    """


def run(arguments: list[str]) -> int:
    """Click's own handling exits 1 on Ctrl-C and on a closed pipe, which would read as a rejection."""
    try:
        with tracegrade.make_context("tracegrade", arguments) as context:
            code: int = tracegrade.invoke(context)
        sys.stdout.flush()
        return code
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, MissingExtra) as error:
        click.echo(f"Error: {error}", err=True)
    except OSError as error:
        click.echo(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.", err=True)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
    except BaseException:
        import traceback

        traceback.print_exc()
        click.echo("Error: this is a fault in tracegrade or in a check. The lines above say where.", err=True)
    return 2


def main() -> NoReturn:
    gc.set_threshold(50_000)  # spans and runs hold no cycles, so frequent collection only costs time
    for name in ("SIGTERM", "SIGHUP"):  # unwind as on Ctrl-C, so that temporary files are removed
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    if sys.stderr is None:  # closed, as by 2>&-
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    code = 2
    try:
        code = run(sys.argv[1:])
    finally:  # Python would exit 1, or 120, if standard error could not take the message.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(code)
