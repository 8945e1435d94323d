"""Langfuse's traces, observations and scores. An observation becomes the span that Langfuse's SDK makes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.spans import STATUS_ERROR, STATUS_UNSET, TRACE_SUMMARY_ID, Attributes, Record, Span
from tracegrade.otlp.problems import Damage, Report, Unrecognised
from tracegrade.otlp.values import SPAN_DIGITS, TRACE_DIGITS
from tracegrade.sources.exports.cells import (
    Row,
    as_number,
    as_object,
    cell_text,
    flattened,
    fold,
    folded,
    foreign_id,
    judgement,
    nested,
    present,
    time_ns,
    typed,
    unquoted,
)

CUT_LENGTH = 200
"""Where the API cuts the values in an observation's metadata, unless it is asked for them by name."""

_OWN = "langfuse.observation."
_USAGE_NAMES = {
    "prompt_details.cache_read": "input_cache_read",
    "prompt_details.cache_write": "input_cache_creation",
    "completion_details.reasoning": "output_reasoning",
}
_NOT_SCORES = re.compile(
    r"(trace)?(tags|input|output|metadata.*)|tool(calls|callnames|definitions)|observations|scores|comments|corrections"
)


class _Entry(Struct, rename=fold):
    """A trace or an observation."""

    id: str
    trace_id: str = ""
    parent_observation_id: str = ""
    type: str = ""
    name: str = ""
    timestamp: Any = None
    start_time: Any = None
    end_time: Any = None
    latency: float = 0
    input: Any = None
    output: Any = None
    metadata: Any = None
    level: str = ""
    status_message: str = ""
    model: str | None = None
    provided_model_name: str | None = None
    usage_details: Any = None
    usage: Any = None
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None


class _Score(Struct, rename=fold):
    name: str
    trace_id: str = ""
    observation_id: str = ""
    subject: Row = {}
    data_type: str = ""
    value: Any = None
    string_value: str | None = None
    long_string_value: str | None = None
    comment: str | None = None
    source: str = ""
    author_user_id: str = ""
    timestamp: Any = None


def recognises(keys: frozenset[str]) -> bool:
    return _is_observation(keys) or _is_score(keys) or _is_trace(keys) or _is_download(keys)


def _is_observation(keys: frozenset[str]) -> bool:
    return {"id", "traceid", "type", "starttime"} <= keys


def _is_score(keys: frozenset[str]) -> bool:
    return {"id", "name", "datatype", "source"} <= keys


def _is_trace(keys: frozenset[str]) -> bool:
    marks = ("htmlpath", "bookmarked", "observations", "projectid", "release")
    return {"id", "timestamp"} <= keys and "traceid" not in keys and sum(mark in keys for mark in marks) > 1


def _is_download(keys: frozenset[str]) -> bool:
    return (
        "observations" in keys
        and "id" not in keys
        and ("trace" in keys or keys <= {"observations", "scores", "corrections"})
    )


def read(row: Row, report: Report) -> list[Record]:
    keys = folded(tuple(row))
    if _is_score(keys):
        return _score(typed(row, _Score))
    if _is_observation(keys):
        return _observation(row)
    # A download has its observations twice, and those inside its trace lack their content.
    trace = as_object(row.get("trace")) if _is_download(keys) else row
    observations, scores, corrections = (
        _objects(row.get(name) or trace.get(name)) for name in ("observations", "scores", "corrections")
    )
    if (
        _is_download(keys)
        and not any(_is_observation(folded(tuple(entry))) for entry in observations)
        and "timestamp" not in trace
    ):
        raise Unrecognised
    records = _trace(trace, alone=not observations) if trace else []
    records += [record for observation in observations for record in _observation(observation)]
    return records + [record for score in scores + corrections for record in _score(typed(score, _Score))]


def _objects(cell: Any) -> list[Row]:
    """A list of traces gives only the ids of their observations and scores."""
    entries = nested(cell)
    return [entry for entry in entries if type(entry) is dict] if type(entries) is list else []


def _trace(row: Row, *, alone: bool) -> list[Record]:
    trace = typed(row, _Entry)
    start = time_ns(trace.timestamp)
    end = time_ns(start + int(trace.latency * 1e9)) if 0 < trace.latency < 1e9 else start
    attributes = {
        f"{_OWN}type": "agent" if alone else "span",
        "langfuse.trace.input": _content(trace.input),
        "langfuse.trace.output": _content(trace.output),
    }
    span = _span(trace, _metadata(trace), foreign_id(trace.id, TRACE_DIGITS), TRACE_SUMMARY_ID, (start, end))
    # Its metadata repeats the attributes of one of its spans.
    span.attributes = {
        key: value for key, value in span.attributes.items() if key.startswith((_OWN, "session.", "user."))
    } | present(attributes)
    return [span, *_score_columns(row, span.trace_id, "")]


