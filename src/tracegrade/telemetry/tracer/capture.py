"""The spans of one execution, kept in the process for grading."""

import logging
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any
from weakref import WeakSet

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider, sampling

from tracegrade.model.runs import AgentRun
from tracegrade.model.spans import LogRecord
from tracegrade.model.spans import Span as SpanRecord
from tracegrade.telemetry.tracer.content import TRUNCATED

SCOPE = context.create_key("tracegrade.scope")
"""Where the OpenTelemetry context holds the attributes that `OTelTracer.scope` sets."""

_log = logging.getLogger("tracegrade")


class Capture:
    def __init__(self) -> None:
        self.used = False
        self.closed = False
        self.doubt: str | None = None
        """Why some spans may not have been seen."""
        self.content: dict[int, tuple[dict[str, str], str, bool]] = {}
        """By span id: the content attributes and error text, whatever was exported of them, and if any was cut."""
        self.spans: list[ReadableSpan] = []
        self.logs: list[LogRecord] = []
        self._run: AgentRun | None = None

    def adopt(self, span: trace.Span) -> None:
        self.used = True
        identity = span.get_span_context()
        if span.is_recording() and identity.trace_flags.sampled:
            _running[identity.span_id] = self
        else:
            self.doubt = "the sampler dropped its spans"

    def close(self) -> AgentRun | None:
        """Stop capturing, and give the run if all of it was seen."""
        if not self.closed:
            self.closed = True
            for span_id, owner in _running.copy().items():
                if owner is self:
                    _running.pop(span_id, None)
                    self.doubt = "a span was still open at the end"
            self._run = self._read()
            self.spans, self.logs, self.content = [], [], {}
        return self._run

    def _read(self) -> AgentRun | None:
        from tracegrade.importing import runs_of

        if self.doubt:
            _warn_unknown(self.doubt)
            return None
        spans = [self._record(span) for span in self.spans]
        if spans:  # A producer with a context of its own starts traces, but they are part of this execution.
            *inside, outermost = spans
            for span in inside:
                if span.trace_id != outermost.trace_id:
                    span.trace_id, span.parent_id = outermost.trace_id, span.parent_id or outermost.span_id
        runs = runs_of([*spans, *self.logs])
        if len(runs) > 1:
            _warn_unknown("its spans form more than one run")
        return runs[0] if len(runs) == 1 else None

    def _record(self, span: ReadableSpan) -> SpanRecord:
        from tracegrade.otlp.sdk import from_sdk_span

        record = from_sdk_span(span)
        if kept := self.content.get(span.context.span_id):
            content, record.status_message, cut = kept
            record.attributes.pop(TRUNCATED, None)
            record.attributes.update(content, **({TRUNCATED: True} if cut else {}))
        return record


latest: ContextVar[Capture | None] = ContextVar("tracegrade.capture", default=None)
"""The capture that this thread or task began last."""

_running: dict[int, Capture] = {}
"""The capture of each open span, by span id."""


@cache
def _warn_unknown(reason: str) -> None:
    _log.warning("The trace of an execution is unknown, because %s. Checks that need it are skipped.", reason)


def begin_unless_begun() -> None:
    """Start a capture, unless a fresh one is waiting or this call is part of an execution."""
    waiting = latest.get()
    if (waiting is None or waiting.used or waiting.closed) and not _of_parent(None):
        latest.set(Capture())


def _of_parent(parent: context.Context | None) -> Capture | None:
    return _running.get(trace.get_current_span(parent).get_span_context().span_id) if _running else None


def capture_for(parent: context.Context | None) -> Capture | None:
    """The execution that a new span belongs to. Its parent knows best: a thread may serve several."""
    capture = _of_parent(parent) or latest.get()
    return None if capture is None or capture.closed else capture


def notice_stray(parent: context.Context | None) -> None:
    """A call that has lost its context could belong to any running execution, so none of them is known whole."""
    if _running and latest.get() is None and not trace.get_current_span(parent).get_span_context().is_valid:
        for capture in _running.copy().values():
            capture.doubt = "a call ran in a thread without its context (use contextvars.copy_context().run)"


class _Listener(SpanProcessor):
    """Hears every instrumentation of a provider. Outside captures and scopes it does nothing."""

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        scope: Any = context.get_value(SCOPE, parent_context)
        if scope:
            span.set_attributes(scope)
        if capture := capture_for(parent_context):
            capture.adopt(span)
        elif _running and span.attributes.get("gen_ai.operation.name") == "execute_tool":
            notice_stray(parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        if capture := _running.get(span.context.span_id):
            capture.spans.append(span)
            _running.pop(span.context.span_id, None)


_heard: WeakSet[object] = WeakSet()
_heard_lock = Lock()


def listen_to(provider: Any) -> bool:
    """Add the listener once. False for a provider that records nothing, such as the unset global one."""
    if not hasattr(provider, "add_span_processor"):
        return False
    if provider not in _heard:
        with _heard_lock:
            if provider not in _heard:
                provider.add_span_processor(_Listener())
                _heard.add(provider)
    return True


def samples_whole_traces(provider: Any) -> bool:
    """False when the sampler could drop another instrumentation's span, unseen, below a parent that it kept."""
    sampler: Any = getattr(provider, "sampler", None)
    if isinstance(sampler, sampling.ParentBased):
        return "localParentSampled:AlwaysOnSampler" in sampler.get_description()  # type: ignore[no-untyped-call]
    return isinstance(sampler, sampling.StaticSampler | sampling.TraceIdRatioBased)


@cache
def private_provider() -> TracerProvider:
    """Records for captures in an application that has no provider. It exports nothing."""
    return TracerProvider(sampler=sampling.ALWAYS_ON, shutdown_on_exit=False)
