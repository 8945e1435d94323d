"""Arguments, the config file and exit codes: 0 accept, 1 reject, 2 indeterminate or anything that went wrong."""

import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from tracegrade import __version__
from tracegrade.model.errors import InputError, MissingExtra, suggest

_GROUPS = {
    "What happened": {"runs": "runs", "ui": "ui", "sql": "sql", "mcp": "mcp"},
    "What goes wrong, and what changed": {"diagnose": "diagnose", "explain": "explain"},
    "Can it ship": {
        "grade": "grade",
        "run": "run_cases",
        "gate": "reports:gate_command",
        "compare": "reports:compare_command",
        "view": "reports:view_command",
    },
    "How to keep a failure from coming back": {"import": "import_cases", "calibrate": "calibrate"},
    "How to watch live traffic": {"serve": "serve", "store": "store:store_command", "regrade": "store:regrade_command"},
}
_MODULES = {name: module for commands in _GROUPS.values() for name, module in commands.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for question, names in _GROUPS.items():
            with formatter.section(question):
                formatter.write_dl(
                    [(name.ljust(width), self.get_command(ctx, name).short_help or "") for name in names]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _MODULES:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _MODULES)}")
        module, _, name = _MODULES[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), name or "command")
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="tracegrade %(version)s")
def tracegrade() -> None:
    """Find what goes wrong in the traces of LLM agents, what changed, and whether a release can ship.

    Start with `tracegrade runs FILE` to see what your traces hold, then `tracegrade diagnose FILE`.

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
    bytes(8 << 20)  # once glibc has freed a block this large, it reuses smaller ones and does not map each afresh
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
