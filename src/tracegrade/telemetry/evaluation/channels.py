"""The two ways out for each signal: the caller's provider, or straight to an exporter, whose answer we can see."""

from collections.abc import Callable, Iterator, Sequence
from secrets import randbits
from time import time_ns
from typing import Any, Protocol

from opentelemetry.context import Context
from opentelemetry.logs import LoggerProvider, LogRecord, SeverityNumber
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    Status,
    StatusCode,
    TracerProvider,
    set_span_in_context,
)

from tracegrade.telemetry.evaluation.metrics import SCOPE
from tracegrade.telemetry.evaluation.signals import EVENT_NAME, SAMPLED, TrialSignals

Send = Callable[[Sequence[TrialSignals]], bool]
"""Returns False when the data is known not to have arrived."""

_SCOPE = InstrumentationScope(SCOPE)
_UNSET, _ERROR = Status(StatusCode.UNSET), Status(StatusCode.ERROR)


class Spans(Protocol):
    """The trace of one suite run."""

    def send(self, verdicts: Sequence[TrialSignals]) -> bool: ...

    def end_suite(self, attributes: dict[str, Any]) -> None:
        """The suite's own span leaves with the next `send`."""


class ProviderSpans:
    def __init__(self, provider: TracerProvider, suite: str) -> None:
        self._provider, self._tracer = provider, provider.get_tracer(SCOPE)
        self._suite = self._tracer.start_span(_suite_name(suite), Context())

    def send(self, verdicts: Sequence[TrialSignals]) -> bool:
        in_suite = set_span_in_context(self._suite, Context())
        for verdict in verdicts:
            links = _links(verdict)
            trial = self._tracer.start_span("trial", in_suite, attributes=verdict.attributes, links=links)
            in_trial = set_span_in_context(trial, in_suite)
            for result in verdict.results:
                span = self._tracer.start_span(_result_name(result), in_trial, attributes=result, links=links)
                span.set_status(_status(result))
                span.end()
            trial.set_status(_status(verdict.attributes))
            trial.end()
        return flush(self._provider)

    def end_suite(self, attributes: dict[str, Any]) -> None:
        self._suite.set_attributes(attributes)
        self._suite.end()


class ExportedSpans:
    def __init__(self, exporter: Any, resource: Resource, suite: str) -> None:
        self._exporter, self._resource, self._name = exporter, resource, _suite_name(suite)
        self._trace_id, self._start_ns = randbits(128), time_ns()
        self._suite = self._new_context()
        self._ending: dict[str, Any] | None = None

    def send(self, verdicts: Sequence[TrialSignals]) -> bool:
        spans = []
        for verdict in verdicts:
            links, trial, now = _links(verdict), self._new_context(), time_ns()
            spans += [
                self._span(_result_name(result), self._new_context(), trial, result, links, now)
                for result in verdict.results
            ]
            spans.append(self._span("trial", trial, self._suite, verdict.attributes, links, now))
        if self._ending:
            spans.append(self._span(self._name, self._suite, None, self._ending, [], self._start_ns))
        return succeeded(self._exporter.export(spans))

    def end_suite(self, attributes: dict[str, Any]) -> None:
        self._ending = attributes

    def _new_context(self) -> SpanContext:
        return SpanContext(self._trace_id, randbits(64), False, SAMPLED)

    def _span(
        self,
        name: str,
        context: SpanContext,
        parent: SpanContext | None,
        attributes: dict[str, Any],
        links: list[Link],
        start_ns: int,
    ) -> ReadableSpan:
        return ReadableSpan(
            name,
            context,
            parent,
            self._resource,
            attributes,
            links=links,
            status=_status(attributes),
            start_time=start_ns,
            end_time=time_ns(),
            instrumentation_scope=_SCOPE,
        )


def provider_events(provider: LoggerProvider) -> Send:
    logger = provider.get_logger(SCOPE)

    def send(verdicts: Sequence[TrialSignals]) -> bool:
        for event in _events(verdicts):
            logger.emit(event)
        return flush(provider)

    return send


def exported_events(exporter: Any, resource: Resource) -> Send:
    def send(verdicts: Sequence[TrialSignals]) -> bool:
        events = [ReadableLogRecord(event, resource, _SCOPE) for event in _events(verdicts)]
        return not events or succeeded(exporter.export(events))

    return send


def flush(provider: Any) -> bool:
    """Empty the provider's queue, which drops what does not fit. The API's own providers have none."""
    return not hasattr(provider, "force_flush") or provider.force_flush() is not False


def succeeded(export_result: Any) -> bool:
    return bool(export_result.name == "SUCCESS")


def _events(verdicts: Sequence[TrialSignals]) -> Iterator[LogRecord]:
    now = time_ns()
    for verdict in verdicts:
        context = set_span_in_context(NonRecordingSpan(verdict.graded_span), Context())
        for result in verdict.results:
            yield LogRecord(
                timestamp=verdict.time_ns or now,
                observed_timestamp=now,
                context=context,
                severity_number=SeverityNumber.INFO,
                attributes=result,
                event_name=EVENT_NAME,
            )


def _suite_name(suite: str) -> str:
    return f"suite {suite}"


def _result_name(result: dict[str, Any]) -> str:
    return f"evaluate {result['gen_ai.evaluation.name']}"


def _links(verdict: TrialSignals) -> list[Link]:
    return [Link(verdict.graded_span)] if verdict.graded_ids else []


def _status(attributes: dict[str, Any]) -> Status:
    return _ERROR if "error.type" in attributes else _UNSET
