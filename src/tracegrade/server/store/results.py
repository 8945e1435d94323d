"""The stored result of each run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from zstandard import ZstdCompressor, decompress

from tracegrade.grading import case_result
from tracegrade.model.results import CaseResult, Trial
from tracegrade.report import decode_case, encode_case
from tracegrade.sources.store import STORE_FILE, open_for_reading

_compressor = ZstdCompressor(level=1, write_checksum=True)


class StoredResult(NamedTuple):
    awaits_judges: bool
    counted: bool
    """Whether the run's status is in the metrics. That waits for the judges, and happens once."""
    data: bytes

    @classmethod
    def of(cls, trial: Trial, *, awaits_judges: bool, counted: bool) -> "StoredResult":
        return cls(awaits_judges, counted, _compressor.compress(encode_case(case_result([trial]))))

    def load(self) -> CaseResult:
        return decode_case(decompress(self.data))


def stored_results(data: str | os.PathLike[str]) -> Iterator[CaseResult]:
    """The latest result of each run in a server's data folder. The server may be running."""
    with open_for_reading(Path(data) / STORE_FILE) as db:
        for row in db.execute("SELECT awaits_judges, counted, data FROM results ORDER BY trace, rowid"):
            yield StoredResult(*row).load()
