"""A check against the labels or feedback that runs carry, with the runs on which they differ."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracegrade.integrations.review.measures import Agreement, Labelled, measure
from tracegrade.integrations.review.sample import verdict_of
from tracegrade.model.annotations import Annotation, annotation_in, names_above_one, on_its_scale
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import plain_text, ratings
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import LogRecord, Record
from tracegrade.model.words import clip, count
from tracegrade.views.screen import Screen
from tracegrade.views.tables import Table

_SHOWN = 10


class Disagreement(Struct):
    trace_id: str
    span_id: str
    check_passed: bool
    reason: str
    input: str
    output: str
    comment: str


class CheckAgreement(Struct):
    check: str
    label: str
    passes: Agreement
    failures: Agreement
    """The same with a failure as the positive class."""
    unmeasured: int
    unclear: int
    """Runs whose label says neither good nor bad."""
    disagreements: list[Disagreement]

    def to_dict(self) -> dict[str, Any]:
        passes, failures = self.passes, self.failures
        estimates = {name: getattr(passes, name) for name in ("agreement", "precision", "recall", "kappa")}
        estimates |= {"failure_precision": failures.precision, "failure_recall": failures.recall}
        return {
            "check": self.check,
            "label": self.label,
            "runs": passes.labels,
            "conversations": passes.sources,
            "unmeasured": self.unmeasured,
            "unclear": self.unclear,
            "confusion": {
                name: getattr(passes, name) for name in ("true_passes", "false_passes", "false_fails", "true_fails")
            },
            **{name: estimate and estimate._asdict() for name, estimate in estimates.items()},
            "disagreements": self.disagreements,
        }


class LabelledRuns:
    """The sink that pairs a check's verdict with a label."""

    def __init__(self, check: str, label: str) -> None:
        self._check, self._label = check, label
        self._unmeasured = self._unclear = 0
        self._later: dict[tuple[str, str], list[Annotation]] = {}
        self._wide_scales: set[str] = set()

    def add_labels(self, records: Iterable[Record], graded: Iterable[CaseResult]) -> None:
        """Those given since the runs were graded. In a trace of several runs, a label must name its run's span."""
        spans: dict[str, set[str]] = {}
        for run in filter(None, (trial.run for result in graded for trial in result.final_trials)):
            spans.setdefault(run.trace_id, set()).add(run.span_id)
            self._wide_scales |= names_above_one(run.annotations)
        for record in records:
            if isinstance(record, LogRecord) and (annotation := annotation_in(record.event)):
                self._wide_scales |= names_above_one([annotation])
                own = spans.get(record.trace_id, set())
                span_id = next(iter(own)) if len(own) == 1 else record.span_id
                self._later.setdefault((record.trace_id, span_id), []).append(annotation)

    def _annotations(self, run: AgentRun) -> list[Annotation]:
        given = (*run.annotations, *self._later.get((run.trace_id, run.span_id), ()))
        known = (on_its_scale(each, self._wide_scales) for each in given)
        return [replace(each, name=self._label) for each in known if plain_text(each.name) == plain_text(self._label)]

    def has_annotation(self, run: AgentRun) -> bool:
        return bool(self._annotations(run))

    def add(self, result: CaseResult) -> bytes | None:
        rows = []
        for trial in result.final_trials:
            if not ((run := trial.run) and (annotations := self._annotations(run))):
                continue
            good, verdict = ratings(annotations, run.output).get(self._label), verdict_of(trial, self._check)
            if good is None or verdict is None:
                self._unclear += good is None
                self._unmeasured += good is not None
                continue
            comments = (each.comment for each in annotations if each.comment)
            texts = (clip(text, 300) for text in (verdict.reason, run.input or "", trial.output, next(comments, "")))
            differs = (
                None if good == verdict.passed else Disagreement(run.trace_id, run.span_id, verdict.passed, *texts)
            )
            rows.append((Labelled(run.conversation_id or trial.case_id, good, verdict.passed, verdict.score), differs))
        return msgspec.json.encode(rows) if rows else None

    def merge(self, other: "LabelledRuns") -> None:
        self._unmeasured += other._unmeasured
        self._unclear += other._unclear

    def finish(self, rows: Iterable[bytes], seed: int) -> CheckAgreement:
        decode = msgspec.json.Decoder(list[tuple[Labelled, Disagreement | None]]).decode
        pairs = [pair for row in rows for pair in decode(row)]
        if not pairs:
            raise InputError(self._why_none())
        items = [item for item, _ in pairs]
        opposites = [item._replace(label=not item.label, passed=not item.passed) for item in items]
        differing = [disagreement for _, disagreement in pairs if disagreement]
        measured = measure(items, seed), measure(opposites, seed)
        return CheckAgreement(self._check, self._label, *measured, self._unmeasured, self._unclear, differing)

    def _why_none(self) -> str:
        if self._unmeasured:
            return f"{self._check} measured none of the {count(self._unmeasured, 'run')} labelled {self._label}."
        if self._unclear:
            return f"No {self._label} label says good or bad. Write pass or fail, or a score from 0 to 1."
        return f"No run has a label called {self._label!r}. Check the name, and give a file of labels as a SOURCE too."


def print_agreement(found: CheckAgreement) -> None:
    screen, passes, failures = Screen(), found.passes, found.failures
    sample = f"{count(passes.labels, 'run')} in {count(passes.sources, 'conversation')}"
    screen.wrap(f"{found.check} against {found.label}, on {sample}.")
    if found.unmeasured or found.unclear:
        screen.wrap(f"Left out: {found.unmeasured:,} that it did not measure, {found.unclear:,} with an unclear label.")
    cells = {"passed": (passes.true_passes, passes.false_passes), "failed": (passes.false_fails, passes.true_fails)}
    rows = [(f"The check {word}", *(f"{cell:,}" for cell in row)) for word, row in cells.items()]
    screen.table(Table(("", "Labelled good", "Labelled bad"), rows))
    estimates = {
        "Agreement": passes.agreement,
        "Kappa": passes.kappa,
        "Precision: its passes that are good": passes.precision,
        "Recall: good runs that it passes": passes.recall,
        "Its failures that are bad": failures.precision,
        "Bad runs that it fails": failures.recall,
    }
    screen.table(Table(("", "With a 95% interval"), [(name, str(it or "undefined")) for name, it in estimates.items()]))
    for passed, heading in ((True, "Passed, but labelled bad"), (False, "Failed, but labelled good")):
        if differing := [each for each in found.disagreements if each.check_passed == passed]:
            screen.heading(heading)
        for each in differing[:_SHOWN]:
            screen.wrap(each.input or "(not recorded)", f"  {each.trace_id}  ", 1)
            screen.wrap(each.comment if passed else each.reason, "    ", 2)
        screen.more(len(differing), _SHOWN, "run")
