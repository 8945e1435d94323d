"""An operation that has been described and not yet begun."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from tracegrade.telemetry.tracer.conventions import TOOL, Content, Kind
from tracegrade.telemetry.tracer.emitter import Emitter
from tracegrade.telemetry.tracer.recording import Recording
from tracegrade.telemetry.tracer.replay import refuse_block, replayable
from tracegrade.telemetry.tracer.values import to_text
from tracegrade.telemetry.tracer.wrapping import name_of, wrap

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(repr=False)
class TracedOperation:
    """A decorator that records every call, or a context manager that records one block."""

    emitter: Emitter
    kind: Kind
    name: str | None
    input: Any = None
    labels: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    given: tuple[tuple[Content, Any], ...] = ()
    """Content that is the same for every call, such as a system prompt."""

    def starter(self, default_name: str) -> Callable[[], Recording]:
        name, operation = to_text(self.name or default_name), self.kind.operation
        labels = {"gen_ai.operation.name": operation, self.kind.name_key: name, **self.labels}
        return partial(Recording, self.emitter, self.kind, f"{operation} {name}", labels, self.details, self.given)

    def __call__(self, fn: F) -> F:
        if isinstance(fn, staticmethod | classmethod):
            return cast(F, type(fn)(self(fn.__func__)))
        name = to_text(self.name or name_of(fn))
        traced = wrap(fn, self.starter(name), replayable(fn, name) if self.kind is TOOL else None)
        vars(traced)["__tracegrade__"] = self, traced
        return cast(F, traced)

    def __enter__(self) -> Recording:
        if self.kind is TOOL:
            refuse_block(self.name or "unnamed")
        self._recording = self.starter("unnamed")()
        if self.input is not None:
            self._recording.set_input(self.input)
        return self._recording

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._recording.end(error)

    async def __aenter__(self) -> Recording:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._recording.end(error)


def operation_of(fn: Callable[..., Any]) -> TracedOperation | None:
    """The operation whose wrapper `fn` is. Decorators further out copy its attributes, hence the identity check."""
    operation, traced = getattr(fn, "__dict__", {}).get("__tracegrade__", (None, None))
    return operation if traced is fn else None
