"""The OTLP receiver that grades runs as they finish. Only `serve` needs the `server` extra."""

from tracegrade.batch.claims import Rules
from tracegrade.model.errors import import_extra
from tracegrade.server.settings import Address, ServerSettings
from tracegrade.store import stored_results

__all__ = ["Address", "Rules", "ServerSettings", "serve", "stored_results"]


def serve(settings: ServerSettings, rules: Rules) -> None:
    """Run until SIGINT or SIGTERM. Worker processes get copies of the rules, so those must be picklable."""
    for module in ("aiohttp", "opentelemetry.exporter.prometheus"):
        import_extra(module, "server")
    from tracegrade.server.app import run

    run(settings, rules)
