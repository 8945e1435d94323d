"""Trace stores that are searched over HTTP: a module for each API."""

from collections.abc import Iterator
from typing import Protocol

from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.sources.backends import clickhouse, jaeger, langfuse, phoenix, tempo
from tracegrade.sources.backends.client import Client, Credentials

__all__ = ["BACKENDS", "Client"]


class Backend(Protocol):
    def credentials(self) -> Credentials:
        """From the environment variables that the backend's own clients read."""

    def pull(self, client: Client, selection: Selection) -> Iterator[list[Record]]:
        """At least the selected runs. Whatever may be missing of them is reported to the client."""


BACKENDS: dict[str, Backend] = {
    "jaeger": jaeger,
    "tempo": tempo,
    "langfuse": langfuse,
    "phoenix": phoenix,
    "clickhouse": clickhouse,
}
