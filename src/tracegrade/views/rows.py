"""The rows of a query as a table for people, JSON Lines, CSV or Parquet."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from tracegrade.files.cells import quote_formula, sheet_writer
from tracegrade.model.errors import import_extra
from tracegrade.model.words import one_line
from tracegrade.views.screen import Screen

Row = tuple[Any, ...]

_ROWS_MEASURED, _ROWS_PER_GROUP = 1000, 20_000
_NARROWEST = 12


def print_rows(columns: list[str], rows: Iterator[Row]) -> None:
    """The first rows set the widths. Long text is cut to fit, and a number never is."""
    screen, first = Screen(), list(islice(rows, _ROWS_MEASURED))
    widths = [max(_width(_shown(row[at])) for row in [columns, *first]) for at in range(len(columns))]
    while sum(widths) + 2 * len(widths) > screen.width and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] = max(widths) * 9 // 10
    numeric = [all(not isinstance(row[at], str | bytes) for row in first) for at in range(len(columns))]

    def line(row: Iterable[Any]) -> str:
        return "  ".join(
            _shown(cell).rjust(width) if is_number and not isinstance(cell, str) else screen.fit(_shown(cell), width)
            for cell, width, is_number in zip(row, widths, numeric, strict=True)
        )

    screen.line(screen.paint(line(columns), bold=True))
    for some in (first, rows):
        for row in some:
            screen.line(line(row))


def _shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "NULL" if cell is None else one_line(str(_plain(cell)), 1000)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _plain(cell: Any) -> Any:
    return cell.hex() if isinstance(cell, bytes) else cell


def write_json_rows(file: IO[bytes], columns: list[str], rows: Iterable[Row]) -> None:
    file.writelines(msgspec.json.encode(dict(zip(columns, map(_plain, row), strict=True))) + b"\n" for row in rows)


def write_csv_rows(file: IO[bytes], columns: list[str], rows: Iterable[Row]) -> None:
    """Text is whole, and stays text in a spreadsheet. NULL is an empty cell."""
    writer = sheet_writer(file)
    writer.writerow(map(quote_formula, columns))
    writer.writerows([quote_formula(cell) if isinstance(cell, str) else _plain(cell) for cell in row] for row in rows)


def write_parquet_rows(file: IO[bytes], columns: list[str], rows: Iterator[Row], declared: dict[str, type]) -> None:
    """SQLite's types are those of its values, so the rows wait on disk until all have been seen.

    `declared` gives the type of a column that holds only NULL, so that each day's export has the same schema.
    """
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    seen: list[set[type]] = [set() for _ in columns]
    with TemporaryFile() as waiting:
        groups = 0
        while some := list(zip(*islice(rows, _ROWS_PER_GROUP), strict=True)):
            for types, cells in zip(seen, some, strict=True):
                types.update(map(type, cells))
            pickle.dump(some, waiting)
            groups += 1
        kinds = [
            _kind(types - {type(None)} or {declared.get(name, str)}) for name, types in zip(columns, seen, strict=True)
        ]
        arrow_types = {int: arrow.int64(), float: arrow.float64(), str: arrow.string(), bytes: arrow.binary()}
        schema = arrow.schema([(name, arrow_types[kind]) for name, kind in zip(columns, kinds, strict=True)])
        waiting.seek(0)
        with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
            for _ in range(groups):
                arrays = [
                    [cell if cell is None or type(cell) is kind else kind(_plain(cell)) for cell in cells]
                    for kind, cells in zip(kinds, pickle.load(waiting), strict=True)
                ]
                writer.write_table(arrow.table(arrays, schema=schema))


def _kind(types: set[type]) -> type:
    return types.pop() if len(types) == 1 else float if types == {int, float} else str
