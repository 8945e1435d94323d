"""The kinds of file that commands write, each known by how it begins."""

import re
from pathlib import Path
from typing import NamedTuple

START_BYTES = 1024
_DATA = re.compile(rb'[{]|\[\s*[{"]|.*?[\x00-\x08]', re.DOTALL)


class FileKind(NamedTuple):
    called: str
    start: bytes
    """A pattern for how such a file begins."""
    suffixes: tuple[str, ...] = ()
    """Names that are enough, for a file that does not begin as data does."""

    def begins(self, start: bytes) -> bool:
        return re.match(self.start, _trimmed(start)) is not None

    def may_replace(self, path: Path) -> bool:
        """Whether the file is of this kind, or empty."""
        with path.open("rb") as file:
            start = file.read(START_BYTES)
        by_name = path.suffix.lower() in self.suffixes and not _DATA.match(_trimmed(start))
        return by_name or not start or self.begins(start)


FILE_KINDS = {
    "report": FileKind("a report", rb'\{\s*"(?:schema"\s*:\s*"multivon\.report/|(?:suite|cases|evidence_issues)"\s*:)'),
    "decision": FileKind("a decision", rb'\{\s*"(?:schema"\s*:\s*"multivon\.acceptance/|decision"\s*:)'),
    "comparison": FileKind("a comparison", rb'\{\s*"schema"\s*:\s*"tracegrade\.comparison/'),
    "html": FileKind("an HTML page", rb"(?i)<(?:!doctype html|html)", (".html", ".htm")),
    "junit": FileKind("JUnit XML", rb"(?:<\?xml[^>]*>\s*)?<testsuite"),
    "markdown": FileKind("Markdown", rb"## ", (".md", ".markdown")),
    "csv": FileKind("a CSV of results", rb"case_id,run,status,"),
    "cases": FileKind("a file of cases", rb'(?:\[\s*)?\{\s*"(?:case_id|input)":|- case_id:|case_id[,\t]input[,\t]'),
    "table": FileKind("a table", rb"PAR1", (".csv",)),
}


def _trimmed(start: bytes) -> bytes:
    return start.removeprefix(b"\xef\xbb\xbf").lstrip()
