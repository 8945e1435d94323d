"""Other tools' exports: a module for each tool, which turns rows into spans and annotations.

A row is a JSON object, or a line of a table. Its keys say whose it is, whatever kind of file holds it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeAlias

from msgspec.json import Decoder

from tracegrade.files.cells import NOT_UTF8
from tracegrade.model.spans import Record
from tracegrade.otlp.budget import SPARSE_BYTES
from tracegrade.otlp.containers import json_text
from tracegrade.otlp.containers.json_scanner import Scanner
from tracegrade.otlp.cursor import Cursor, Findings
from tracegrade.otlp.problems import Damage, Report, Unrecognised
from tracegrade.otlp.shapes import SHAPES, Shape, read_value
from tracegrade.otlp.shapes.decoding import Json, decode
from tracegrade.otlp.values import whole_utf8
from tracegrade.sources.exports import (
    clickhouse,
    cloudwatch,
    feedback,
    langfuse,
    langsmith,
    mlflow,
    phoenix,
    transcripts,
)
from tracegrade.sources.exports.cells import Row, folded

RowReader: TypeAlias = Callable[[Row, Report], Iterable[Record]]
"""Raises Damage for a row that is lost, and Unrecognised for one that proves to be something else."""

_KINDS: dict[str, Callable[[frozenset[str]], bool]] = {
    "clickhouse": clickhouse.recognises,
    "cloudwatch": cloudwatch.recognises,
    "cloudwatch event": cloudwatch.recognises_event,
    "mlflow": mlflow.recognises,
    "phoenix": phoenix.recognises,
    "langsmith": langsmith.recognises,
    "langfuse": langfuse.recognises,
    "feedback": feedback.recognises,
    "transcripts": transcripts.recognises,
}
DOUBTFUL = ("cloudwatch event", "transcripts")
"""Kinds whose keys are common in other data too."""
READ_IN_ORDER = ("langsmith", "transcripts")
"""Kinds whose rows depend on earlier rows, so that workers cannot share a file."""

_SAVED_BY_HAND = ("feedback", "transcripts")
"""A broken character in these shows a file in a Windows code page, and in telemetry only a cut text."""
_OPENS_ROW = re.compile(rb'\{\s*"(?!resource_?[sSlLmM]|batches|data")')
"""Spares a large request or envelope from being decoded in vain."""
_ROW = Decoder(dict[str, Any])


@lru_cache(maxsize=256)
def _kind_of(keys: tuple[str, ...]) -> str | None:
    return next((kind for kind, recognises in _KINDS.items() if recognises(folded(keys))), None)


def kind_of(keys: Collection[str]) -> str | None:
    return _kind_of(tuple(keys)) if len(keys) < 5000 else None


class Exports:
    """Reads the rows of one stream. It is also the JSON shape of them all."""

    def __init__(self) -> None:
        self.shapes: list[Shape] = [self, *SHAPES]
        self.passed_over = False
        """Whether a row was an application's own log line, which is neither telemetry nor a loss."""
        self._runs = langsmith.Runs()
        self.readers: dict[str | None, RowReader] = {
            None: _unrecognised,
            "clickhouse": clickhouse.read,
            "cloudwatch": cloudwatch.read,
            "cloudwatch event": self._read_event,
            "mlflow": mlflow.read,
            "phoenix": phoenix.read,
            "langsmith": self._runs.read,
            "langfuse": langfuse.read,
            "feedback": feedback.read,
            "transcripts": transcripts.Conversations().read,
        }

    def recognises(self, keys: Collection[str]) -> bool:
        return kind_of(keys) is not None

    def read_json(self, cursor: Cursor, findings: Findings) -> Iterator[list[Record]]:
        """Lines that are each a sound row are decoded once. From the first that is not, any JSON may follow."""
        scanner = Scanner(cursor)
        while (end := scanner.line_end(SPARSE_BYTES)) and _OPENS_ROW.match(cursor.data, cursor.position):
            try:
                row = _ROW.decode(memoryview(cursor.data)[cursor.position : end])
            except (ValueError, RecursionError):
                break
            if not (kind := kind_of(row)):
                break
            line = scanner.line
            scanner.pass_line(end)
            yield findings.read("line", line, partial(self._read_row, kind, row))
        yield from json_text.read_from(scanner, findings, self.shapes)

    def _read_row(self, kind: str | None, row: Row, report: Report) -> list[Record]:
        try:
            return list(self.readers[kind](row, report))
        except Unrecognised:
            raise
        except Damage as damage:
            report(f"a row was left out: {damage}")
            return []

    def read(self, items: list[Json], report: Report) -> list[Record]:
        records: list[Record] = []
        for item in items:
            try:
                row = decode(_ROW, item)
                records += self._read_row(kind := kind_of(row), row, report)
                if kind in _SAVED_BY_HAND and whole_utf8(memoryview(item)) != memoryview(item):
                    report(f"characters were lost, as it is {NOT_UTF8}")
            except Damage as damage:
                if isinstance(damage, Unrecognised) and not records:
                    raise
                report(f"a row was left out: {damage}")
        return records

    def finish(self, report: Report) -> list[Record]:
        """What was waiting for a later row."""
        return self._runs.finish(report)

    def _read_event(self, row: Row, report: Report) -> list[Record]:
        if message := cloudwatch.telemetry_in(row):
            return read_value(message, report, self.shapes)
        self.passed_over = True
        return []


def _unrecognised(row: Row, report: Report) -> list[Record]:
    """Mending a row's JSON takes out its nulls, and with them perhaps a key that it was known by."""
    raise Unrecognised
