"""The tracer that applications use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, cast, overload

from opentelemetry import context, metrics, trace

from tracegrade.model.annotations import Annotation
from tracegrade.model.cases import AgentStep
from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun
from tracegrade.model.tracer import AgentTracer
from tracegrade.telemetry import logs
from tracegrade.telemetry.tracer import capture
from tracegrade.telemetry.tracer.content import DEFAULT_MAX_LENGTH, ContentPolicy, content_requested
from tracegrade.telemetry.tracer.conventions import (
    AGENT,
    CHAT,
    RETRIEVAL,
    SYSTEM_PROMPT,
    TOOL,
    TOOLS_OFFERED,
    Content,
    Kind,
)
from tracegrade.telemetry.tracer.emitter import FLUSH_TIMEOUT_S, Emitter
from tracegrade.telemetry.tracer.feedback import checked_score, outputs_for, send_feedback
from tracegrade.telemetry.tracer.operations import F, TracedOperation, operation_of
from tracegrade.telemetry.tracer.recording import Recording, restore
from tracegrade.telemetry.tracer.values import to_text
from tracegrade.telemetry.tracer.wrapping import name_of, wrap


class OTelTracer(AgentTracer):
    """Emits GenAI spans and metrics through the given providers, or else the application's.

    Prompts, answers, tool arguments and results and exception text are exported only with `capture_content=True`
    or the standard variable: each text goes through `redact`, and each attribute is cut to `max_content_length`.
    """

    per_execution = True

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        *,
        meter_provider: metrics.MeterProvider | None = None,
        logger_provider: logs.api.LoggerProvider | None = None,
        capture_content: bool | None = None,
        redact: Callable[[str], str] | None = None,
        max_content_length: int = DEFAULT_MAX_LENGTH,
    ) -> None:
        if capture_content not in (True, False, None):
            raise InputError(f"capture_content must be True, False or None, not {capture_content!r}.")
        if max_content_length < 256:
            raise InputError("max_content_length must be at least 256 characters.")
        exported = content_requested() if capture_content is None else capture_content
        self._logger_provider = logger_provider
        self._emitter = Emitter(tracer_provider, meter_provider, ContentPolicy(exported, redact, max_content_length))

    @classmethod
    def setup(
        cls,
        service_name: str | None = None,
        *,
        file: str | PathLike[str] | None = None,
        capture_content: bool | None = None,
        redact: Callable[[str], str] | None = None,
        max_content_length: int = DEFAULT_MAX_LENGTH,
    ) -> "OTelTracer":
        """Set up OpenTelemetry for the whole application: append to `file`, or else export as OTEL_* variables say."""
        from tracegrade.telemetry.tracer.pipeline import install

        tracer = cls(capture_content=capture_content, redact=redact, max_content_length=max_content_length)
        install(service_name, file, tracer._emitter.policy)
        return tracer

    @overload
    def agent(self, name: F) -> F: ...
    @overload
    def agent(
        self, name: str | None = None, *, input: Any = None, system_prompt: str | None = None, tools: Any = None
    ) -> TracedOperation: ...
    def agent(self, name: Any = None, *, input: Any = None, system_prompt: str | None = None, tools: Any = None) -> Any:
        """One request to an agent, up to its answer. `tools` are those on offer: definitions, names or functions."""
        return self._operation(AGENT, name, input, given=_given(system_prompt, tools))

    @overload
    def tool(self, name: F) -> F: ...
    @overload
    def tool(
        self, name: str | None = None, *, arguments: Any = None, call_id: str | None = None
    ) -> TracedOperation: ...
    def tool(self, name: Any = None, *, arguments: Any = None, call_id: str | None = None) -> Any:
        """One call of a tool. `call_id` is the id that the model gave it."""
        details = {"gen_ai.tool.call.id": to_text(str(call_id))} if call_id else {}
        return self._operation(TOOL, name, arguments, labels={"gen_ai.tool.type": "function"}, details=details)

    @overload
    def retrieval(self, name: F) -> F: ...
    @overload
    def retrieval(self, name: str | None = None, *, query: str | None = None) -> TracedOperation: ...
    def retrieval(self, name: Any = None, *, query: str | None = None) -> Any:
        """One search of the named data source. Its output is a list of documents."""
        return self._operation(RETRIEVAL, name, query)

    def model_call(
        self, model: str, *, provider: str, input: Any = None, system_prompt: str | None = None, tools: Any = None
    ) -> TracedOperation:
        """One request to a model whose client has no instrumentation. Give its tokens to `set_usage`."""
        labels = {"gen_ai.provider.name": to_text(provider)}
        return TracedOperation(self._emitter, CHAT, model, input, labels, given=_given(system_prompt, tools))

    def _operation(self, kind: Kind, name: Any, input: Any, **attributes: Any) -> Any:
        if name is None or isinstance(name, str):
            return TracedOperation(self._emitter, kind, name, input, **attributes)
        return TracedOperation(self._emitter, kind, None, **attributes)(name)

    @contextmanager
    def scope(
        self,
        *,
        conversation_id: str | None = None,
        user_id: str | None = None,
        case_id: str | None = None,
        tags: Iterable[str] = (),
    ) -> Iterator[None]:
        """Label every span that starts in this block. Tags add to those of the scopes around it."""
        self._emitter.listen()
        outside = context.get_current()
        attributes = dict(cast(dict[str, Any], outside.get(capture.SCOPE, {})))
        ids = {"gen_ai.conversation.id": conversation_id, "user.id": user_id, "tracegrade.case.id": case_id}
        for key, value in ids.items():
            if value is not None:
                attributes[key] = to_text(str(value))
        if added := [
            to_text(tag if isinstance(tag, str) else str(tag)) for tag in ([tags] if isinstance(tags, str) else tags)
        ]:
            attributes["tracegrade.tags"] = list(dict.fromkeys([*attributes.get("tracegrade.tags", ()), *added]))
        inside = context.set_value(capture.SCOPE, attributes)
        context.attach(inside)
        try:
            yield
        except BaseException as error:
            restore(outside, inside, error)
            raise
        restore(outside, inside, None)

    def trace_id(self) -> str | None:
        """The id of the trace in progress, to keep for `feedback`. None outside any span."""
        current = trace.get_current_span().get_span_context()
        return trace.format_trace_id(current.trace_id) if current.is_valid else None

    def feedback(
        self,
        trace_id: str | None,
        name: str,
        score: float | None = None,
        *,
        label: str | None = None,
        comment: str | None = None,
        author: str | None = None,
        span_id: str | None = None,
    ) -> bool:
        """Say how good a trace was, at any time and from any process. False, with a logged reason, if it is not sent.

        The comment is content. `span_id` picks the run in a trace that holds several.
        """
        released = self._emitter.policy.release({"comment": to_text(comment)}) if comment else {}
        texts = {"label": label, "comment": released.get("comment"), "author": author}
        given = {field: to_text(str(text)) for field, text in texts.items() if text is not None}
        annotation = Annotation(to_text(name), checked_score(score), source="tracer", **given)
        return send_feedback(annotation, trace_id, span_id, outputs_for(self._logger_provider))

    def flush(self, timeout_s: float = FLUSH_TIMEOUT_S) -> bool:
        """Hand over what is queued, waiting no longer than this. False if time ran out."""
        return self._emitter.flush(timeout_s, *[output.flush for output in outputs_for(self._logger_provider)])

    def instrument(self, fn: F) -> F:
        """Record each call of `fn` as an agent's run, and capture it for `get_trace()`."""
        operation = operation_of(fn)
        if operation is not None and operation.kind is AGENT:
            fn = vars(fn)["__wrapped__"]
        else:
            operation = TracedOperation(self._emitter, AGENT, None)
        start = operation.starter(name_of(fn))

        def start_captured() -> Recording:
            capture.begin_unless_begun()
            return start()

        return cast(F, wrap(fn, start_captured))

    def reset(self) -> None:
        fresh = capture.Capture()
        capture.latest.set(fresh)
        self._emitter.tracer_for(fresh)  # Listen now: another instrumentation's span may come first.

    def get_run(self) -> AgentRun | None:
        latest = capture.latest.get()
        return latest.close() if latest else None

    def get_trace(self) -> list[AgentStep] | None:
        from tracegrade.importing import steps_of

        run = self.get_run()
        return steps_of(run) if run else None


def _given(system_prompt: str | None, tools: Any) -> tuple[tuple[Content, Any], ...]:
    offered = (SYSTEM_PROMPT, system_prompt), (TOOLS_OFFERED, tools)
    return tuple((content, value) for content, value in offered if value is not None)
