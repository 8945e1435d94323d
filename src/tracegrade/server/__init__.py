"""The OTLP receiver that grades runs as they finish, and its store. Only `serve` needs the `server` extra."""

from collections.abc import Callable

from tracegrade.model.errors import import_extra
from tracegrade.server.settings import Address, Rules, ServerSettings
from tracegrade.server.store.results import stored_results

__all__ = ["Address", "Rules", "ServerSettings", "serve", "stored_results"]


def serve(settings: ServerSettings, load_rules: Callable[[], Rules]) -> None:
    """Run until SIGINT or SIGTERM. Each worker process calls `load_rules`, so it must be picklable."""
    for module in ("aiohttp", "opentelemetry.exporter.prometheus"):
        import_extra(module, "server")
    from tracegrade.server.app import run

    run(settings, load_rules)
