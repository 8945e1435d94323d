"""Tables as spreadsheets save them: where the headings are, what a cell says, and text that stays text."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple
from unicodedata import normalize

from tracegrade.model.errors import InputError
from tracegrade.model.patterns import pattern

NOT_UTF8 = "not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)"

_MOST_TITLE_ROWS = 20
_ROW_NUMBERS = pattern(r"Unnamed: \d+")
_FORMULA = pattern(r"'*(\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_FAILED_FORMULA = pattern(r"#(NAME\?|(VALUE|REF|DIV/0|NUM|NULL|SPILL|ERROR)!|N/A)")
_ROUNDED = pattern(r"\d([.,]\d+)?E\+\d\d+")
_NUMBER = pattern(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)", re.IGNORECASE)
_THOUSANDS = pattern(r"[+-]?[1-9]\d{0,2},\d{3}")
# A spreadsheet saves TRUE and FALSE in its own language.
_TRUE = "true wahr vrai verdadero verdadeiro vero waar sant prawda истина"
_FALSE = "false falsch faux falso onwaar falskt fałsz ложь"
_TRUTHS = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)


class Headings(NamedTuple):
    names: list[str]
    """Empty for a column that has none."""
    delimiter: str
    row: int
    last_line: int

    def is_data(self, cells: list[str]) -> bool:
        """Not an empty row, nor the headings again where two files were joined."""
        if len(cells) > 1 and cells[1].strip() not in ("", *self.names[1:2]):
            return True
        return any(map(str.strip, cells)) and _names(cells) != self.names


def possible_headings(text: str) -> list[Headings]:
    """The first rows at each delimiter: the earliest first, and of those the one with most columns."""
    found = [headings for delimiter in ",;\t|" for headings in _first_rows(text, delimiter)]
    return sorted(found, key=lambda headings: (headings.row, -len(headings.names)))


def _first_rows(text: str, delimiter: str) -> Iterator[Headings]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for number, cells in enumerate(islice(rows, _MOST_TITLE_ROWS), 1):
            yield Headings(_names(cells), delimiter, number, rows.line_num)


def _names(cells: list[str]) -> list[str]:
    names = (cell.lstrip("\ufeff").strip().strip('"') for cell in cells)
    return ["" if _ROW_NUMBERS.fullmatch(name) else name for name in names]


def number_in(cell: str) -> float | None:
    """A number with a decimal point or comma, a percentage, or a truth value as 1 or 0. None for other text."""
    typed = normalize("NFKC", cell).replace("\u2212", "-").strip().lower()
    if _THOUSANDS.fullmatch(typed):
        raise InputError(f"{cell!r} may be a fraction or thousands: write it with a point, or without the comma")
    if found := _NUMBER.fullmatch(typed):
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1)
    return _TRUTHS.get(typed)


def why_spoiled(cell: str, *, is_id: bool = False) -> str | None:
    """What shows that a spreadsheet has replaced the text of this cell."""
    if _FAILED_FORMULA.fullmatch(cell):
        return f"{cell} is a spreadsheet's error: type the text again, after an apostrophe"
    if is_id and _ROUNDED.fullmatch(cell):
        return f"{cell!r} is an id that a spreadsheet has rounded: import that column as text"
    return None


def sheet_writer(file: IO[bytes], delimiter: str = ",") -> Any:
    """A CSV writer. Without the byte order mark, Excel would take UTF-8 for the local code page."""
    return csv.writer(codecs.getwriter("utf-8-sig")(file), delimiter=delimiter)


def quote_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula, or taking it for one's error."""
    return f"'{text}" if _needs_quoting(text) else text


def unquote_formula(cell: str) -> str:
    return cell.removeprefix("'") if _needs_quoting(cell) else cell


def _needs_quoting(text: str) -> bool:
    return bool(_FORMULA.match(text) or _FAILED_FORMULA.fullmatch(text.lstrip("'")))