def _observation(row: Row) -> list[Record]:
    given = typed(row, _Entry)
    if not given.trace_id:
        raise Damage(f"observation {given.id[:40]} has no trace id")
    if given.id == _stand_in(given):
        return _trace(row | {"id": given.trace_id, "timestamp": given.start_time}, alone=False)
    start = time_ns(given.start_time)
    end = time_ns(given.end_time) or (start if given.type == "EVENT" else 0)
    ids = foreign_id(given.trace_id, TRACE_DIGITS), foreign_id(given.id, SPAN_DIGITS)
    span = _span(given, _metadata(given), *ids, (start, end))
    own = {
        "type": given.type.strip().lower(),
        "input": _content(given.input),
        "output": _content(given.output),
        "model.name": given.model or given.provided_model_name,
        "usage_details": cell_text(_usage(given) or None),
    }
    span.attributes |= present({f"{_OWN}{name}": value for name, value in own.items()})
    return [span, *_score_columns(row, *ids)]


def _stand_in(observation: _Entry) -> str:
    """Langfuse 4 keeps an older trace as an observation with this id, which its roots name as their parent."""
    return f"t-{observation.trace_id}"


def _span(entry: _Entry, metadata: Attributes, trace_id: str, span_id: str, times: tuple[int, int]) -> Span:
    """Langfuse keeps the attributes, resource and scope that a span came with in its metadata."""
    attributes: Attributes = {"session.id": entry.session_id, "user.id": entry.user_id}
    resource: Attributes = {"service.version": entry.release, "deployment.environment.name": entry.environment}
    for key, value in metadata.items():
        group, _, name = key.partition(".")
        if group in ("attributes", "resourceAttributes") and name:
            (attributes if group == "attributes" else resource)[name] = value
        elif group != "scope":
            attributes[f"{_OWN}metadata.{key}"] = value
    parent_id = "" if entry.parent_observation_id == _stand_in(entry) else entry.parent_observation_id
    return Span(
        trace_id,
        span_id,
        foreign_id(parent_id, SPAN_DIGITS),
        entry.name,
        *times,
        present(attributes),
        present(resource),
        status=STATUS_ERROR if entry.level == "ERROR" else STATUS_UNSET,
        status_message=entry.status_message if entry.level == "ERROR" else "",
        scope=str(metadata.get("scope.name", "")),
        scope_version=str(metadata.get("scope.version", "")),
    )


def _metadata(entry: _Entry) -> Attributes:
    given = nested(entry.metadata)
    if type(given) is not dict:
        return {}
    whole = {key: value for key, value in given.items() if not (type(value) is str and len(value) == CUT_LENGTH)}
    return flattened(
        {
            key: nested(value) if key in ("attributes", "resourceAttributes", "scope") else value
            for key, value in whole.items()
        }
    )


def _content(cell: Any) -> str | None:
    """Some exports encode text as JSON a second time."""
    return cell_text(unquoted(cell) if type(cell) is str and cell.startswith('"') else cell)


def _usage(given: _Entry) -> Row:
    """Langfuse counts each token under one name, so that "input" leaves out cached and audio tokens."""
    older = as_object(given.usage)
    counts = as_object(given.usage_details) or (older if older.get("unit") in (None, "TOKENS") else {})
    counts = {
        _USAGE_NAMES.get(name, name): int(digits)
        for name, count in counts.items()
        if (digits := str(count).removesuffix(".0")).isdecimal() and len(digits) < 16
    }
    parts = {name: count for name, count in counts.items() if name != "total"}
    inputs = sum(count for name, count in parts.items() if name.startswith(("input", "prompt", "cache")))
    outputs = sum(count for name, count in parts.items() if name.startswith(("output", "completion", "reasoning")))
    if inputs + outputs == counts.get("total") and {"input", "output"} <= counts.keys():
        counts |= {"input": inputs, "output": outputs}
    return counts if any(counts.values()) else {}


def _score(score: _Score) -> list[Record]:
    kind, subject = score.subject.get("kind"), str(score.subject.get("id") or "")
    trace_id = (
        subject
        if kind == "trace"
        else str(score.subject.get("traceId") or score.subject.get("trace_id") or score.trace_id)
    )
    if not trace_id:
        return []  # It is about a session or an experiment.
    author = score.author_user_id or score.source.lower()
    if score.data_type in ("NUMERIC", "BOOLEAN"):
        annotation = judgement(score.name.strip(), as_number(score.value, "score"), score.comment, "langfuse", author)
    else:
        label = score.string_value or score.long_string_value or cell_text(score.value)
        name = "correction" if score.data_type == "CORRECTION" else score.name
        annotation = Annotation(name, None, label, None if name == "correction" else score.comment, "langfuse", author)
    ids = (
        foreign_id(trace_id, TRACE_DIGITS),
        foreign_id(subject if kind == "observation" else score.observation_id, SPAN_DIGITS),
    )
    return [annotation_record(annotation, *ids, time_ns(score.timestamp, rough=True))]


def _score_columns(row: Row, trace_id: str, span_id: str) -> Iterator[Record]:
    """A table's export has a column for each score, with a list of its values."""
    for name in _may_be_scores(tuple(row)):
        for value in values if type(values := nested(row[name])) is list else ():
            if isinstance(value, int | float | str):
                yield annotation_record(judgement(name, value, None, "langfuse"), trace_id, span_id)


@lru_cache(maxsize=64)
def _may_be_scores(names: tuple[str, ...]) -> list[str]:
    others = _Entry.__struct_encode_fields__
    return [name for name in names if fold(name) not in others and not _NOT_SCORES.fullmatch(fold(name))]
