"""Runs and results as flat tables with fixed types. What was not recorded is NULL, never 0."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from msgspec.structs import asdict

from tracegrade.integrations.datasets.parquet import COUNT, NUMBER, TEXT, TEXTS, FilePath, Row, write_rows
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult, Trial
from tracegrade.model.runs import AgentRun, Usage
from tracegrade.model.times import parse_time

_RUNS = pa.schema(
    dict.fromkeys(("case_id", "trace_id", "span_id", "service", "agent", "conversation_id"), TEXT)
    | {"started_at": pa.timestamp("ms", "UTC"), "latency_ms": NUMBER, "input": TEXT, "output": TEXT, "error": TEXT}
    | {"tools": TEXTS, "tool_calls": COUNT, "tool_errors": COUNT, "models": TEXTS, "llm_calls": COUNT}
    | dict.fromkeys(Usage.__struct_fields__, COUNT)
    | {"cost_usd": NUMBER, "gaps": TEXTS, "tags": TEXTS}
)
_RESULTS = pa.schema(
    {"case_id": TEXT, "trace_id": TEXT, "span_id": TEXT, "source_id": TEXT, "attempt": COUNT, "run_index": COUNT}
    | {"status": TEXT, "evaluator": TEXT, "outcome": TEXT, "score": NUMBER, "passed": pa.bool_(), "reason": TEXT}
    | {"tags": TEXTS}
)


def write_runs(runs: Iterable[EvalCase | AgentRun], path: FilePath) -> None:
    """A row per run, from imported cases or from run records."""
    write_rows(map(_run_row, runs), _RUNS, path)


def write_results(report: Iterable[CaseResult], path: FilePath) -> None:
    """A row per evaluator per trial, from an `EvalReport` or from `open_report`."""
    write_rows((row for result in report for row in _result_rows(result)), _RESULTS, path)


def _run_row(item: EvalCase | AgentRun) -> Row:
    run = item.run if isinstance(item, EvalCase) else item
    if run is None:
        raise InputError(f"Case {item.case_id} did not come from a trace, so it has no run.")
    calls = run.tool_calls
    statuses = None if calls is None else [call.succeeded for call in calls]
    return {
        **asdict(run),
        **asdict(run.usage),
        "case_id": item.case_id,
        "started_at": parse_time(run.started_at) if run.started_at else None,
        "tools": None if calls is None else [call.name for call in calls],
        "tool_calls": None if calls is None else len(calls),
        "tool_errors": None if statuses is None or None in statuses else statuses.count(False),
        "models": sorted({call.model for call in run.llm_calls if call.model}),
        "llm_calls": len(run.llm_calls),
    }


def _result_rows(result: CaseResult) -> Iterator[Row]:
    case = {"case_id": result.case_id, "source_id": result.source_id, "tags": result.tags}
    graded: list[Trial | CaseResult] = [*result.trials] or [result]
    for trial in graded:
        row: Row = case | {"status": trial.status}
        if isinstance(trial, Trial):
            row |= {"attempt": trial.attempt, "run_index": trial.run_index}
            if run := trial.run:
                row |= {"trace_id": run.trace_id or None, "span_id": run.span_id or None}
        if not trial.results:
            yield row
        for entry in trial.results:
            verdict = {"score": entry.score, "passed": entry.passed} if entry.measured else {}
            yield row | verdict | {"evaluator": entry.evaluator, "outcome": entry.outcome, "reason": entry.reason}
