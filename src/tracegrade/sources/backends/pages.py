"""Listings that come in pages, each of which names the next."""

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.json import Decoder

from tracegrade.otlp.problems import TooLarge
from tracegrade.sources.backends.client import Client, Query
from tracegrade.sources.exports.cells import Row


class _Meta(Struct, rename="camel"):
    cursor: str | None = None
    total_pages: int = 0
    total_items: int = 0


class Page(Struct):
    data: list[Row]
    next_cursor: str | None = None
    meta: _Meta = field(default_factory=_Meta)


PAGE = Decoder(Page)


def by_cursor(client: Client, path: str, query: Query, limit: int) -> Iterator[tuple[Query, list[Row]]]:
    """Each page's own query and its rows. There are none from a server that lacks the path."""
    cursor, seen = None, set[str]()
    while True:
        asked = {**query, "limit": limit} | ({"cursor": cursor} if cursor else {})
        try:
            page = client.answer(PAGE, path, asked) if cursor else client.optional_answer(PAGE, path, asked)
        except TooLarge as error:
            if limit == 1:
                client.lose(path, f"{error}, so the rest was not read")
                yield asked, []
                return
            limit = max(1, limit // 4)
            continue
        if page is None:
            return
        yield asked, page.data
        if not (cursor := page.next_cursor or page.meta.cursor):
            return
        if cursor in seen:
            client.lose(path, "its pages go round in a circle")
            return
        seen.add(cursor)


def by_number(client: Client, path: str, query: Query, limit: int) -> Iterator[list[Row]]:
    """Rows that come or go meanwhile shift numbered pages, which shows in the total."""
    page = client.answer(PAGE, path, {**query, "limit": limit, "page": 1})
    number, total, count = 1, page.meta.total_items, len(page.data)
    yield page.data
    while (number := number + 1) <= page.meta.total_pages and page.data:
        page = client.answer(PAGE, path, {**query, "limit": limit, "page": number})
        count += len(page.data)
        yield page.data
    if count < total or page.meta.total_items != total:
        client.lose(
            path,
            f"it listed {total:,} rows and gave {count:,}: pull again, with an earlier --until if data is arriving",
        )
