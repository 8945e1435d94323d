"""The terminal's answer to `runs --trace ID --spans`."""

from tracegrade.importing.readings import SpanReading
from tracegrade.model.words import one_line
from tracegrade.views.screen import Screen

_DEEPEST_INDENT = 12
_VALUE_CHARS = 60


def print_spans(readings: list[SpanReading]) -> None:
    screen = Screen()
    several_runs = len({reading.run for reading in readings} - {None}) > 1
    for reading in readings:
        indent = "  " * min(reading.depth, _DEEPEST_INDENT)
        run = f", in run {reading.run}" if several_runs and reading.run else ""
        screen.wrap(f"{one_line(reading.name, _VALUE_CHARS)} ({reading.span_id}): {reading.read_as}{run}", indent)
        lead = f"{indent}  | "
        if reading.dialects and reading.fields:
            screen.wrap(f"read by: {', '.join(reading.dialects)}", lead)
        for field in reading.fields:
            source = f", from {field.source}" if field.source else ""
            screen.wrap(f"{field.name}: {one_line(field.value, _VALUE_CHARS)}{source}", lead)
        for key, size in reading.unread.items():
            screen.wrap(f"not read: {key} ({size:,} characters)", lead)
