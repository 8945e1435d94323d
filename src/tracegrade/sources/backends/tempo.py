"""Tempo's HTTP API, whose searches return trace ids to fetch."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec import Struct, field
from msgspec.json import Decoder, encode

from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.otlp.problems import TooLarge
from tracegrade.otlp.values import TRACE_DIGITS, hex_id
from tracegrade.sources.backends.client import Client, Credentials
from tracegrade.sources.backends.windows import search_all

_TICK_NS = 10**9
_CONNECTIONS = 8
HIDDEN_SECONDS = 30
"""Tempo's query_end_cutoff. It rewrites a search that ends less than this long ago, and leaves that time out."""


class _Match(Struct):
    trace_id: str = field(name="traceID")


class _Matches(Struct):
    traces: tuple[_Match, ...] = ()


_MATCHES = Decoder(_Matches)


def credentials() -> Credentials:
    return Credentials()


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    traceql = f"{{ resource.service.name = {encode(selection.service).decode()} }}" if selection.service else "{}"
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        for page in search_all(client, selection, [partial(_search, client, traceql)], _TICK_NS):
            yield from pool.map(partial(_fetch, client), page)


def _search(client: Client, traceql: str, start_ns: int, end_ns: int, cap: int) -> tuple[dict[str, None], bool]:
    time.sleep(max(0, end_ns / 1e9 + HIDDEN_SECONDS - time.time()))
    query = {"q": traceql, "start": start_ns // _TICK_NS, "end": end_ns // _TICK_NS, "limit": cap}
    matches = client.answer(_MATCHES, "/api/search", query).traces
    return dict.fromkeys(hex_id(match.trace_id, TRACE_DIGITS) for match in matches), len(matches) >= cap


def _fetch(client: Client, trace_id: str) -> list[Record]:
    place = f"trace {trace_id}"
    try:
        # Only the v2 endpoint says when a trace is incomplete. Tempo before 2.6 lacks it.
        body = client.get(f"/api/v2/traces/{trace_id}") or client.get(f"/api/traces/{trace_id}")
        records = client.records(body or b"", place)
    except TooLarge as error:
        client.lose(place, str(error))
        return []
    if not records:
        client.lose(place, "the search found it, but it could not be fetched")
    return records
