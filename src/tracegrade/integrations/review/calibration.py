"""A judge against labels, and a threshold that is chosen on one half of the sources and measured on the other."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tracegrade.integrations.review.labels import read_labels
from tracegrade.integrations.review.measures import Agreement, Labelled, measure
from tracegrade.integrations.review.sample import item_id, verdict_of
from tracegrade.model.errors import InputError, import_extra
from tracegrade.model.results import CaseResult


class Calibration(NamedTuple):
    overall: Agreement
    """The judge's recorded verdicts against all the labels."""
    unmeasured: int
    """Labelled cases that the judge skipped or could not grade."""
    threshold: float | None = None
    """None, with the two below, when there are too few sources with each label."""
    held_out: Agreement | None = None
    """At that threshold, on the sources that had no part in choosing it."""
    held_out_as_graded: Agreement | None = None
    """The recorded verdicts on those same sources, to compare with."""

    def __str__(self) -> str:
        lines = [f"As graded: {self.overall}"]
        if self.unmeasured:
            lines.append(f"Labelled, but not measured by the judge: {self.unmeasured}")
        if self.threshold is None:
            lines.append("No threshold: each half of the sources needs a pass and a fail. Label more cases.")
        else:
            lines.append(f"Held out, as graded: {self.held_out_as_graded}")
            lines.append(f"Held out, at threshold {self.threshold}: {self.held_out}")
        return "\n".join(lines)


def calibrate(
    report: Iterable[CaseResult], labels: Mapping[str, bool] | str | os.PathLike[str], *, evaluator: str, seed: int = 0
) -> Calibration:
    """`labels` is the filled-in sample, or what `read_labels` made of it."""
    labels = labels if isinstance(labels, Mapping) else read_labels(labels)
    items = _labelled(report, labels, evaluator)
    overall, unmeasured = measure(items, seed), len(labels) - len(items)
    if not (halves := _halves(items, seed)):
        return Calibration(overall, unmeasured)
    choosing, held_out = halves
    threshold = _best_threshold(choosing)
    regraded = [item._replace(passed=item.score >= threshold) for item in held_out]
    return Calibration(overall, unmeasured, threshold, measure(regraded, seed), measure(held_out, seed))


def _labelled(report: Iterable[CaseResult], labels: Mapping[str, bool], evaluator: str) -> list[Labelled]:
    if not labels or not all(label in (True, False) for label in labels.values()):
        raise InputError("There must be labels, each a pass (True) or a fail (False). Fill in the label column.")
    absent, found = set(labels), dict[str, Labelled]()
    for trial in (trial for result in report for trial in result.final_trials):
        if (item := item_id(trial)) in labels and item not in found:
            absent.discard(item)
            if verdict := verdict_of(trial, evaluator):
                source = trial.case.source_id or trial.case_id
                found[item] = Labelled(source, bool(labels[item]), verdict.passed, verdict.score)
    if absent:
        raise InputError(f"The report lacks {len(absent)} of the labelled ids, such as {min(absent)!r}.")
    if not found:
        raise InputError(f"None of the labelled cases was measured by {evaluator}.")
    return [found[item] for item in sorted(found)]


def _halves(items: Sequence[Labelled], seed: int) -> list[list[Labelled]] | None:
    if any(len({item.source for item in items if item.label is label}) < 2 for label in (True, False)):
        return None
    folds = import_extra("sklearn.model_selection", "review").StratifiedGroupKFold(2, shuffle=True, random_state=seed)
    split = next(folds.split(items, [item.label for item in items], [item.source for item in items]))
    halves = [[items[index] for index in half] for half in split]
    return halves if all(len({item.label for item in half}) == 2 for half in halves) else None


def _best_threshold(items: Sequence[Labelled]) -> float:
    """The score with the best balanced accuracy. The strictest of equals."""
    roc_curve = import_extra("sklearn.metrics", "review").roc_curve
    labels, scores = [item.label for item in items], [item.score for item in items]
    wrongly_passed, rightly_passed, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    # The first threshold is infinity, which no evaluator can be given.
    return float(thresholds[1:][(rightly_passed - wrongly_passed)[1:].round(12).argmax()])
