"""Reading a file of golden cases."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tracegrade.files.settings import load_settings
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
_VALUE_START = re.compile(r"\S")


def format_of(suffix: str) -> str:
    if suffix.lower() not in SUFFIXES:
        raise InputError(f"the name of a file of cases must end in one of {', '.join(SUFFIXES)}.")
    return SUFFIXES[suffix.lower()]


def load_cases(path: str | os.PathLike[str]) -> list[EvalCase]:
    """The cases in a JSON Lines, JSON, YAML or CSV file, by its suffix."""
    keep_private([path := Path(path)])
    is_yaml = SUFFIXES.get(path.suffix.lower()) == "yaml"
    document = load_settings(path) if is_yaml else None
    try:
        return _cases(_entries(document or [], "case 1") if is_yaml else _text_entries(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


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


def _text_entries(path: Path) -> Iterator[tuple[str, Any]]:
    is_table = format_of(path.suffix) in ("csv", "tsv")
    text = path.read_text(encoding="utf-8-sig")
    return read_table(text) if is_table else _json_entries(text)


def _json_entries(text: str) -> Iterator[tuple[str, Any]]:
    """One JSON value after another, whether each takes a line or many."""
    decode, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        value, end = decode(text, start := found.start())
        yield from _entries(value, f"line {line}")


def _entries(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    """A list of cases, bare or under `cases`, or else one case."""
    listed = value["cases"] if isinstance(value, dict) and "cases" in value and "input" not in value else value
    if isinstance(listed, list):
        yield from ((f"case {number}", entry) for number, entry in enumerate(listed, 1))
    else:
        yield place, value
