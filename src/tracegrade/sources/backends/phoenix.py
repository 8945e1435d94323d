"""Phoenix's REST API. It keeps no resource, so a span's project stands for its service."""

import os
from collections.abc import Iterator
from urllib.parse import quote

from tracegrade.model.errors import InputError, suggest
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record, Span
from tracegrade.sources.backends.client import Client, Credentials, headers_in
from tracegrade.sources.backends.pages import by_cursor
from tracegrade.sources.backends.windows import span_range, timestamp
from tracegrade.sources.exports import phoenix

_SPANS_PER_PAGE = 200
"""Their ids must fit in the address that asks for their annotations."""


def credentials() -> Credentials:
    key = os.environ.get("PHOENIX_API_KEY", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return Credentials("PHOENIX_API_KEY", headers | headers_in("PHOENIX_CLIENT_HEADERS"))


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    listing = by_cursor(client, "/v1/projects", {}, 100)
    projects = {str(row.get("name")): str(row.get("id")) for _, rows in listing for row in rows}
    if not projects:
        raise InputError(f"{client.name} has no /v1/projects: give Phoenix's own address.")
    if selection.service and selection.service not in projects:
        raise InputError(f"{client.name} has no project {selection.service!r}. {suggest(selection.service, projects)}")
    for name in [selection.service] if selection.service else sorted(projects):
        yield from _project(client, name, f"/v1/projects/{quote(projects[name], safe='')}", selection)


def _project(client: Client, name: str, path: str, selection: Selection) -> Iterator[list[Record]]:
    start, end = map(timestamp, span_range(selection))
    resource, place, rows = {"service.name": name}, f"project {name}", None
    for _, rows in by_cursor(client, f"{path}/spans", {"start_time": start, "end_time": end}, _SPANS_PER_PAGE):
        records = client.records_of_rows(rows, phoenix.read, place)
        spans = [span for span in records if isinstance(span, Span) and selection.samples(span.trace_id)]
        for span in spans:
            span.resource = resource
        yield [*spans, *_annotations(client, path, spans, place)]
    if rows is None:
        client.lose(place, "it is listed, but its spans could not be fetched")


def _annotations(client: Client, path: str, spans: list[Span], place: str) -> Iterator[Record]:
    traces = {span.span_id: span.trace_id for span in spans}
    for kind, ids in (("span", list(traces)), ("trace", sorted(set(traces.values())))):
        for _, rows in by_cursor(client, f"{path}/{kind}_annotations", {f"{kind}_ids": ids}, 1000) if ids else ():
            placed = ({"trace_id": traces.get(str(row.get("span_id")))} | row for row in rows)
            yield from (note for note in client.records_of_rows(placed, phoenix.read, place) if note.trace_id)
