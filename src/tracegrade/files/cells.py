"""Text that stays text in a spreadsheet."""

import re

_FORMULA = re.compile(r"'*(\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def quote_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unquote_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
