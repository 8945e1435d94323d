"""A sample for people to label. Nothing in it, not even its order, tells what the judge said."""

import heapq
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tracegrade.evaluators.evidence import tool_history
from tracegrade.files.cells import sheet_writer
from tracegrade.files.writing import atomic_write
from tracegrade.media import media_of
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.results import CaseResult, EvalResult, Trial, check_outcome
from tracegrade.views.spreadsheet import inert

_COLUMNS = ("id", "label", "notes", "input", "output", "expected_output", "earlier", "sources", "actions", "media")


def export_sample(
    report: Iterable[CaseResult], path: str | os.PathLike[str], *, evaluator: str, size: int = 100, seed: int = 0
) -> int:
    """Write a CSV of up to `size` cases that the evaluator measured, and return how many."""
    if size < 1:
        raise InputError(f"size must be 1 or more, not {size}.")
    if Path(path).exists():
        raise InputError(f"{path} exists and may hold labels. Move it, or choose another name.")
    chosen = heapq.nsmallest(size, _one_per_case(report, evaluator), key=lambda trial: digest([seed, item_id(trial)]))
    rows = {item_id(trial): trial for trial in chosen}
    with atomic_write(path) as file:
        writer = sheet_writer(file)
        writer.writerow(_COLUMNS)
        writer.writerows([item, "", "", *map(inert, _evidence(trial))] for item, trial in rows.items())
    return len(rows)


def item_id(trial: Trial) -> str:
    """Names what a person saw, so a label outlives regrading. The letter keeps a spreadsheet from reading a number."""
    return f"r{digest([trial.case_id, *_evidence(trial)])[:16]}"


def verdict_of(trial: Trial, evaluator: str) -> EvalResult | None:
    if check_outcome(evaluator, [trial]) not in ("pass", "fail"):
        return None
    return next(result for result in trial.results if result.evaluator == evaluator)


def _one_per_case(report: Iterable[CaseResult], evaluator: str) -> Iterator[Trial]:
    measured: set[str] = set()
    for result in report:
        measured.update(entry.evaluator for trial in result.final_trials for entry in trial.results if entry.measured)
        if trial := next((trial for trial in result.final_trials if verdict_of(trial, evaluator)), None):
            yield trial
    if evaluator not in measured:
        hint = suggest(evaluator, measured) if measured else ""
        raise InputError(f"The report has no trial that {evaluator} measured. {hint}".strip())


def _evidence(trial: Trial) -> list[str]:
    case = trial.evaluation_case
    turns = (f"{turn.get('role')}: {turn.get('content')}" for turn in case.conversation or ())
    context = [case.context] if isinstance(case.context, str) else case.context or []
    media = (item.digest or item.uri or "not recorded" for item in media_of(case))
    texts = [case.input, trial.output, case.expected_output or ""]
    return texts + ["\n".join(lines) for lines in (turns, context, _tool_calls(trial), media)]


def _tool_calls(trial: Trial) -> Iterator[str]:
    history = tool_history(trial.evaluation_case)
    for call in history.calls if history else ():
        outcome = {"error": call.error} if call.error else call.result
        arguments, result = (json.dumps(part, ensure_ascii=False, sort_keys=True) for part in (call.arguments, outcome))
        yield f"{call.name} {arguments} -> {result}"
    if not (history and history.complete):
        yield "(not fully recorded)"
