"""Jaeger's query API v3, whose searches return whole traces."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.json import Decoder

from tracegrade.model.errors import InputError, suggest
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record, Span
from tracegrade.sources.backends.client import Client, Credentials
from tracegrade.sources.backends.windows import search_all, timestamp

_TICK_NS = 1_000_000
_ROWS_PER_TRACE = 3
"""On Cassandra a search reads only this many times its cap in spans, however few traces they make."""


class _Services(Struct):
    services: tuple[str, ...] = ()


def credentials() -> Credentials:
    return Credentials()


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    services = client.answer(Decoder(_Services), "/api/v3/services").services
    if selection.service and services and selection.service not in services:
        raise InputError(f"{client.name} has no service {selection.service!r}. {suggest(selection.service, services)}")
    searches = [partial(_search, client, name) for name in sorted(services) if selection.service in (None, name)]
    for page in search_all(client, selection, searches, _TICK_NS):
        yield from page.values()


def _search(client: Client, service: str, start_ns: int, end_ns: int, cap: int) -> tuple[dict[str, list[Record]], bool]:
    start, end = timestamp(start_ns), timestamp(end_ns)
    # Each version ignores the names that it does not know.
    current = {"serviceName": service, "startTimeMin": start, "startTimeMax": end, "searchDepth": cap}
    older = {"service_name": service, "start_time_min": start, "start_time_max": end, "search_depth": cap}
    query = {f"query.{name}": value for name, value in (current | older | {"num_traces": cap}).items()}
    traces: dict[str, list[Record]] = {}
    rows = 0
    for record in client.records(client.get("/api/v3/traces", query) or b"", f"traces from {start}"):
        traces.setdefault(record.trace_id, []).append(record)
        if isinstance(record, Span) and record.resource.get("service.name") == service:
            rows += start_ns <= record.start_ns <= end_ns
    return traces, len(traces) >= cap or rows >= _ROWS_PER_TRACE * cap
