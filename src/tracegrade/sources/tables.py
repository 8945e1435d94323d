"""CSV and Parquet files, whose rows are another tool's export or a sheet of labels."""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from itertools import pairwise, zip_longest
from pathlib import PurePath
from typing import Any, BinaryIO

from msgspec import Struct

from tracegrade.files.cells import NOT_UTF8, Headings, possible_headings
from tracegrade.model.errors import import_extra
from tracegrade.model.spans import Record
from tracegrade.otlp.budget import MAX_VALUES, SPARSE_BYTES
from tracegrade.otlp.cursor import Findings
from tracegrade.otlp.problems import (
    BATCH_BYTES,
    MAX_FAILURES_IN_A_ROW,
    MAX_RECORD_BYTES,
    MIB,
    TOO_LARGE,
    TOO_MUCH_JUNK,
    Damage,
    Junk,
    Report,
    Unrecognised,
)
from tracegrade.sources.exports import DOUBTFUL, Exports, RowReader, clickhouse, feedback, kind_of
from tracegrade.sources.exports.cells import Row

_SHEET_ROWS = 1 << 20
"""A spreadsheet may save every one of its empty rows."""
_SHEET_CELL = 32_767
"""Where Excel cuts a cell."""
_BOM = BOM_UTF8.decode("latin-1")
_SNAKE_CASE_KINDS = ("phoenix", "langsmith", "mlflow", "transcripts")


class CSVLayout(Struct):
    headings: Headings
    columns: list[str]
    """As the reader spells them."""
    read_row: RowReader


def csv_layout(head: bytes, exports: Exports, found_as: str | None) -> CSVLayout | None:
    """None unless one of the first rows has headings that a reader knows. `found_as` names a file in a folder."""
    if csv.field_size_limit() < MAX_RECORD_BYTES:
        csv.field_size_limit(MAX_RECORD_BYTES)
    rows = possible_headings(head.decode("utf-8-sig", "replace"))
    for headings in (row for row in rows if row.names and not row.names[0].startswith(("{", "["))):
        if read_row := _reader(columns := headings.names, exports, found_as):
            if kind_of(columns) in _SNAKE_CASE_KINDS and "messages" not in columns:
                columns = [it.lower().replace(" ", "_") if it[:1].isupper() or " " in it else it for it in columns]
            is_escaped = (read_row, headings.delimiter) == (clickhouse.read, "\t")
            return CSVLayout(headings, columns, _refuse_tabs if is_escaped else read_row)
    if rows and (columns := clickhouse.columns_of(rows[0].names) or []):
        return CSVLayout(Headings(columns, rows[0].delimiter, 0, 0), columns, clickhouse.read)
    return None


def _refuse_tabs(row: Row, report: Report) -> list[Record]:
    raise Junk("between tabs, ClickHouse's backslashes may be escapes or text: export it as CSVWithNames")


def _reader(columns: list[str], exports: Exports, found_as: str | None) -> RowReader | None:
    kind = kind_of(columns)
    if kind not in (None, "feedback") and len(columns) > 1:
        return exports.readers[kind]
    return feedback.read_sheet if feedback.is_sheet(columns, found_as and PurePath(found_as).name) else None


def read_csv(file: BinaryIO, layout: CSVLayout, findings: Findings) -> Iterator[list[Record]]:
    rows = _Rows(file, layout)
    findings.recognised |= kind_of(layout.columns) not in DOUBTFUL
    batch: list[Record] = []
    size = empty_rows = 0
    while findings.failures_in_a_row < MAX_FAILURES_IN_A_ROW and empty_rows <= _SHEET_ROWS:
        line = rows.lines + 1
        try:
            if (cells := rows.take()) is None:
                break
        except (csv.Error, Damage) as error:
            findings.lose("line", line, error if isinstance(error, Damage) else Damage(f"not valid CSV ({error})"))
            if isinstance(error, Damage):
                break
            continue
        is_data = layout.headings.is_data(cells)
        empty_rows = 0 if is_data else empty_rows + 1
        if rows.ended:
            findings.lose("line", line, Damage("a quotation mark is never closed"))
        elif is_data:
            batch += findings.read("line", line, partial(rows.records, cells))
        if (size := size + rows.row_size) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    else:
        findings.lose("line", line, Damage(f"{TOO_MUCH_JUNK}, so the rest was not read"))
    yield batch


