"""Users' own SQL: it can only read the store, and only for so long."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from tracegrade.model.errors import InputError, suggest
from tracegrade.store.database import reading
from tracegrade.store.migrations import migrate

VIEWS = ("runs", "llm_calls", "tool_calls", "results", "attributes", "annotations", "daily_totals")

_SQLITE_RECURSIVE = 33
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, _SQLITE_RECURSIVE)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_STEPS_BETWEEN_CHECKS = 1000
_ROWS_AT_ONCE = 200
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?(?:\*/|$)|"((?:[^"]|"")*)\"""", re.S)


class QueryResult(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


@contextmanager
def query(folder: Path, sql: str, limit_s: float = 30) -> Iterator[QueryResult]:
    """The rows come as they are asked for. Only the time that SQLite takes counts towards the limit."""
    left_s = limit_s

    @contextmanager
    def running() -> Iterator[None]:
        nonlocal left_s
        end = monotonic() + left_s
        db.set_progress_handler(lambda: monotonic() > end, _STEPS_BETWEEN_CHECKS)
        try:
            yield
        except (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError, MemoryError) as error:
            if monotonic() > end:
                raise InputError(f"The query was stopped after {limit_s:g} s.") from None
            raise InputError(f"The query cannot run: {_explained(error)}") from None
        left_s = end - monotonic()

    def rows() -> Iterator[tuple[Any, ...]]:
        while True:
            with running():
                some = cursor.fetchmany(_ROWS_AT_ONCE)
            if not some:
                return
            yield from some

    with reading(folder) as db:
        db.text_factory = lambda data: data.decode(errors="replace")
        db.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")  # their first use looks like a change of schema
        db.set_authorizer(_authorize)
        with running():
            if (strict := _QUOTED.sub(_as_a_name, sql)) != sql and not sql.lstrip().lower().startswith("explain"):
                db.execute(f"EXPLAIN {strict}")
            cursor = db.execute(sql)
        if cursor.description is None:
            raise InputError("The query is empty. Write one SELECT statement.")
        yield QueryResult(_distinct([column[0] for column in cursor.description]), rows())


def describe_views() -> dict[str, list[str]]:
    return {view: list(columns) for view, columns in _declared().items()}


def column_types() -> dict[str, type]:
    """By name, which has one type in all the views."""
    numbers = {"INTEGER": int, "REAL": float}
    return {name: numbers.get(kind, str) for columns in _declared().values() for name, kind in columns.items() if kind}


@cache
def _declared() -> dict[str, dict[str, str]]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        for _ in migrate(db):
            pass
        return {view: dict(db.execute("SELECT name, type FROM pragma_table_info(?)", (view,))) for view in VIEWS}


def _as_a_name(quoted: re.Match[str]) -> str:
    """SQLite takes a misspelt column in double quotes for text, and answers wrongly. In backticks it is an error."""
    return quoted[0] if quoted[1] is None else "`{}`".format(quoted[1].replace('""', '"').replace("`", "``"))


def _authorize(action: int, _first: str | None, second: str | None, *_: object) -> int:
    is_unsafe = action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS
    return sqlite3.SQLITE_OK if action in _READING and not is_unsafe else sqlite3.SQLITE_DENY


def _explained(error: Exception) -> str:
    message = str(error).removesuffix(".") or "it needs too much memory"
    kind, _, name = message.partition(": ")
    if kind == "no such table":
        return f"{message}. {suggest(name, VIEWS)}"
    if not set(message).isdisjoint("\u2018\u2019\u201c\u201d"):
        return f"{message}. Use straight quotes, as in 'shop'."
    if kind == "no such column":
        columns = {column for columns in describe_views().values() for column in columns}
        return f"{message}. {suggest(name.rpartition('.')[2], columns)} Text goes in single quotes."
    if "authoriz" in message or "cannot modify" in message:
        return "it may only read, with one SELECT statement."
    return f"{message}."


def _distinct(names: list[str]) -> list[str]:
    """A join can repeat a name, of which a JSON object would keep only the last."""
    found: list[str] = []
    for name in names:
        numbered = (f"{name}:{number}" if number else name for number in range(len(names)))
        found.append(next(each for each in numbered if each not in found))
    return found
