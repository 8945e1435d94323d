"""LangSmith's run records and feedback. A run becomes the span that LangSmith's own OpenTelemetry export makes."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.spans import STATUS_ERROR, STATUS_UNSET, Attributes, Record, Span
from tracegrade.otlp.problems import Damage, Report
from tracegrade.otlp.values import SPAN_DIGITS, TRACE_DIGITS, deeper
from tracegrade.sources.exports.cells import (
    Row,
    as_array,
    as_object,
    cell_text,
    fold,
    foreign_id,
    judgement,
    nested,
    present,
    time_ns,
    typed,
)

MAX_OPEN_RUNS = 10_000

_LISTS = ("post", "patch", "runs")
_ANSWER_KEYS = ("output", "outputs", "answer", "response", "content", "text")


class _Run(Struct, rename=fold):
    name: str = ""
    run_type: str = ""
    trace_id: str = ""
    parent_run_id: str = ""
    dotted_order: str = ""
    start_time: Any = None
    end_time: Any = None
    error: str = ""
    inputs: Any = None
    outputs: Any = None
    extra: Any = None
    metadata: Any = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_token_details: Any = None
    completion_token_details: Any = None
    feedback_stats: Any = None
    child_runs: Any = None


class _Feedback(Struct, rename=fold):
    key: str
    run_id: str = ""
    trace_id: str = ""
    score: float | bool | None = None
    value: Any = None
    comment: str | None = None
    correction: Any = None
    feedback_source: Any = None
    created_at: Any = None


def recognises(keys: frozenset[str]) -> bool:
    is_run = not keys.isdisjoint(("id", "runid")) and ("dottedorder" in keys or {"runtype", "starttime"} <= keys)
    is_patch = {"operation", "id", "endtime"} <= keys
    is_list = keys == {"post", "patch"} or {"runs", "cursors"} <= keys
    return is_run or is_patch or is_list or {"key", "runid", "feedbacksource"} <= keys


class Runs:
    """A run may be two rows, a post as it starts and a patch as it ends, so the first waits for the second."""

    def __init__(self) -> None:
        self._open: dict[str, Row] = {}

    def read(self, row: Row, report: Report) -> list[Record]:
        if "feedback_source" in row:
            return _feedback(typed(row, _Feedback))
        if "post" in row or "cursors" in row:  # a batch that was sent, or the answer to a query
            rows = [as_object(run) | {"operation": name} for name in _LISTS for run in as_array(row.get(name))]
            return [record for run in rows for record in self._read_run(run, report)]
        return self._read_run(row, report)

    def _read_run(self, row: Row, report: Report) -> list[Record]:
        earlier = self._open.pop(run_id := _id_of(row), None)
        run = (earlier or {}) | {key: cell for key, cell in row.items() if cell not in (None, "", {})}
        awaits_patch = not earlier and row.get("operation") == "post" and not (run.get("outputs") or run.get("error"))
        if run.get("end_time") and run.get("run_type") and not awaits_patch:
            return list(_records(run))
        self._open[run_id] = run
        return self._close(next(iter(self._open)), report) if len(self._open) > MAX_OPEN_RUNS else []

    def finish(self, report: Report) -> list[Record]:
        return [record for run_id in list(self._open) for record in self._close(run_id, report)]

    def _close(self, run_id: str, report: Report) -> list[Record]:
        try:
            return list(_records(self._open.pop(run_id)))
        except Damage as damage:
            report(f"run {run_id[:40]} was left out: {damage}")
            return []


def _id_of(row: Row) -> str:
    if not (run_id := row.get("id") or row.get("run_id")):
        raise Damage("it has no id")
    return str(run_id)


def _records(row: Row, trace_id: str = "", depth: int = 0) -> Iterator[Record]:
    run, run_id = typed(row, _Run), _id_of(row)
    run.run_type = run.run_type.strip().lower()
    if not run.run_type:
        raise Damage("it has a patch, and no post in this file")
    root_id = run.dotted_order.partition(".")[0].partition("Z")[2] or (trace_id if run.parent_run_id else run_id)
    if not (trace_id := foreign_id(run.trace_id or root_id, TRACE_DIGITS)):
        raise Damage("it has no trace id")
    span_id, parent_id = foreign_id(run_id, SPAN_DIGITS), foreign_id(run.parent_run_id, SPAN_DIGITS)
    times = time_ns(run.start_time), time_ns(run.end_time)
    status = STATUS_ERROR if run.error else STATUS_UNSET
    yield Span(trace_id, span_id, parent_id, run.name, *times, _attributes(run), {}, [], status, run.error)
    for name, stats in as_object(run.feedback_stats).items():
        mean = as_object(stats).get("avg")
        for value in as_object(as_object(stats).get("values")) if mean is None else [mean]:
            yield annotation_record(judgement(name, value, None, "langsmith"), trace_id, span_id)
    for child in as_array(run.child_runs):
        yield from _records({"parent_run_id": run_id} | as_object(child), trace_id, deeper(depth))


def _attributes(run: _Run) -> Attributes:
    extra = as_object(run.extra)
    metadata = as_object(run.metadata) | as_object(extra.get("metadata"))
    attributes = {f"langsmith.metadata.{key}": cell_text(value) for key, value in metadata.items()}
    attributes |= {
        "langsmith.span.kind": run.run_type,
        "gen_ai.prompt": cell_text(run.inputs),
        "gen_ai.completion": cell_text(run.outputs),
    }
    if run.run_type == "tool":
        attributes["gen_ai.tool.call.id"] = extra.get("tool_call_id")
        attributes["gen_ai.prompt"] = cell_text(_arguments(nested(run.inputs)))
    elif run.run_type in ("llm", "embedding"):
        settings = as_object(extra.get("invocation_params"))
        attributes["gen_ai.request.model"] = (
            metadata.get("ls_model_name") or settings.get("model") or settings.get("model_name")
        )
        attributes["gen_ai.tool.definitions"] = cell_text(settings.get("tools"))
        # The other kinds of run hold the sum of their children's counts.
        if run.prompt_tokens or run.completion_tokens:
            attributes["langsmith.metadata.usage_metadata"] = cell_text(
                {
                    "input_tokens": run.prompt_tokens,
                    "output_tokens": run.completion_tokens,
                    "input_token_details": as_object(run.prompt_token_details),
                    "output_token_details": as_object(run.completion_token_details),
                }
            )
    return present(attributes)


def _arguments(inputs: Any) -> Any:
    """LangChain records a tool's arguments as their repr, under "input"."""
    if type(inputs) is dict and inputs.keys() == {"input"} and type(inner := nested(inputs["input"])) is dict:
        return inner
    return inputs


def _feedback(given: _Feedback) -> list[Record]:
    if not given.run_id:
        return []  # It is about a whole project or experiment.
    source = as_object(given.feedback_source)
    author = cell_text(source.get("user_name") or source.get("user_id") or source.get("type"))
    score, label, corrected = given.score, given.value, nested(given.correction)
    if type(corrected) is dict and "score" in corrected:  # It corrects an evaluator, not the answer.
        score, label, corrected = corrected["score"], None, None
    while type(corrected) is dict and len(corrected) == 1 and (key := next(iter(corrected))) in _ANSWER_KEYS:
        corrected = corrected[key]
    annotation = judgement(given.key, label if score is None else score, given.comment, "langsmith", author)
    annotations = [replace(annotation, label=label) if type(label) is str else annotation]
    if corrected:
        annotations.append(Annotation("correction", None, None, cell_text(corrected), "langsmith", author))
    ids = foreign_id(given.trace_id or given.run_id, TRACE_DIGITS), foreign_id(given.run_id, SPAN_DIGITS)
    return [annotation_record(one, *ids, time_ns(given.created_at, rough=True)) for one in annotations]