class _Rows:
    """The rows below the headings, up to the limits on the size of one and on its number of cells.

    They are parsed as Latin-1 and decoded cell by cell, since one emoji would make a whole line four times as large.
    """

    def __init__(self, file: BinaryIO, layout: CSVLayout) -> None:
        self._text, self._layout = TextIOWrapper(file, "latin-1", newline=""), layout
        self._is_sheet = layout.read_row is feedback.read_sheet
        self._has_twins = len(named := list(filter(None, layout.columns))) > len(set(named))
        self._is_utf8 = True
        self.ended = False
        self.lines = self.row_size = self._cells = self._quotes = 0
        self._parser = self._new_parser()
        while self.lines < layout.headings.last_line and self._line():
            self.row_size = 0

    def _new_parser(self) -> Iterator[list[str]]:
        delimiter = self._layout.headings.delimiter
        return csv.reader(iter(self._line, ""), delimiter=delimiter, strict=not self._is_sheet, skipinitialspace=True)

    def take(self) -> list[str] | None:
        self.row_size = self._cells = self._quotes = 0
        self._is_utf8 = True
        cells = next(self._parser, None)
        if self.row_size > MIB:  # It would keep four bytes for each of the longest cell.
            self._parser = self._new_parser()
        for index, cell in enumerate(cells or ()):
            if cells and not cell.isascii():
                data, cell, cells[index] = cell.encode("latin-1"), "", ""
                cells[index] = data.decode("utf-8", "replace")
                self._is_utf8 &= "\ufffd" not in cells[index] or "\ufffd".encode() in data
        return cells

    def _line(self) -> str:
        is_first, line = not self.row_size, ""
        while step := self._text.readline(BATCH_BYTES):
            line += step  # Joining the steps at the end would hold a long line twice.
            self.row_size += len(step)
            if self.row_size > SPARSE_BYTES:
                self._cells += "".join(step.split('"')[self._quotes % 2 :: 2]).count(self._layout.headings.delimiter)
            self._quotes += step.count('"')
            if self.row_size > MAX_RECORD_BYTES or self._cells > MAX_VALUES:
                raise Damage(f"{TOO_LARGE}, or has too many cells, so the rest was not read")
            if step.endswith(("\n", "\r")):
                break
        self.ended = not line
        self.lines += 1
        return line.removeprefix(_BOM if is_first else "")

    def records(self, cells: list[str], report: Report) -> list[Record]:
        """Of the row that was taken last."""
        columns = self._layout.columns
        # People leave out the empty cells that end a row, and programs do not.
        if any(cells[len(columns) :]) or (len(cells) < len(columns) and not self._is_sheet):
            raise Damage(f"the row has {len(cells)} cells, and the header {len(columns)}")
        row = dict(zip_longest(columns, cells[: len(columns)], fillvalue=""))
        row.pop("", None)
        for column, cell in zip(columns, cells, strict=False) if self._has_twins else ():
            if column and cell:
                row[column] = row[column] or cell
                if row[column] != cell:
                    raise Damage(f"two columns are called {column!r}, and they differ: keep one")
        records = list(self._layout.read_row(row, report))
        if not self._is_sheet:  # whose other columns are not read
            if not self._is_utf8:
                report(f"characters were lost, as it is {NOT_UTF8}")
            if self.row_size > _SHEET_CELL and _SHEET_CELL in map(len, cells):
                report(f"a cell ends after {_SHEET_CELL:,} characters, where a spreadsheet cuts it")
        return records


def read_parquet(file: BinaryIO, exports: Exports, findings: Findings, found_as: str | None) -> Iterator[list[Record]]:
    """Raises MissingExtra without pyarrow."""
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    number = 0
    try:
        table = parquet.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
        if not (read_row := _reader(table.schema_arrow.names, exports, found_as)):
            findings.lose("row", 1, Unrecognised())
            return
        for rows in table.iter_batches(64, use_threads=False):
            batch: list[Record] = []
            for row in _rows_of(rows.schema.names, [_values(arrow, column) for column in rows.columns]):
                number += 1
                batch += findings.read("row", number, partial(_read_row, read_row, row))
            yield batch
            if findings.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                findings.lose("row", number, Damage(f"{TOO_MUCH_JUNK}, so the rest was not read"))
                return
    except (arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        findings.recognised = True  # With its columns unknown, it may have been traces.
        findings.lose("row", number + 1, Damage(f"the Parquet file is damaged or cut short ({error})"))


def _read_row(read_row: RowReader, row: Row, report: Report) -> list[Record]:
    return list(read_row(row, report))


def _rows_of(names: list[str], columns: list[list[Any]]) -> list[Row]:
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _values(arrow: Any, column: Any) -> list[Any]:
    """As JSON would give them. Arrow's own conversion is slow for nested values, and its times have no nanoseconds."""
    kind, types = column.type, arrow.types
    values: list[Any]
    if types.is_map(kind):
        keys, items = _values(arrow, column.keys), _values(arrow, column.items)
        values = [dict(zip(keys[a:b], items[a:b], strict=True)) for a, b in pairwise(column.offsets.to_pylist())]
    elif types.is_list(kind) or types.is_large_list(kind):
        items = _values(arrow, column.values)
        values = [items[a:b] for a, b in pairwise(column.offsets.to_pylist())]
    elif types.is_struct(kind):
        values = _rows_of([member.name for member in kind], [_values(arrow, member) for member in column.flatten()])
    else:
        as_json = arrow.int64() if types.is_timestamp(kind) else arrow.string() if types.is_binary(kind) else kind
        return list((column if as_json is kind else column.view(as_json)).to_pylist())
    if column.null_count:
        return [
            value if is_valid else None for value, is_valid in zip(values, column.is_valid().to_pylist(), strict=True)
        ]
    return values
