"""Langfuse's public API: the listings with cursors, or on older servers those with numbered pages."""

from collections.abc import Iterator

from tracegrade.model.selection import Selection
from tracegrade.model.spans import Record
from tracegrade.sources.backends.client import Client, Credentials, Query, basic_credentials
from tracegrade.sources.backends.pages import PAGE, by_cursor, by_number
from tracegrade.sources.backends.windows import span_range, timestamp
from tracegrade.sources.exports import langfuse
from tracegrade.sources.exports.cells import Row

_API = "/api/public"
_OBSERVATIONS = f"{_API}/v2/observations"
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"


def credentials() -> Credentials:
    return basic_credentials("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    start, end = map(timestamp, span_range(selection))
    for place, pages in (("observations", _observations(client, start, end)), ("scores", _scores(client, start))):
        for rows in pages:
            records = client.records_of_rows(rows, langfuse.read, place)
            yield [record for record in records if selection.samples(record.trace_id)]


def _observations(client: Client, start: str, end: str) -> Iterator[list[Row]]:
    times, rows = {"fromStartTime": start, "toStartTime": end}, None
    # The pages that follow ask at once for the metadata that an earlier one cut.
    query = times | {"fields": _FIELDS}
    for asked, rows in by_cursor(client, _OBSERVATIONS, query, 500):
        yield _with_whole_metadata(client, asked, rows, query)
    if rows is None:
        yield from by_number(client, f"{_API}/observations", times, 100)
        yield from by_number(client, f"{_API}/traces", {"fromTimestamp": start, "toTimestamp": end}, 100)


def _with_whole_metadata(client: Client, asked: Query, rows: list[Row], query: dict[str, str]) -> list[Row]:
    known = set(filter(None, query.get("expandMetadata", "").split(",")))
    cut = {
        key
        for row in rows
        if isinstance(row.get("metadata"), dict)
        for key, value in row["metadata"].items()
        if type(value) is str and len(value) == langfuse.CUT_LENGTH and "," not in key
    }
    if cut <= known:
        return rows
    query["expandMetadata"] = ",".join(sorted(known | cut))
    whole = {row.get("id"): row for row in client.answer(PAGE, _OBSERVATIONS, {**asked, **query}).data}
    return [whole.get(row.get("id"), row) for row in rows]


def _scores(client: Client, start: str) -> Iterator[list[Row]]:
    """A score may be given any time after its trace."""
    query, rows = {"fromTimestamp": start}, None
    for _, rows in by_cursor(client, f"{_API}/v3/scores", query | {"fields": "details,subject,annotation"}, 100):
        yield rows
    if rows is None:
        yield from by_number(client, f"{_API}/v2/scores", query, 100)
