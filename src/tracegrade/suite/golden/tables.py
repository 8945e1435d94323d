"""Golden cases as spreadsheets hold them."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

from tracegrade.files.cells import possible_headings, quote_formula, sheet_writer, unquote_formula, why_spoiled
from tracegrade.files.text import json_fault, parse_json
from tracegrade.model.errors import InputError
from tracegrade.suite.golden.fields import ARGUMENTS_KEY, field_name

_JSON_FIELDS = ("conversation", "agent_trace", "metadata", ARGUMENTS_KEY)
_LIST_FIELDS = ("tags", "expected_tool_calls")


def read_table(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row below the headings, with its place. Empty cells are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    headings = next((row for row in possible_headings(text) if "input" in map(field_name, row.names)), None)
    if headings is None:
        raise InputError("no row of headings has a column called input.")
    fields, number = [field_name(name) for name in headings.names], headings.row
    for name in filter(None, headings.names):
        if headings.names.count(name) > 1:
            raise InputError(f"row {number}: two columns are called {name!r}.")
    rows = csv.reader(io.StringIO(text), delimiter=headings.delimiter, skipinitialspace=True, strict=True)
    try:
        for row in islice(rows, headings.row, None):
            number += 1
            if headings.is_data(row):
                yield f"row {number}", _entry(headings.names, fields, [cell.strip() for cell in row], f"row {number}")
    except csv.Error as error:
        raise InputError(f"row {number + 1}: not valid CSV: {error}. Check its quotes.") from None


def _entry(headings: list[str], names: list[str | None], cells: list[str], place: str) -> dict[str, Any]:
    entry = {}
    for column, (heading, name, cell) in enumerate(zip_longest(headings, names, cells), 1):
        if cell and heading:
            entry[heading] = _value(name, cell, f"{place}: {heading}")
        elif cell and column > 1:  # A first column without a heading is a table's row numbers.
            raise InputError(f"{place}: column {column} has no heading. Quote any cell that holds the delimiter.")
    return entry


def _value(name: str | None, cell: str, place: str) -> Any:
    if name and (cause := why_spoiled(cell, is_id=name.endswith("_id"))):
        raise InputError(f"{place}: {cause}.")
    is_list = (name in _LIST_FIELDS and cell[0] in "[{") or (name == "context" and cell.startswith('["'))
    if not is_list and name not in _JSON_FIELDS:
        return unquote_formula(cell)
    try:
        value = parse_json(cell)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: {json_fault(error)}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return [value] if isinstance(value, dict) and name != "metadata" else value


def write_table(entries: Iterable[dict[str, Any]], columns: list[str], delimiter: str) -> bytes:
    writer = sheet_writer(file := io.BytesIO(), delimiter)
    writer.writerow(columns)
    writer.writerows([_cell(entry.get(column, "")) for column in columns] for entry in entries)
    return file.getvalue()


def _cell(value: object) -> str:
    return quote_formula(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
