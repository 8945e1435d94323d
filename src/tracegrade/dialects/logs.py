"""Log records as part of their trace."""

from collections.abc import Callable
from functools import cache, partial

from msgspec.structs import replace

from tracegrade.dialects import aws, claude_code, codex
from tracegrade.dialects.genai import OPERATIONS
from tracegrade.dialects.genai_events import CONTENT_EVENTS, DETAILS
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_text
from tracegrade.model.spans import Event, LogRecord, Span

UNKNOWN_PARENT = "unknown"
_TURN_RECORDS = claude_code.TURN_RECORDS | codex.TURN_RECORDS
_TOOL_RECORDS = claude_code.TOOL_RECORDS | codex.TOOL_RECORDS
_CALL_IDS = ("tool_use_id", "call_id")


def attach_logs(spans: dict[str, Span], logs: list[LogRecord]) -> None:
    """Give each span its content records as events. A call that only records describe gets a span made from them."""
    events: dict[str, list[Event]] = {}
    seen: dict[tuple[str, str, int], list[Event]] = {}
    by_call = cache(partial(_spans_by_call, spans))
    for log in sorted(logs, key=lambda log: log.event.time_ns):
        event = log.event
        if event.name not in CONTENT_EVENTS:
            _attach_own_record(spans, log, by_call)
        else:
            same_moment = seen.setdefault((log.span_id, event.name, event.time_ns), [])
            if event not in same_moment[-50:]:
                same_moment.append(event)
                events.setdefault(log.span_id, []).append(event)
    for span_id, found in events.items():
        span = spans.get(span_id)
        details = [event for event in found if event.name == DETAILS]
        if span is None:
            spans[span_id] = _span_of(logs[0].trace_id, span_id, UNKNOWN_PARENT, found, details)
        elif details and not _is_model_call(span) and all(_has_usage(event) for event in details):
            for event in details:
                call_id = f"{event.time_ns:016x}"
                spans[call_id] = _span_of(span.trace_id, call_id, span_id, [event], [event])
        else:
            attributes = span.attributes
            if details and not _has_usage(span):
                attributes = {**details[-1].attributes, **attributes}
            spans[span_id] = replace(span, attributes=attributes, events=span.events + found)


def _attach_own_record(spans: dict[str, Span], log: LogRecord, by_call: Callable[[], dict[object, str]]) -> None:
    """Records in a producer's own form go to the span that they are about, which need not be the one that they name."""
    event, span = log.event, spans.get(log.span_id)
    marks = {}
    if event.name in _TOOL_RECORDS:
        span = spans.get(by_call().get(as_text(first_of(event.attributes, *_CALL_IDS)), log.span_id))
    elif event.name in _TURN_RECORDS:
        span = _turn_around(span, spans)
    elif aws.holds_moved_content(event):
        marks = {aws.MOVED_CONTENT: True}
    else:
        return
    if span and event not in span.events[-50:]:
        spans[span.span_id] = replace(span, attributes=span.attributes | marks, events=[*span.events, event])


def _spans_by_call(spans: dict[str, Span]) -> dict[object, str]:
    found: dict[object, str] = {}
    for span in sorted(spans.values(), key=lambda span: (span.start_ns, -span.end_ns)):
        holders = [span.attributes] * (span.attributes.get("span.type") == "tool")
        for attributes in holders + [event.attributes for event in span.events]:
            if call_id := as_text(first_of(attributes, *_CALL_IDS)):
                found.setdefault(call_id, span.span_id)
    return found


def _turn_around(span: Span | None, spans: dict[str, Span]) -> Span | None:
    """None inside a tool, where a sub-agent speaks."""
    for _ in spans:
        if span is None:
            turns = [each for each in spans.values() if claude_code.is_turn(each) or codex.is_turn(each)]
            return turns[0] if len(turns) == 1 else None
        if claude_code.is_turn(span) or codex.is_turn(span):
            return span
        if span.attributes.get("span.type") == "tool":
            break
        span = spans.get(span.parent_id)
    return None


def _is_model_call(span: Span) -> bool:
    operation = span.attributes.get("gen_ai.operation.name")
    return OPERATIONS.get(str(operation)) == "model" if operation else "gen_ai.request.model" in span.attributes


def _has_usage(record: Span | Event) -> bool:
    return "gen_ai.usage.input_tokens" in record.attributes


def _span_of(trace_id: str, span_id: str, parent_id: str, events: list[Event], details: list[Event]) -> Span:
    attributes = {"gen_ai.operation.name": "chat", **(details or events)[-1].attributes}
    return Span(trace_id, span_id, parent_id, "chat", events[0].time_ns, 0, attributes, events=events)
