"""Golden cases as spreadsheets hold them."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

from tracegrade.files.cells import quote_formula, unquote_formula
from tracegrade.model.errors import InputError
from tracegrade.suite.golden.fields import ARGUMENTS_KEY, field_name

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20
_JSON_FIELDS = ("conversation", "agent_trace", "metadata", ARGUMENTS_KEY)
_LIST_FIELDS = ("tags", "expected_tool_calls")


def read_table(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row below the headings, with its place. Empty cells are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter, heading_row, headings = _find_headings(text)
    names = [field_name(heading) for heading in headings]
    for heading in filter(None, headings):
        if headings.count(heading) > 1:
            raise InputError(f"row {heading_row}: two columns are called {heading!r}.")
    number = heading_row
    try:
        for row in islice(_rows(text, delimiter, strict=True), heading_row, None):
            number += 1
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != headings:
                yield f"row {number}", _entry(headings, names, cells, f"row {number}")
    except csv.Error as error:
        raise InputError(f"row {number + 1}: not valid CSV: {error}. Check its quotes.") from None


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_headings(text: str) -> tuple[str, int, list[str]]:
    """The first row that has an input column, split at whichever delimiter gives it most columns."""
    found = []
    for delimiter in _DELIMITERS:
        for number, row in enumerate(islice(_rows(text, delimiter, strict=False), _MOST_TITLE_ROWS), 1):
            if "input" in map(field_name, row):
                found.append((delimiter, number, [cell.strip() for cell in row]))
                break
    if not found:
        raise InputError("no row of headings has a column called input.")
    return min(found, key=lambda each: (each[1], -len(each[2])))


def _entry(headings: list[str], names: list[str | None], cells: list[str], place: str) -> dict[str, Any]:
    entry = {}
    for column, (heading, name, cell) in enumerate(zip_longest(headings, names, cells), 1):
        if cell and heading:
            entry[heading] = _value(name, cell, f"{place}: {heading}")
        elif cell and column > 1:  # A first column without a heading is a table's row numbers.
            raise InputError(f"{place}: column {column} has no heading. Quote any cell that holds the delimiter.")
    return entry


def _value(name: str | None, cell: str, place: str) -> Any:
    is_list = (name in _LIST_FIELDS and cell[0] in "[{") or (name == "context" and cell.startswith('["'))
    if not is_list and name not in _JSON_FIELDS:
        return unquote_formula(cell)
    try:
        value = json.loads(cell)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: not valid JSON: {error.msg}.") from None
    return [value] if isinstance(value, dict) and name != "metadata" else value


def write_table(entries: Iterable[dict[str, Any]], columns: list[str], delimiter: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(columns)
    writer.writerows([_cell(entry.get(column, "")) for column in columns] for entry in entries)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> str:
    return quote_formula(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
