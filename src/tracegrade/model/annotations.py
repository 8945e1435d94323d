"""Feedback, labels and other tools' scores. They travel beside spans, as the conventions' evaluation events."""

import math
import re
from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct, structs

from tracegrade.model.spans import Event, LogRecord, Record, Span

EVALUATION_EVENT = "gen_ai.evaluation.result"

_NAME, _SCORE = "gen_ai.evaluation.name", "gen_ai.evaluation.score.value"
_TEXTS = {
    "label": "gen_ai.evaluation.score.label",
    "comment": "gen_ai.evaluation.explanation",
    "source": "tracegrade.annotation.source",
    "author": "tracegrade.annotation.author",
}
_UNKNOWN_SCALE = "unknown scale"
_NONZERO_HEX = re.compile("(?!0*$)[0-9a-f]+")
_EPOCH = datetime(1970, 1, 1)


class Annotation(Struct, frozen=True, gc=False):
    name: str
    score: float | None = None
    label: str | None = None
    comment: str | None = None
    source: str | None = None
    """Where it came from, such as api, csv or langfuse."""
    author: str | None = None
    created_at: str | None = None
    """UTC, as in 2027-01-02T13:05:09.123Z."""


def whole_id(text: str, digits: int) -> str | None:
    """The trace or span that feedback is about. A shortened id would match nothing, and so be lost unnoticed."""
    bare = text.strip().lower().removeprefix("0x").removeprefix("tr-").replace("-", "")
    return bare if len(bare) == digits and _NONZERO_HEX.fullmatch(bare) else None


def annotation_record(annotation: Annotation, trace_id: str, span_id: str = "", time_ns: int = 0) -> LogRecord:
    """The record that carries an annotation to its trace. `time_ns` becomes its `created_at`."""
    given = {_NAME: annotation.name, _SCORE: annotation.score}
    given |= {key: getattr(annotation, field) for field, key in _TEXTS.items()}
    attributes = {key: value for key, value in given.items() if value is not None}
    return LogRecord(trace_id, span_id, Event(EVALUATION_EVENT, time_ns, attributes))


def wide_scales_in(records: Iterable[Record]) -> set[str]:
    events = [event for it in records for event in (it.events if isinstance(it, Span) else (it.event,))]
    return names_above_one(annotation_in(event) for event in events if event.name == EVALUATION_EVENT)


def names_above_one(annotations: Iterable[Annotation | None]) -> set[str]:
    return {said.name for said in annotations if said and (said.score or 0) > 1}


def on_its_scale(annotation: Annotation, wide_scales: Container[str]) -> Annotation:
    """A score of 1 is the best from 0 to 1, and the worst from 1 to 5. A greater one of that name shows the doubt."""
    name, reads_as_good = annotation.name, annotation.label is None and 0.5 <= (annotation.score or 0) <= 1
    in_doubt = reads_as_good and "thumb" not in name.lower() and name in wide_scales  # a thumb has only two values
    return structs.replace(annotation, label=_UNKNOWN_SCALE) if in_doubt else annotation


def as_given(annotation: Annotation) -> Annotation:
    """The reverse of `on_its_scale`."""
    return structs.replace(annotation, label=None) if annotation.label == _UNKNOWN_SCALE else annotation


def annotation_in(event: Event) -> Annotation | None:
    """None for any other event, for one that does not say what was evaluated, and for tracegrade's own results."""
    name, score = event.attributes.get(_NAME), event.attributes.get(_SCORE)
    if event.name != EVALUATION_EVENT or not isinstance(name, str) or "tracegrade.outcome" in event.attributes:
        return None
    texts = {
        field: str(event.attributes[key]) for field, key in _TEXTS.items() if event.attributes.get(key) is not None
    }
    return Annotation(
        name,
        _number(score),
        created_at=timestamp(event.time_ns) if event.time_ns else None,
        **texts,
    )


def _number(score: object) -> float | None:
    """Some backends turn numbers into text."""
    try:
        number = float(score) if isinstance(score, int | float | str) else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def timestamp(time_ns: int) -> str:
    minutes, ms = divmod(time_ns // 1_000_000, 60_000)
    return f"{_minute(minutes)}:{ms // 1000:02}.{ms % 1000:03}Z"


@lru_cache(maxsize=4096)
def _minute(minutes: int) -> str:
    return (_EPOCH + timedelta(minutes=minutes)).isoformat("T", "minutes")
