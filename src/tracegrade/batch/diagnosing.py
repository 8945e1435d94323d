"""Sources to a ranked list of problems."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from tracegrade.analysis.problems import Diagnosis, ProblemFinder
from tracegrade.batch.buckets import RunHandler
from tracegrade.batch.grading import Grading
from tracegrade.batch.importer import Source
from tracegrade.batch.pipeline import Batch, Machines, run_batch
from tracegrade.evaluators import EvaluatorLike, as_evaluator, with_detectors
from tracegrade.grading import Grader
from tracegrade.importing import ImportSettings
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.sinks import Sink
from tracegrade.sources import find_parts


class Readable(Protocol):
    """Sources that tell of their own losses, as a command does in the terminal and a function by warnings."""

    @property
    def selection(self) -> Selection: ...

    def read(self, handler: RunHandler, sinks: Sequence[Sink[Any]]) -> AbstractContextManager[Batch]: ...


@dataclass(frozen=True)
class SourcesOfCall:
    """Those that a function was given."""

    names: Sequence[Source]
    selection: Selection
    workers: int | None

    @contextmanager
    def read(self, handler: RunHandler, sinks: Sequence[Sink[Any]]) -> Iterator[Batch]:
        with run_batch(find_parts(list(self.names), self.selection), handler, sinks, Machines(self.workers)) as batch:
            for sentence in batch.losses.sentences():
                warnings.warn(sentence, stacklevel=5)  # the line that called diagnose or explain
            if not batch.counts.runs:
                raise InputError(f"No agent run was found in {', '.join(map(str, self.names))}.")
            yield batch


def diagnose(
    *sources: Source,
    evaluators: Iterable[EvaluatorLike] = (),
    examples: int | None = 3,
    selection: Selection | None = None,
    run_span: str | None = None,
    workers: int | None = 1,
) -> Diagnosis:
    """Run the detectors, and any `evaluators` of your own, on every run. `examples=None` keeps every example."""
    if examples is not None and examples < 0:
        raise InputError(f"examples must be 0 or more, or None for all, not {examples}.")
    settings = ImportSettings(run_span=run_span, selection=selection or Selection())
    grading = Grading(settings, grader=Grader(with_detectors(map(as_evaluator, evaluators))))
    return diagnosis_of(SourcesOfCall(sources, settings.selection, workers), grading, examples)


def diagnosis_of(sources: Readable, grading: Grading, examples: int | None) -> Diagnosis:
    with sources.read(grading, [finder := ProblemFinder(examples)]):
        return finder.finish()
