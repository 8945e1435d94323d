"""A check on what people said of a run."""

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.wording import listed_names
from tracegrade.model.cases import EvalCase
from tracegrade.model.feedback import ratings
from tracegrade.model.results import EvalResult


class NoBadFeedback(Evaluator):
    """No thumb, rating or label calls the run bad. `labels` names the annotations that count: by default, all."""

    name = "no_bad_feedback"
    needs_output = False

    def __init__(self, labels: str | list[str] | None = None) -> None:
        super().__init__(1.0)
        self.labels = None if labels is None else listed_names(labels, "labels")

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        said = run.annotations if (run := case.run) else []
        if self.labels is not None:
            wanted = {label.casefold() for label in self.labels}
            said = [each for each in said if each.name.casefold() in wanted]
        if not (run and said):
            return self._skipped("The run was not rated.")
        if not (rated := ratings(said, run.output)):
            return self._skipped("No annotation says good or bad on a known scale.")
        bad = sorted(name for name, good in rated.items() if not good)
        return self._result(0, f"Rated bad by {', '.join(bad)}.", cause=bad[0]) if bad else self._result(1)
