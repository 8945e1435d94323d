"""Sources to a ranked list of problems."""

import warnings
from collections.abc import Iterable

from tracegrade.analysis.problems import Diagnosis, ProblemFinder
from tracegrade.batch.grading import Grading
from tracegrade.batch.importer import Source
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.evaluators import EvaluatorLike, as_evaluator, with_detectors
from tracegrade.grading import Grader
from tracegrade.importing import ImportSettings
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.sources import find_parts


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
    finder = ProblemFinder(examples)
    with run_batch(find_parts(list(sources), settings.selection), grading, [finder], Machines(workers)) as batch:
        for sentence in batch.losses.sentences():
            warnings.warn(sentence, stacklevel=2)
        if not batch.counts.runs:
            raise InputError("No agent run was found in the sources.")
    return finder.finish()
