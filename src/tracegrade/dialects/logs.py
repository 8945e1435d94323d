"""Log records as part of their trace."""

from msgspec.structs import replace

from tracegrade.dialects.genai import OPERATIONS
from tracegrade.dialects.genai_events import CONTENT_EVENTS, DETAILS
from tracegrade.model.spans import Event, LogRecord, Span

UNKNOWN_PARENT = "unknown"


def attach_logs(spans: dict[str, Span], logs: list[LogRecord]) -> None:
    """Give each span its content records as events. A call that only records describe gets a span made from them."""
    events: dict[str, list[Event]] = {}
    seen: dict[tuple[str, str, int], list[Event]] = {}
    for log in sorted(logs, key=lambda log: log.event.time_ns):
        event = log.event
        if event.name in CONTENT_EVENTS:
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


def _is_model_call(span: Span) -> bool:
    operation = span.attributes.get("gen_ai.operation.name")
    return OPERATIONS.get(str(operation)) == "model" if operation else "gen_ai.request.model" in span.attributes


def _has_usage(record: Span | Event) -> bool:
    return "gen_ai.usage.input_tokens" in record.attributes


def _span_of(trace_id: str, span_id: str, parent_id: str, events: list[Event], details: list[Event]) -> Span:
    attributes = {"gen_ai.operation.name": "chat", **(details or events)[-1].attributes}
    return Span(trace_id, span_id, parent_id, "chat", events[0].time_ns, 0, attributes, events=events)
