"""Keeping a report in proportion. Its format holds each tool result six times, so very large ones are cut."""

from dataclasses import replace

import msgspec
from msgspec import structs

from tracegrade.importing.cases import steps_of
from tracegrade.model.cases import Snapshot, TracedCase
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import ToolUse

MAX_RESULT_BYTES = 4 << 20
"""Of all the tool results of one run."""


def trim_results(result: CaseResult) -> None:
    """After grading, which saw them whole. The stored run has a gap that says so, for whoever grades it again."""
    for trial in result.trials:
        case = trial.seen.case
        if trial.record or not isinstance(case, TracedCase) or len(trial.seen.stored_trace) <= MAX_RESULT_BYTES:
            continue
        calls = case.run.tool_calls or []
        kept = [_trimmed(use, MAX_RESULT_BYTES // len(calls)) for use in calls]
        if kept != calls:
            run = structs.replace(case.run, tool_calls=kept, gaps=sorted({*case.run.gaps, "truncated_attribute"}))
            seen = Snapshot(replace(case, recorded=run, agent_trace=steps_of(run)), trial.seen.evidence_error)
            trial.defined = seen if trial.defined is trial.seen else trial.defined
            trial.seen, trial.agent_trace = seen, seen.case.agent_trace
            result.agent_trace = result.trials[-1].agent_trace


def _trimmed(use: ToolUse, length: int) -> ToolUse:
    text = use.result if isinstance(use.result, str | None) else msgspec.json.encode(use.result).decode()
    return structs.replace(use, result=text[:length]) if text and len(text) > length else use
