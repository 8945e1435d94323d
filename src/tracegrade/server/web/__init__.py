"""The web app: pages over a store's queries, for `tracegrade ui` and `serve --ui`. It needs the `server` extra."""

from tracegrade.server.web.settings import AppSettings, listening
from tracegrade.server.web.starting import run_app, serving

__all__ = ["AppSettings", "listening", "run_app", "serving"]
