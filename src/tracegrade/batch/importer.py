"""Traces as cases, from Python."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tracegrade.batch.buckets import RunHandler, RunRecords
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.dialects import DIALECTS, Dialect
from tracegrade.importing import CaseImporter, ImportSettings, to_case
from tracegrade.model.cases import EvalCase
from tracegrade.model.runs import AgentRun
from tracegrade.model.selection import Selection
from tracegrade.pricing import PriceList
from tracegrade.sources import find_parts

Source = str | PathLike[str]


class OTLPImporter(CaseImporter):
    """Reads files, folders, patterns, URLs and backends. Runs come priced, in order of starting."""

    def __init__(
        self,
        *sources: Source | Iterable[Source],
        dialects: Iterable[Dialect] = (),
        run_span: str | None = None,
        tags: Iterable[str] = (),
        prices: Mapping[str, Mapping[str, Any]] | None = None,
        selection: Selection | None = None,
        media_dir: Source | None = None,
        workers: int | None = 1,
    ) -> None:
        """Your `dialects` take precedence over the built-in ones. `workers=None` uses every core."""
        self.sources = [s for given in sources for s in ([given] if isinstance(given, str | PathLike) else given)]
        self.problems: list[str] = []
        """After reading: what was damaged or cut."""
        settings = ImportSettings(
            (*dialects, *DIALECTS),
            run_span,
            (tags,) if isinstance(tags, str) else tuple(tags),
            selection or Selection(),
            None if media_dir is None else Path(media_dir),
        )
        self._handler = RunHandler(settings, PriceList(prices))
        self._machines = Machines(workers)

    def load(self) -> list[EvalCase]:
        return list(self)

    def __iter__(self) -> Iterator[EvalCase]:
        """The cases one at a time, in flat memory."""
        return (to_case(run, self.problems) for run in self.runs())

    def runs(self) -> Iterator[AgentRun]:
        parts = find_parts(self.sources, self._handler.settings.selection)
        with run_batch(parts, self._handler, [RunRecords()], self._machines) as batch:
            self.problems = batch.losses.sentences()
            for problem in self.problems:
                warnings.warn(problem, stacklevel=2)
            yield from batch.runs()
