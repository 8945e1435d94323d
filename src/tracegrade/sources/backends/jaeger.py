"""Jaeger's query API v3, whose searches return whole traces."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.model.errors import InputError, suggest
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.sources.backends.client import Client
from tracegrade.sources.backends.windows import search_all, timestamp

_TICK_NS = 1_000_000


class _Services(Struct):
    services: tuple[str, ...] = ()


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    services = client.answer(Decoder(_Services), "/api/v3/services").services
    if selection.service and services and selection.service not in services:
        raise InputError(f"{client.name} has no service {selection.service!r}. {suggest(selection.service, services)}")
    searches = [partial(_search, client, name) for name in sorted(services) if selection.service in (None, name)]
    for page in search_all(client, selection, searches, _TICK_NS):
        yield from page.values()


def _search(client: Client, service: str, start_ns: int, end_ns: int, cap: int) -> dict[str, list[Record]]:
    query: dict[str, object] = {
        "query.service_name": service,
        "query.start_time_min": timestamp(start_ns),
        "query.start_time_max": timestamp(end_ns),
        "query.num_traces": cap,
        "query.search_depth": cap,  # The cap's name in Jaeger 2.
    }
    traces: dict[str, list[Record]] = {}
    for record in client.records(client.get("/api/v3/traces", query) or b"", f"traces from {timestamp(start_ns)}"):
        traces.setdefault(record.trace_id, []).append(record)
    return traces
