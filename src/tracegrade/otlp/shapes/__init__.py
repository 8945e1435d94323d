"""One JSON value to records: a module for each shape that telemetry takes in JSON."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Protocol

from msgspec import Raw
from msgspec.json import Decoder

from tracegrade.model.spans import Record
from tracegrade.otlp.problems import MAX_FAILURES_IN_A_ROW, Report, Unrecognised, refuse_padding
from tracegrade.otlp.shapes import console, jaeger, otlp, zipkin
from tracegrade.otlp.shapes.decoding import Json, decode
from tracegrade.otlp.values import deeper


class Shape(Protocol):
    def recognises(self, keys: Collection[str]) -> bool:
        """Whether an object with these keys has this shape."""

    def read(self, items: list[Json], report: Report) -> list[Record]:
        """The records of neighbouring objects of this shape."""


SHAPES: list[Shape] = [otlp, jaeger, zipkin, console]

ENVELOPES = ("data", "result", "results", "trace", "traces", "events", "logEvents")
"""Keys under which query APIs put their answer."""

_OUTLINE: "Decoder[dict[str, Raw] | list[Raw] | str | float | bool | None]" = Decoder(
    dict[str, Raw] | list[Raw] | str | float | bool | None
)


def read_value(data: bytes | bytearray, report: Report, shapes: Sequence[Shape] = SHAPES) -> list[Record]:
    """Raises Damage when nothing of the value can be read. The caller has checked that it is not crowded."""
    refuse_padding(data)
    if records := otlp.read_sound(data):
        return records
    found = _objects(data, report, shapes, 0)
    first = list(islice(found, MAX_FAILURES_IN_A_ROW))
    if first and not any(shape for shape, _ in first):
        raise Unrecognised
    for shape, run in groupby(chain(first, found), itemgetter(0)):
        if shape:
            records += shape.read([item for _, item in run], report)
        else:
            report("an item is not a trace record")
    jaeger.report_cut_traces(records, report)
    return records


def _objects(data: Json, report: Report, shapes: Sequence[Shape], depth: int) -> Iterator[tuple[Shape | None, Json]]:
    """The objects inside arrays and envelopes, each with its shape."""
    outline = decode(_OUTLINE, data)
    if isinstance(outline, list):
        for item in outline:
            yield from _objects(item, report, shapes, deeper(depth))
    elif not isinstance(outline, dict):
        yield None, data
    elif shape := next((shape for shape in shapes if shape.recognises(outline)), None):
        yield shape, data
    elif envelope := next((key for key in ENVELOPES if key in outline), None):
        if _is_partial(outline):
            report("the backend marked this answer as incomplete")
        yield from _objects(outline[envelope], report, shapes, deeper(depth))
    elif outline:
        yield None, data


def _is_partial(envelope: dict[str, Raw]) -> bool:
    tempo_status, jaeger_errors = (decode(_OUTLINE, envelope.get(key, b"null")) for key in ("status", "errors"))
    return tempo_status in ("PARTIAL", "partial", 1) or bool(jaeger_errors)
