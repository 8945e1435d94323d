"""One operation in progress: its span, metrics and content. Nothing that goes wrong here reaches the application."""

import logging
from collections.abc import Callable
from time import perf_counter
from typing import Any

from opentelemetry import context, trace

from tracegrade.telemetry.tracer.capture import SCOPE, Capture, capture_for, notice_stray
from tracegrade.telemetry.tracer.conventions import AGENT, Content, Kind
from tracegrade.telemetry.tracer.emitter import Emitter
from tracegrade.telemetry.tracer.values import to_text

_ERROR = Content("status", lambda error: to_text(f"{type(error).__qualname__}: {error}".removesuffix(": ")))

_log = logging.getLogger("tracegrade")


def _report(error: Exception) -> None:
    # Only the type: the error's text may quote content.
    _log.warning("Part of a span was not recorded, because recording it raised %s.", type(error).__name__)


def restore(outside: context.Context, inside: context.Context, error: BaseException | None) -> None:
    """Leave a block. Not by `detach`, whose token is good only in the task that entered it."""
    # The garbage collector closes a generator in whatever context it interrupts, and that must stay as it is.
    if not isinstance(error, GeneratorExit) or context.get_current() is inside:
        context.attach(outside)


class Recording:
    """What `with tracer.tool(...) as call` gives."""

    span: trace.Span = trace.INVALID_SPAN
    """The OpenTelemetry span, for attributes of your own."""
    keeps_content = False
    _resumed = False
    _capture: Capture | None = None
    _tokens: tuple[tuple[str, int | None], ...] = ()

    def __init__(
        self, emitter: Emitter, kind: Kind, span_name: str, labels: dict[str, str], details: dict[str, str]
    ) -> None:
        """Metrics carry the `labels` too, so those must have few distinct values."""
        self._emitter = emitter
        self._kind = kind
        self._labels = labels
        self._content: dict[str, str] = {}
        self._chunks: list[Any] = []
        self._outside = self._inside = context.get_current()
        try:
            self._start(span_name, details)
        except Exception as error:
            _report(error)
            if self._capture:
                self._capture.doubt = "a span could not be started"
        self._started = perf_counter()
        context.attach(self._inside)

    def _start(self, span_name: str, details: dict[str, str]) -> None:
        parent, emitter = self._outside, self._emitter
        capture = self._capture = capture_for(parent)
        scope: Any = parent.get(SCOPE)
        attributes = {**self._labels, **details, **(scope or {})}
        tracer = emitter.tracer_for(capture) if capture else emitter.tracer
        self.span = tracer.start_span(span_name, parent, self._kind.span_kind, attributes)
        self._inside = trace.set_span_in_context(self.span, parent)
        if capture:
            capture.adopt(self.span)
        elif self._kind is not AGENT:
            notice_stray(parent)
        self.keeps_content = capture is not None or (emitter.policy.exported and self.span.is_recording())

    def set_input(self, value: Any) -> None:
        """Record the request, the tool's arguments or the query."""
        self._keep(self._kind.input, value)

    def set_output(self, value: Any) -> None:
        """Record the answer, the tool's result or the retrieved documents."""
        self._keep(self._kind.output, value)

    def set_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        response_model: str | None = None,
    ) -> None:
        """Record a model call's tokens. Input includes cache reads and writes; output includes reasoning."""
        counts = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read.input_tokens": cache_read_tokens,
            "cache_write.input_tokens": cache_write_tokens,
            "reasoning.output_tokens": reasoning_tokens,
        }
        self.span.set_attributes({f"gen_ai.usage.{key}": count for key, count in counts.items() if count is not None})
        self._tokens = ("input", input_tokens), ("output", output_tokens)
        if response_model:
            self._labels = {**self._labels, "gen_ai.response.model": to_text(response_model)}
            self.span.set_attributes(self._labels)

    def _keep(self, content: Content, value: Any, select: Callable[[Any], Any] | None = None) -> None:
        """Encode now: the application may change the value later."""
        if self.keeps_content:
            try:
                if (text := content.encode(select(value) if select else value)) is not None:
                    self._content[content.key] = text
            except Exception as error:
                _report(error)

    def set_arguments(self, arguments: dict[str, Any]) -> None:
        self._keep(self._kind.input, arguments, self._kind.input_of)

    def add_chunk(self, chunk: Any) -> None:
        """Record one piece of a streamed output."""
        if self.keeps_content:
            self._chunks.append(chunk)

    def pause(self) -> None:
        """Give the consumer of a generator its own context back, and remember ours for whichever task resumes it."""
        self._inside = context.get_current()
        context.attach(self._outside)

    def resume(self) -> None:
        self._outside, self._resumed = context.get_current(), True
        context.attach(self._inside)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.end(error)

    def end(self, error: BaseException | None) -> None:
        restore(self._outside, self._inside, None if self._resumed else error)
        try:
            try:
                self._describe(None if isinstance(error, GeneratorExit) else error)
            finally:
                self.span.end()
        except Exception as fault:
            _report(fault)

    def _describe(self, error: BaseException | None) -> None:
        seconds, labels, content = perf_counter() - self._started, self._labels, self._content
        if self._chunks and self._kind.output.key not in content:
            self._keep(self._kind.output, self._chunks, self._kind.output_of)
        if error is not None:
            labels = {**labels, "error.type": type(error).__qualname__}
            self.span.set_attribute("error.type", labels["error.type"])
            self.span.set_status(trace.StatusCode.ERROR)
            self._keep(_ERROR, error)
        if content and self._emitter.policy.exported and self.span.is_recording():
            # The SDK would cut a longer attribute in the middle of its JSON. It has no public way to ask.
            limit = getattr(getattr(self.span, "_limits", None), "max_span_attribute_length", None)
            released = self._emitter.policy.release(content, limit)
            if text := released.pop(_ERROR.key, None):
                self.span.set_status(trace.StatusCode.ERROR, text)
            self.span.set_attributes(released)
        if self._capture:
            self._capture.content[self.span.get_span_context().span_id] = content, content.pop(_ERROR.key, "")
        self._emitter.measure(self._kind.operation, seconds, labels, self._tokens)
