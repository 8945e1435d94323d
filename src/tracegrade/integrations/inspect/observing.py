"""A sample's messages and events as a run record. The scorer and the log reader see it the same way."""

from collections.abc import Sequence
from itertools import takewhile

from inspect_ai.event import Event, ModelEvent, ToolEvent
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool
from inspect_ai.tool import ToolCallError

from tracegrade.importing import steps_of
from tracegrade.model.runs import AgentRun, Media, ModelCall, ToolUse
from tracegrade.suite.observations import Observation

_MEDIA_PARTS = ("image", "audio", "video", "document")


def observation_of(
    output: str, messages: Sequence[ChatMessage] | None, events: Sequence[Event], error: str | None = None
) -> Observation:
    """`messages` is None for a retried attempt, of which Inspect keeps only the last events."""
    solving = list(takewhile(lambda event: not _starts_scoring(event), events))
    whole = any(event.event == "sample_init" for event in solving)
    run = AgentRun("", "", output=output if error is None else None)
    run.tool_calls = _tool_uses(messages or (), solving)
    run.gaps = ["missing_spans"] if messages is None else []
    parts = (part for message in messages or () if not isinstance(message.content, str) for part in message.content)
    run.media = [Media() for part in parts if part.type in _MEDIA_PARTS]  # Inspect keeps the content.
    calls = [_model_call(event) for event in solving if isinstance(event, ModelEvent) and event.cache != "read"]
    end = events[min(len(solving), len(events) - 1)] if whole else None
    latency_ms = max(0.0, (end.timestamp - events[0].timestamp).total_seconds() * 1000) if end else None
    return Observation(
        output=output,
        error=error,
        latency_ms=latency_ms,
        steps=steps_of(run),
        run=run,
        adapter_calls=calls if whole else [],
        answer_is_known=messages is not None,
    )


def _starts_scoring(event: Event) -> bool:
    return event.event == "span_begin" and event.type in ("scorers", "scorer")


def _tool_uses(messages: Sequence[ChatMessage], events: Sequence[Event]) -> list[ToolUse]:
    """Calls in the messages, then those that only events show: a sub-agent's, or those of a shortened history."""
    uses: list[ToolUse] = []
    for step, message in enumerate(message for message in messages if message.source != "input"):
        if isinstance(message, ChatMessageAssistant):
            for index, call in enumerate(message.tool_calls or ()):
                thought = message.text if index == 0 else None
                uses.append(ToolUse(call.function, call.arguments, call_id=call.id, step=step, thought=thought))
        elif isinstance(message, ChatMessageTool):
            waiting = (use for use in uses if use.call_id == message.tool_call_id and use.succeeded is None)
            if use := next(waiting, None):
                _finish(use, message.text, message.error)
    listed = {use.call_id for use in uses}
    for step, event in enumerate(events, len(messages)):
        if isinstance(event, ToolEvent) and event.id not in listed:
            uses.append(ToolUse(event.function, dict(event.arguments), call_id=event.id, step=step))
            if not event.pending and (event.error or not event.failed):
                _finish(uses[-1], event.model_dump(mode="json", include={"result"})["result"], event.error)
    return uses


def _finish(use: ToolUse, result: object, error: ToolCallError | None) -> None:
    use.succeeded = error is None
    use.result, use.error = (None, error.message or error.type) if error else (result, None)


def _model_call(event: ModelEvent) -> ModelCall:
    provider, _, requested = event.model.partition("/")
    call = ModelCall(provider, event.output.model or requested, request_model=requested, error=event.error)
    if usage := event.output.usage:
        call.cache_read_tokens, call.cache_write_tokens = usage.input_tokens_cache_read, usage.input_tokens_cache_write
        # Inspect counts cached tokens apart from the input.
        call.input_tokens = usage.input_tokens + (call.cache_read_tokens or 0) + (call.cache_write_tokens or 0)
        call.output_tokens, call.reasoning_tokens = usage.output_tokens, usage.reasoning_tokens
    return call
