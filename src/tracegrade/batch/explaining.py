"""Sources to what changed in them."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from os import PathLike
from typing import Any

from msgspec import structs

from tracegrade.analysis.changes import Explanation, FactRows, Traffic, explain_changes
from tracegrade.batch.grading import Grading
from tracegrade.batch.importer import Source
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.evaluators import EvaluatorLike, as_evaluator, with_detectors
from tracegrade.grading import Grader
from tracegrade.importing import ImportSettings
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.pricing import PriceList
from tracegrade.sources import find_parts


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
    grader, price_list = Grader(with_detectors(map(as_evaluator, evaluators))), PriceList(prices)
    traffic = Traffic()

    def read(names: list[Source], selection: Selection) -> int:
        grading = Grading(ImportSettings(run_span=run_span, selection=selection), price_list, grader=grader)
        with run_batch(find_parts(names, selection), grading, [facts := FactRows()], Machines(workers)) as batch:
            for sentence in batch.losses.sentences():
                warnings.warn(sentence, stacklevel=3)
            if not batch.counts.runs:
                raise InputError(f"No agent run was found in {', '.join(map(str, names))}.")
            traffic.extend(facts.finish(batch.rows(facts)))
        return len(traffic)

    selection = selection or Selection()
    baseline_runs = read(earlier, for_baseline(selection)) if earlier else None
    read(list(sources), selection)
    moment = None if at is None else at if at.tzinfo else at.replace(tzinfo=timezone.utc)
    at_ns = None if moment is None else round(moment.timestamp() * 1e6) * 1000
    return explain_changes(traffic, baseline_runs=baseline_runs, at_ns=at_ns, prices=price_list)


def for_baseline(selection: Selection) -> Selection:
    """A baseline is from another time, so the other filters alone apply to it."""
    return structs.replace(selection, since_ns=None, until_ns=None)
