import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from tracegrade.cli.sources import Sources, source_options
from tracegrade.model.errors import InputError


@click.command("mcp", short_help="Let a coding agent investigate runs, over MCP.")
@source_options
def command(sources: Sources, config: Path | None) -> int:
    """Serve read-only MCP tools on standard input and output: problems, changes, runs, conversations and SQL.

    A SOURCE is as for `tracegrade runs`. Whatever the agent asks for goes to its model, prompts and answers too.
    """
    from tracegrade.cli.config import load_config
    from tracegrade.cli.store import as_store
    from tracegrade.mcp import build_server

    if "-" in sources.names:
        raise InputError("Standard input carries the protocol, so it cannot be a source. Save the traces to a file.")
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # What a check prints would break the protocol.
            folder = stack.enter_context(as_store(sources, load_config(config)))
        build_server(folder).run()
    return 0
