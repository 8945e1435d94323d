"""One operation in progress: its span, metrics and content. Nothing that goes wrong here reaches the application."""

import logging
from collections.abc import Callable
from time import perf_counter
from typing import Any

from opentelemetry import context, trace

from tracegrade.dialects.shapes.outcomes import reports_failure
from tracegrade.dialects.values import decode
from tracegrade.telemetry.tracer.capture import SCOPE, Capture, capture_for, notice_stray
from tracegrade.telemetry.tracer.content import TRUNCATED
from tracegrade.telemetry.tracer.conventions import AGENT, TOOL, Content, Kind, is_text
from tracegrade.telemetry.tracer.emitter import Emitter
from tracegrade.telemetry.tracer.values import ITEM_SIZE, MAX_SIZE, BoundedCopier, to_text

_ERROR = Content(
    "status", lambda snapshot, error: snapshot.copy(f"{type(error).__qualname__}: {error}".removesuffix(": "))
)

_OUTCOME_SIZE = 4096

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
    _exports_content = False
    _resumed = False
    _capture: Capture | None = None
    _size = MAX_SIZE
    """How much of each input, output or stream is copied."""

    def __init__(
        self,
        emitter: Emitter,
        kind: Kind,
        span_name: str,
        labels: dict[str, str],
        details: dict[str, str],
        given: tuple[tuple[Content, Any], ...],
    ) -> None:
        """Metrics carry the `labels` too, so those must have few distinct values."""
        self._emitter = emitter
        self._kind = kind
        self._labels = labels
        self._content: dict[str, str] = {}
        self._chunks: list[Any] | None = []
        self._cut = False
        self._stream: BoundedCopier | None = None
        self._tokens: dict[str, int] | None = None
        self._outside = self._inside = context.get_current()
        try:
            self._start(span_name, details)
        except Exception as error:
            _report(error)
            if self._capture:
                self._capture.doubt = "a span could not be started"
        for content, value in given:
            self._keep(content, value)
        self._started = perf_counter()
        context.attach(self._inside)

    def _start(self, span_name: str, details: dict[str, str]) -> None:
        parent, emitter = self._outside, self._emitter
        capture = self._capture = capture_for(parent)
        scope: Any = parent.get(SCOPE)
        attributes = {**self._labels, **details, **scope} if scope else self._labels | details
        tracer = emitter.tracer_for(capture) if capture else emitter.tracer
        self.span = tracer.start_span(span_name, parent, self._kind.span_kind, attributes)
        self._inside = trace.set_span_in_context(self.span, parent)
        if capture:
            capture.adopt(self.span)
        elif self._kind is not AGENT:
            notice_stray(parent)
        policy = emitter.policy
        self._exports_content = policy.exported and self.span.is_recording()
        self.keeps_content = self._exports_content or capture is not None
        self._size = max(policy.copied_size, MAX_SIZE) if capture else policy.copied_size

    def set_finish_reason(self, reason: str) -> None:
        """Record why a model stopped, in the provider's word, such as stop, length or tool_calls."""
        self.span.set_attribute("gen_ai.response.finish_reasons", [reason])

    def set_input(self, value: Any) -> None:
        """Record the request, the tool's arguments or the query."""
        self._keep(self._kind.input, value)

    def set_output(self, value: Any) -> None:
        """Record the answer, the tool's result or the retrieved documents."""
        self._keep(self._kind.output, value)
        if self._kind is TOOL and not self.keeps_content:
            self._note_returned_error(value)

    def _note_returned_error(self, value: Any) -> None:
        """Without the result, a reader of the trace would take the call to have worked."""
        try:
            if self.span.is_recording() and reports_failure(decode(BoundedCopier(_OUTCOME_SIZE).copy(value))):
                self.span.set_attribute("tracegrade.tool.success", False)
        except Exception as error:
            _report(error)

    def set_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        audio_input_tokens: int | None = None,
        audio_output_tokens: int | None = None,
        web_searches: int | None = None,
        service_tier: str | None = None,
        speed: str | None = None,
        response_model: str | None = None,
    ) -> None:
        """Record what a model call is billed for. Input includes cached tokens, output reasoning, and both audio."""
        counts = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read.input_tokens": cache_read_tokens,
            "cache_write.input_tokens": cache_write_tokens,
            "reasoning.output_tokens": reasoning_tokens,
        }
        self._tokens = {key: count for key, count in counts.items() if count is not None}
        billed = {f"gen_ai.usage.{key}": count for key, count in counts.items()} | {
            "gen_ai.usage.audio.input_tokens": audio_input_tokens,
            "gen_ai.usage.audio.output_tokens": audio_output_tokens,
            "tracegrade.usage.web_searches": web_searches,
            "openai.response.service_tier": service_tier,
            "tracegrade.request.speed": speed,
        }
        self.span.set_attributes({key: value for key, value in billed.items() if value is not None})
        if response_model:
            self._labels = {**self._labels, "gen_ai.response.model": to_text(response_model)}
            self.span.set_attributes(self._labels)

    def _keep(self, content: Content, value: Any, select: Callable[[Any], Any] | None = None) -> None:
        """Encode now: the application may change the value later."""
        if self.keeps_content:
            try:
                snapshot = BoundedCopier(self._size)
                if (text := content.encode(snapshot, select(value) if select else value)) is not None:
                    self._content[content.key] = text
                    if snapshot.cut:
                        self._cut = True
            except Exception as error:
                _report(error)

    def set_arguments(self, arguments: dict[str, Any]) -> None:
        self._keep(self._kind.input, arguments, self._kind.input_of)

    def add_chunk(self, chunk: Any) -> None:
        """Record one piece of a streamed output."""
        if not self.keeps_content or self._chunks is None:
            return
        item_of = self._kind.item_of
        if not (item_of or is_text(chunk)):
            self._chunks = None  # a stream of events, in which we cannot tell the answer
            return
        stream = self._stream = self._stream or BoundedCopier(self._size)
        stream.left -= ITEM_SIZE
        if stream.left < 0:
            stream.cut = True
            return
        try:
            self._chunks.append(stream.copy(item_of(chunk) if item_of else chunk))
        except Exception as error:
            stream.cut = True
            _report(error)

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
        if self._stream and self._chunks and self._kind.output.key not in content:
            self._keep(self._kind.output, self._chunks, None if self._kind.item_of else "".join)
            self._cut |= self._stream.cut
        if error is not None:
            labels = {**labels, "error.type": type(error).__qualname__}
            self.span.set_attribute("error.type", labels["error.type"])
            self.span.set_status(trace.StatusCode.ERROR)
            self._keep(_ERROR, error)
        if content and self._exports_content:
            # The SDK would cut a longer attribute in the middle of its JSON. It has no public way to ask.
            limit = getattr(getattr(self.span, "_limits", None), "max_span_attribute_length", None)
            released = self._emitter.policy.release(content, limit)
            if error is not None and (text := released.pop(_ERROR.key, None)):
                self.span.set_status(trace.StatusCode.ERROR, text)
            if self._cut:
                released[TRUNCATED] = True
            self.span.set_attributes(released)
        if self._capture:
            kept = content, content.pop(_ERROR.key, ""), self._cut
            self._capture.content[self.span.get_span_context().span_id] = kept
        self._emitter.measure(self._kind.operation, seconds, labels, self._tokens)
