"""CSV and Parquet files, whose rows are another tool's export or a sheet of labels."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import TextIOWrapper
from itertools import islice
from typing import Any, BinaryIO

from msgspec import Struct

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
    Report,
    Unrecognised,
)
from tracegrade.sources.exports import DOUBTFUL, Exports, RowReader, clickhouse, feedback, kind_of
from tracegrade.sources.exports.cells import Row

_TITLE_LINES = 20
_SHEET_ROWS = 1 << 20
"""A spreadsheet may save every one of its empty rows."""
_LINE_END = re.compile(r"\r\n?|\n")


class CSVLayout(Struct):
    columns: list[str]
    delimiter: str
    lines_before_rows: int
    read_row: RowReader
    is_sheet: bool


def csv_layout(head: bytes, exports: Exports, *, labels_expected: bool) -> CSVLayout | None:
    """None unless one of the first lines is a header that a reader knows."""
    if csv.field_size_limit() < MAX_RECORD_BYTES:
        csv.field_size_limit(MAX_RECORD_BYTES)
    lines = _LINE_END.split(head.decode("utf-8-sig", "replace"), _TITLE_LINES)
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in () if line.startswith(("{", "[")) else ",;\t|":
            with suppress(csv.Error):
                columns = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                read_row = _reader(columns, exports, labels_expected)
                # ClickHouse's TabSeparated has escapes of its own, which would be misread.
                if read_row and (read_row, delimiter) != (clickhouse.read, "\t"):
                    return CSVLayout(columns, delimiter, number, read_row, read_row is feedback.read_sheet)
    with suppress(csv.Error):
        if columns := clickhouse.columns_of(next(csv.reader(lines), [])) or []:
            return CSVLayout(columns, ",", 0, clickhouse.read, False)
    return None


def _reader(columns: list[str], exports: Exports, labels_expected: bool) -> RowReader | None:
    kind = kind_of(columns)
    if kind not in (None, "feedback") and len(columns) > 1:
        return exports.readers[kind]
    return feedback.read_sheet if feedback.is_sheet(columns, expected=labels_expected) else None


def read_csv(file: BinaryIO, layout: CSVLayout, findings: Findings) -> Iterator[list[Record]]:
    lines = _Lines(file, layout.delimiter)
    for _ in islice(lines, layout.lines_before_rows):
        lines.start_row()
    rows = csv.reader(lines, delimiter=layout.delimiter, strict=not layout.is_sheet, skipinitialspace=layout.is_sheet)
    findings.recognised |= kind_of(layout.columns) not in DOUBTFUL
    batch: list[Record] = []
    size = empty_rows = 0
    while findings.failures_in_a_row < MAX_FAILURES_IN_A_ROW and empty_rows <= _SHEET_ROWS:
        line = layout.lines_before_rows + rows.line_num + 1
        lines.start_row()
        try:
            if (cells := next(rows, None)) is None:
                break
        except (csv.Error, Damage) as error:
            findings.lose("line", line, error if isinstance(error, Damage) else Damage(f"not valid CSV ({error})"))
            if isinstance(error, Damage):
                break
            continue
        empty_rows = 0 if any(cells) else empty_rows + 1
        if lines.ended:
            findings.lose("line", line, Damage("a quotation mark is never closed"))
        elif any(cells) and cells != layout.columns:
            batch += findings.read("line", line, partial(_read_cells, cells, layout))
        if (size := size + lines.row_size) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    else:
        findings.lose("line", line, Damage(f"{TOO_MUCH_JUNK}, so the rest was not read"))
    yield batch


class _Lines(Iterator[str]):
    """Lines of text, up to the limits on the size of one row and on its number of cells."""

    def __init__(self, file: BinaryIO, delimiter: str) -> None:
        self._text = TextIOWrapper(file, "utf-8-sig", "replace", newline="")
        self._delimiter = delimiter
        self.ended = False
        self.start_row()

    def start_row(self) -> None:
        self.row_size = self._cells = self._quotes = 0

    def __next__(self) -> str:
        if not (line := self._text.readline(MAX_RECORD_BYTES + 1)):
            self.ended = True
            raise StopIteration
        self.row_size += len(line)
        for start in range(0, len(line), BATCH_BYTES):
            step = line[start : start + BATCH_BYTES]
            if self.row_size > SPARSE_BYTES:
                self._cells += "".join(step.split('"')[self._quotes % 2 :: 2]).count(self._delimiter)
            self._quotes += step.count('"')
        if self.row_size > MAX_RECORD_BYTES or self._cells > MAX_VALUES:
            raise Damage(f"{TOO_LARGE}, or has too many cells, so the rest was not read")
        return line


def _read_cells(cells: list[str], layout: CSVLayout, report: Report) -> list[Record]:
    count = len(layout.columns)
    # People leave out the empty cells that end a row, and programs do not.
    if any(cells[count:]) or (len(cells) < count and not layout.is_sheet):
        raise Damage(f"the row has {len(cells)} cells, and the header {count}")
    return list(layout.read_row(dict(zip(layout.columns, cells + [""] * (count - len(cells)), strict=False)), report))


def read_parquet(
    file: BinaryIO, exports: Exports, findings: Findings, *, labels_expected: bool
) -> Iterator[list[Record]]:
    """Raises MissingExtra without pyarrow."""
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    number = 0
    try:
        table = parquet.ParquetFile(file, buffer_size=MIB, pre_buffer=False)
        if not (read_row := _reader(table.schema_arrow.names, exports, labels_expected)):
            findings.lose("row", 1, Unrecognised())
            return
        schema = arrow.schema([(column.name, _python_type(arrow, column.type)) for column in table.schema_arrow])
        for rows in table.iter_batches(64, use_threads=False):
            batch: list[Record] = []
            for row in rows.cast(schema).to_pylist(maps_as_pydicts="lossy"):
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


def _python_type(arrow: Any, kind: Any) -> Any:
    """The type whose values come out as JSON's would. Python's own times have no nanoseconds."""
    if arrow.types.is_timestamp(kind):
        return arrow.int64()
    if arrow.types.is_binary(kind):
        return arrow.string()
    if arrow.types.is_map(kind):
        return arrow.map_(_python_type(arrow, kind.key_type), _python_type(arrow, kind.item_type))
    if arrow.types.is_list(kind) or arrow.types.is_large_list(kind):
        return arrow.large_list(_python_type(arrow, kind.value_type))
    if arrow.types.is_struct(kind):
        return arrow.struct([(member.name, _python_type(arrow, member.type)) for member in kind])
    return kind
