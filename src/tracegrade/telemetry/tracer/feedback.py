"""Feedback on a trace that may have ended long ago, sent as the conventions' evaluation event."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import time_ns
from typing import Any

from opentelemetry import trace

from tracegrade import __version__
from tracegrade.model.annotations import Annotation, annotation_record, whole_id
from tracegrade.model.errors import InputError
from tracegrade.model.spans import LogRecord
from tracegrade.telemetry import logs
from tracegrade.telemetry.tracer.emitter import INSTRUMENTATION

_log = logging.getLogger("tracegrade")


@dataclass(frozen=True)
class FeedbackOutput:
    send: Callable[[LogRecord], object]
    flush: Callable[[], object] = lambda: None


set_up_outputs: list[FeedbackOutput] = []
"""Those of `OTelTracer.setup`. It sets no global logger provider, which would export others' events unscreened."""


def output_to(provider: Any) -> FeedbackOutput:
    def send(record: LogRecord) -> None:
        ids = int(record.trace_id, 16), int(record.span_id or "0", 16)
        about = trace.SpanContext(*ids, is_remote=True, trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED))
        event = record.event
        provider.get_logger(INSTRUMENTATION, __version__).emit(
            logs.api.LogRecord(
                timestamp=event.time_ns,
                context=trace.set_span_in_context(trace.NonRecordingSpan(about)),
                event_name=event.name,
                attributes=event.attributes,
            )
        )

    return FeedbackOutput(send, getattr(provider, "force_flush", lambda: None))


def outputs_for(provider: Any) -> list[FeedbackOutput]:
    """The given logger provider, or else what `setup` added, or else the application's."""
    if provider is None:
        if set_up_outputs:
            return set_up_outputs
        provider = logs.api.get_logger_provider()
    return [output_to(provider)] if hasattr(provider, "force_flush") else []


def send_feedback(
    annotation: Annotation, trace_id: str | None, span_id: str | None, outputs: list[FeedbackOutput]
) -> bool:
    if trace_id is None:
        _log.warning("Feedback was not sent: its request was not traced.")
        return False
    if not annotation.name or (annotation.score, annotation.label, annotation.comment) == (None, None, None):
        _log.warning("Feedback was not sent: it needs a name, and a score, a label or a comment that may be exported.")
        return False
    ids = _checked_id("trace_id", trace_id, 32), _checked_id("span_id", span_id, 16) if span_id else ""
    record = annotation_record(annotation, *ids, time_ns())
    if not outputs:
        _log.warning("Feedback was not sent: use OTelTracer.setup, or give the application a logger provider.")
    sent = bool(outputs)
    for output in outputs:
        try:
            output.send(record)
        except Exception as error:
            _log.warning("Feedback was not sent, because sending it raised %s.", type(error).__name__)
            sent = False
    return sent


def checked_score(score: float | None) -> float | None:
    if score is not None and not (isinstance(score, int | float) and math.isfinite(score)):
        raise InputError(f"score must be a number, not {score!r}. Give words as the label.")
    return None if score is None else float(score)


def _checked_id(field: str, given: str, digits: int) -> str:
    if not (isinstance(given, str) and (bare := whole_id(given, digits))):
        raise InputError(f"{field} must be {digits} hex digits, not {given!r}.")
    return bare
