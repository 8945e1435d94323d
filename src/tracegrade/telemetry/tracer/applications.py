"""Tracing an application that a command runs on cases, however that application sets up OpenTelemetry."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.spans import Event, LogRecord
from tracegrade.otlp.values import plain, plain_attributes
from tracegrade.suite.golden.failures import recorded_calls
from tracegrade.suite.observations import is_async, running_case
from tracegrade.telemetry import logs
from tracegrade.telemetry.tracer import capture
from tracegrade.telemetry.tracer.facade import OTelTracer
from tracegrade.telemetry.tracer.operations import F
from tracegrade.telemetry.tracer.replay import DECORATED_TOOLS, NotRecorded, Replay


@contextmanager
def hearing_every_provider() -> Iterator[None]:
    """Load the application in this block. Some producers keep a provider of their own, which no API lists."""
    _after_init(TracerProvider, capture.listen_to)
    _after_init(logs.sdk.LoggerProvider, lambda provider: provider.add_log_record_processor(_LogListener()))
    yield
    # An application may leave this to its launcher. These export nothing.
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(capture.private_provider())
    if not isinstance(logs.api.get_logger_provider(), logs.sdk.LoggerProvider):
        logs.api.set_logger_provider(logs.sdk.LoggerProvider(shutdown_on_exit=False))


def _after_init(cls: Any, listen: Callable[[Any], object]) -> None:
    init = cls.__init__

    @wraps(init)
    def init_and_listen(provider: Any, *args: Any, **kwargs: Any) -> None:
        init(provider, *args, **kwargs)
        listen(provider)

    cls.__init__ = init_and_listen


class _LogListener(logs.sdk.LogRecordProcessor):
    """Some instrumentors put the messages in log records."""

    def on_emit(self, log_record: Any) -> None:
        if (running := capture.capture_for(None)) and log_record.log_record.span_id:
            running.logs.append(_plain(log_record.log_record))

    def shutdown(self, *_: Any, **__: Any) -> None:
        """It holds nothing."""

    def force_flush(self, *_: Any, **__: Any) -> bool:
        return True


def _plain(record: Any) -> LogRecord:
    attributes = plain_attributes(record.attributes)
    name = record.event_name or attributes.get("event.name") or ""
    event = Event(name, record.timestamp or record.observed_timestamp or 0, attributes, plain(record.body))
    return LogRecord(f"{record.trace_id:032x}", f"{record.span_id:016x}", event)


class ReplayingTracer(OTelTracer):
    """Answers decorated tools from each case's recording. Once there is one, this process executes no such tool."""

    def __init__(self) -> None:
        super().__init__()
        Replay.forbid_execution()

    def instrument(self, fn: F) -> F:
        traced = super().instrument(fn)

        def call(text: str) -> Any:
            with _replay():
                return traced(text)

        async def call_async(text: str) -> Any:
            with _replay():
                return await traced(text)

        return cast(F, call_async if is_async(fn) else call)


def refuse_live_tools(cases: Iterable[EvalCase], allowed: Collection[str]) -> None:
    """Call it once the application is loaded. A recorded tool that it has not decorated would be executed."""
    recorded = {call.name for case in cases for call in recorded_calls(case)}
    if live := sorted(recorded.difference(DECORATED_TOOLS, allowed)):
        raise InputError(
            f"No @tracer.tool function is called {', '.join(live)}, so a replay would execute it. Decorate it, or "
            f"if it is harmless, gone or decorated later, add --allow-tool {live[0]}."
        )


@contextmanager
def _replay() -> Iterator[None]:
    """An agent may catch the refusal of a call and answer all the same. That answer says nothing about it."""
    with Replay(recorded_calls(running_case())) as replay:
        try:
            yield
        finally:
            if replay.errors:
                raise NotRecorded(replay.errors[0])
