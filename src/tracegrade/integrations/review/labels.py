"""Reading back the labels that people typed."""

import os

from tracegrade.files.text import text_of
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import LABEL_WORDS, label_word
from tracegrade.suite.golden.tables import read_table


def read_labels(path: str | os.PathLike[str]) -> dict[str, bool]:
    """Pass (True) or fail (False) by id. Rows that are blank or unsure are left out."""
    # Ids and labels survive any 8-bit encoding that a spreadsheet saves in, and the rest is not read.
    with text_of(path, "replace") as text:
        return _labels(text)


def _labels(text: str) -> dict[str, bool]:
    labels: dict[str, bool] = {}
    for place, entry in read_table(text):
        row = {heading.lower(): cell for heading, cell in entry.items()}
        word = label_word(row.get("label", "?"))
        if word not in LABEL_WORDS:
            raise InputError(f"{place}: the label {row['label'][:40]!r} is unclear. Write pass, fail or unsure.")
        if (label := LABEL_WORDS[word]) is None:
            continue
        if "id" not in row:
            raise InputError(f"{place} has a label and no id.")
        if labels.setdefault(row["id"].lower(), label) != label:
            raise InputError(f"{place}: {row['id']} is labelled both pass and fail. Keep one.")
    if not labels:
        raise InputError("no row has pass or fail in a column called label.")
    return labels
