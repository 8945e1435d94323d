import re
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path

import click

from tracegrade.cli.sources import Sources, source_options
from tracegrade.model.errors import InputError

_USUAL_ADDRESS = "127.0.0.1:4319"


@click.command("ui", short_help="Explore runs, problems and changes in a browser.")
@source_options
@click.option("--listen", metavar="HOST:PORT", help=f"Default: {_USUAL_ADDRESS}, or any free port if that is taken.")
@click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tracegrade-labels.jsonl",
    show_default=True,
    help="Where labels are kept when the source is not a data folder.",
)
def command(sources: Sources, config: Path | None, listen: str | None, labels: Path) -> int:
    """Open the web app on traces or on a server's data folder, until Ctrl+C. It prints the address to open.

    A SOURCE is as for `tracegrade runs`. The app needs the token in that address, or that of TRACEGRADE_UI_TOKEN.
    """
    from tracegrade.batch.storing import as_data_folder
    from tracegrade.cli.config import load_config
    from tracegrade.cli.store import as_store
    from tracegrade.server.settings import Address
    from tracegrade.server.web import AppSettings, listening, run_app

    settings, labels = load_config(config), labels.expanduser()
    given = as_data_folder(sources.names[0]) if len(sources.names) == 1 else None
    if labels.is_file() and labels.stat().st_size:
        with labels.open("rb") as file:
            if not re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"trace_id"', file.read(64)):
                raise InputError(f"{labels} is not a file of the app's labels. Name another with --labels.")
        if not given:
            sources = replace(sources, names=(*sources.names, str(labels)))
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(listening(Address.parse(listen or _USUAL_ADDRESS), "--listen"))
        except InputError:
            if listen:
                raise
            listener = stack.enter_context(listening(Address("127.0.0.1", 0), "--listen"))
        with redirect_stdout(sys.stderr):  # What a check prints is no part of our output.
            folder = stack.enter_context(as_store(sources, settings))
        labels_file = None if folder == given else labels
        app = AppSettings(folder, settings.name, settings.trace_url, labels_file=labels_file)
        run_app(app, listener, on_ready=lambda: click.echo(f"Open {listener.link}"))
    return 0
