"""Writing a report case by case: ordinary JSON with one case per line, and what is known only at the end last."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from tracegrade.model.results import CaseResult
from tracegrade.report.format import REPORT_SCHEMA, Header, encode_case
from tracegrade.report.summary import Summary

CASE_SEPARATOR = b",\n"


class ReportWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._separator = b""
        file.write(b'{"schema":"%b","cases":[\n' % REPORT_SCHEMA.encode())

    def write(self, encoded: bytes) -> None:
        """Add a case from `encode_case`, or several that are joined by `CASE_SEPARATOR`."""
        if encoded:
            self._file.write(self._separator)
            self._file.write(encoded)
            self._separator = CASE_SEPARATOR

    def finish(self, header: Header, summary: Summary) -> None:
        rest = msgspec.json.encode({**msgspec.structs.asdict(header), "summary": summary.to_dict()})
        self._file.write(b"\n],%b\n" % msgspec.json.format(rest).removeprefix(b"{"))


def write_report(file: BinaryIO, header: Header, results: Iterable[CaseResult]) -> Summary:
    writer, summary = ReportWriter(file), Summary()
    for result in results:
        writer.write(encode_case(result))
        summary.add(result)
    writer.finish(header, summary)
    return summary
