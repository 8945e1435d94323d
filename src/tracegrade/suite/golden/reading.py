"""Reading a file of golden cases."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tracegrade.files.text import json_values, parse_yaml, text_of
from tracegrade.files.writing import keep_private
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.suite.golden.fields import read_entry
from tracegrade.suite.golden.tables import read_table

SUFFIXES = {
    ".jsonl": "lines",
    ".ndjson": "lines",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "csv",
    ".tsv": "tsv",
}


def format_of(suffix: str) -> str:
    if suffix.lower() not in SUFFIXES:
        raise InputError(f"the name of a file of cases must end in one of {', '.join(SUFFIXES)}.")
    return SUFFIXES[suffix.lower()]


def load_cases(path: str | os.PathLike[str]) -> list[EvalCase]:
    """The cases in a JSON Lines, JSON, YAML or CSV file, by its suffix."""
    keep_private([path := Path(path)])
    # A workbook is told that its name is wrong, and not its encoding.
    with text_of(path, "strict" if path.suffix.lower() in ("", *SUFFIXES) else "replace") as text:
        return _cases(_entries_in(text, format_of(path.suffix or ".jsonl")))


def _cases(entries: Iterator[tuple[str, Any]]) -> list[EvalCase]:
    cases: list[EvalCase] = []
    places: dict[str, str] = {}
    for place, entry in entries:
        cases.append(case := read_entry(entry, place))
        if case.case_id in places:
            raise InputError(f"{places[case.case_id]} and {place} have the same id, {case.case_id!r}.")
        if case.case_id:
            places[case.case_id] = place
    if not cases:
        raise InputError("it holds no cases.")
    return cases


def _entries_in(text: str, kind: str) -> Iterator[tuple[str, Any]]:
    if kind in ("csv", "tsv"):
        return read_table(text)
    if kind == "yaml":
        return _entries(parse_yaml(text) or [], "case 1")
    return (entry for line, value in json_values(text) for entry in _entries(value, f"line {line}"))


def _entries(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    """A list of cases, bare or under `cases`, or else one case."""
    listed = value["cases"] if isinstance(value, dict) and "cases" in value and "input" not in value else value
    if isinstance(listed, list):
        yield from ((f"case {number}", entry) for number, entry in enumerate(listed, 1))
    else:
        yield place, value
