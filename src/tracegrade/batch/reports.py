"""A saved report to sinks, on every core."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tracegrade.batch.pool import BYTES_PER_WORKER, Pool, cores
from tracegrade.report import Header, ReportReader
from tracegrade.sinks import Sink, Spool, add_all

_MOST_WORKERS = 8


@dataclass(frozen=True)
class _Reading:
    """Finding the cases is a small part of reading them, so each worker finds them all and checks its own."""

    report: ReportReader
    empty_sinks: bytes
    folder: Path
    workers: int

    def fill(self, worker: int) -> tuple[Sequence[Sink[Any]], list[Path], Header]:
        sinks, report = pickle.loads(self.empty_sinks), self.report
        own = ((index, data) for index, data in enumerate(report.stored_cases()) if index % self.workers == worker)
        cases = ((b"%012d" % index, report.decode(index, data)) for index, data in own)
        return sinks, add_all(sinks, cases, self.folder / str(worker)), report.header


@contextmanager
def filled_from(sinks: Sequence[Sink[Any]], report: ReportReader) -> Iterator[Spool]:
    """As `sinks.filled`. The report's header is known afterwards."""
    size = report.path.stat().st_size if report.path.is_file() else 0
    workers = max(1, min(cores(), _MOST_WORKERS, size // BYTES_PER_WORKER))
    with TemporaryDirectory(prefix="tracegrade-") as name:
        spool, reading = Spool(sinks), _Reading(report, pickle.dumps(sinks), Path(name), workers)
        with closing(Pool(reading, reading.folder, workers, lambda _: None)) as pool:
            for theirs, paths, header in pool.map(_Reading.fill, range(workers), size):
                report.header = header
                for sink, other, files, path in zip(sinks, theirs, spool.files, paths, strict=True):
                    sink.merge(other)
                    files.append(path)
        yield spool
