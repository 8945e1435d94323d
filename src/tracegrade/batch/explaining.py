"""Sources to what changed in them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from os import PathLike
from typing import Any

from msgspec import structs

from tracegrade.analysis.changes import Explanation, FactRows, Traffic, explain_changes
from tracegrade.batch.diagnosing import Readable, SourcesOfCall
from tracegrade.batch.grading import Grading
from tracegrade.batch.importer import Source
from tracegrade.evaluators import EvaluatorLike, as_evaluator, with_detectors
from tracegrade.grading import Grader
from tracegrade.importing import ImportSettings
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.times import unix_ns
from tracegrade.pricing import PriceList


def explain(
    *sources: Source,
    baseline: Source | Iterable[Source] = (),
    at: datetime | None = None,
    evaluators: Iterable[EvaluatorLike] = (),
    prices: Mapping[str, Mapping[str, Any]] | None = None,
    selection: Selection | None = None,
    run_span: str | None = None,
    workers: int | None = 1,
) -> Explanation:
    """What changed since the `baseline` or `at` a time, and with neither between the two newest releases, or else
    at the moment of the largest change. The detectors and your `evaluators` are the checks that are compared."""
    earlier = [baseline] if isinstance(baseline, str | PathLike) else list(baseline)
    if earlier and at:
        raise InputError("Give a baseline or a time, not both.")
    selection = selection or Selection()
    grader = Grader(with_detectors(map(as_evaluator, evaluators)))
    return explanation_of(
        SourcesOfCall(sources, selection, workers),
        SourcesOfCall(earlier, for_baseline(selection), workers) if earlier else None,
        unix_ns(at) if at else None,
        Grading(ImportSettings(run_span=run_span), PriceList(prices), grader=grader),
    )


def explanation_of(sources: Readable, baseline: Readable | None, at_ns: int | None, grading: Grading) -> Explanation:
    traffic, lengths = Traffic(), []
    for side in filter(None, (baseline, sources)):
        its_grading = replace(grading, settings=replace(grading.settings, selection=side.selection))
        with side.read(its_grading, [facts := FactRows()]) as batch:
            traffic.extend(facts.finish(batch.rows(facts)))
        lengths.append(len(traffic))
    return explain_changes(traffic, baseline_runs=lengths[0] if baseline else None, at_ns=at_ns, prices=grading.prices)


def for_baseline(selection: Selection) -> Selection:
    """A baseline is from another time, so the other filters alone apply to it."""
    return structs.replace(selection, since_ns=None, until_ns=None)
