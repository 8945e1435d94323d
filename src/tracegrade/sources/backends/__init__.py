"""Trace stores that are searched over HTTP: a module for each API."""

from collections.abc import Callable, Iterator

from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.sources.backends import jaeger, tempo
from tracegrade.sources.backends.client import HEADERS_VARIABLE, Client

__all__ = ["HEADERS_VARIABLE", "PULLS", "Client"]

PULLS: dict[str, Callable[[Client, Selection], Iterator[list[Record]]]] = {"jaeger": jaeger.pull, "tempo": tempo.pull}
