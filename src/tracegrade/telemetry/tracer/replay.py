"""Answering calls of decorated tools from a recording, so that they are not executed."""

import inspect
import os
import re
from collections.abc import AsyncIterator, Callable, Generator, Iterable
from contextlib import suppress
from copy import deepcopy
from threading import Lock
from typing import Any, ClassVar, cast, get_args, get_type_hints

import msgspec
from opentelemetry import context

from tracegrade.model.runs import ToolUse
from tracegrade.telemetry.tracer.values import BoundedCopier, to_json
from tracegrade.telemetry.tracer.wrapping import Function, argument_namer, is_of_sort

_REPLAY = context.create_key("tracegrade.replay")
_TYPED_ERROR = re.compile(r"(?P<type>[A-Za-z_][\w.<>]*)(?:: (?P<text>.*))?", re.DOTALL)
_STAND_IN = re.compile(r"<\w+>")
_SHOWN_CHARACTERS = 200
_FORBIDDEN = "TRACEGRADE_REPLAYING"
"""Set for the processes that a replaying one starts."""

DECORATED_TOOLS: set[str] = set()
"""The names of the tools that a replay can answer."""


class NotRecorded(Exception):
    """Raised in place of a tool call that a replay cannot answer."""


class Replay:
    """Inside `with Replay(calls)`, every tracer's tools give what `calls` recorded, each recording once.

    Tasks and threads that inherit the block's context go on being answered after it has ended.
    """

    _open: ClassVar[list["Replay"]] = []
    _only = _FORBIDDEN in os.environ
    _anywhere = _only
    """Spares production calls the look-up."""

    def __init__(self, calls: Iterable[ToolUse]) -> None:
        self.errors: list[str] = []
        """A sentence for each call that was refused, whether or not the agent caught the exception."""
        self._unused = list(calls)
        self._lock = Lock()

    @classmethod
    def forbid_execution(cls) -> None:
        """From now on neither this process nor one that it starts executes a tool, even between replays."""
        os.environ[_FORBIDDEN] = "1"
        cls._anywhere = cls._only = True

    def __enter__(self) -> "Replay":
        Replay._anywhere = True
        self._open.append(self)
        self._token = context.attach(context.set_value(_REPLAY, self))
        return self

    def __exit__(self, *error: object) -> None:
        context.detach(self._token)
        self._open.remove(self)

    def _take(self, name: str, matches: Callable[[Any], bool], shown: str) -> ToolUse:
        with self._lock:
            for index, call in enumerate(self._unused):
                if call.name == name and matches(call.arguments):
                    return self._unused.pop(index)
            if any(call.name == name and call.arguments is None for call in self._unused):
                raise _refusal([self], f"{name} cannot be replayed: its call was cut or not recorded in the trace.")
        raise _refusal([self], f"{name} has no recording left for the arguments {shown[:_SHOWN_CHARACTERS]}.")


def _refusal(replays: list[Replay], reason: str) -> NotRecorded:
    for replay in replays:
        replay.errors.append(reason)
    return NotRecorded(reason)


def _replay_for(name: str) -> Replay | None:
    """None when the tool is to be executed. A call that has lost its context may belong to any open replay."""
    own: Any = context.get_value(_REPLAY)
    candidates: list[Replay] = [own] if own else Replay._open.copy()
    if len(candidates) == 1:
        return candidates[0]
    if candidates or Replay._only:
        advice = "In a thread, use contextvars.copy_context().run. Another process cannot replay."
        raise _refusal(candidates, f"{name} was called outside the context of a case. {advice}")
    return None


def refuse_block(name: str) -> None:
    """The body of `with tracer.tool(...)` can be skipped only by raising."""
    if replay := _replay_for(name):
        raise _refusal([replay], f"{name} is traced by a with block, which cannot be replayed. Decorate a function.")


def replayable(fn: Function, name: str) -> Callable[[], Function]:
    """Gives what to call: `fn`, or in a replay what has the same sort of result, such as a coroutine."""
    DECORATED_TOOLS.add(name)

    def call(*args: Any, **kwargs: Any) -> Any:
        replay = _replay_for(name)
        if replay is None:
            return fn(*args, **kwargs)
        return _Answer(replay, fn, name, argument_namer(fn)(args, kwargs)).given()

    return lambda: call if Replay._anywhere else fn


class _Answer:
    def __init__(self, replay: Replay, fn: Function, name: str, arguments: dict[str, Any]) -> None:
        self._replay, self._fn = replay, fn
        self._defaults = _defaults(fn)
        given = BoundedCopier().copy(arguments)
        wanted = self._without_defaults(given)
        self._call = replay._take(name, lambda recorded: self._without_defaults(recorded) == wanted, to_json(given))

    def _without_defaults(self, arguments: Any) -> dict[str, Any] | None:
        """Leaving an argument out and passing its default are the same call."""
        if not isinstance(arguments, dict):
            return None
        return {name: value for name, value in arguments.items() if (name, value) not in self._defaults.items()}

    def given(self) -> Any:
        if is_of_sort(self._fn, inspect.isgeneratorfunction):
            return self._stream()
        if is_of_sort(self._fn, inspect.isasyncgenfunction):
            return self._async_stream()
        if any(is_of_sort(fn, inspect.iscoroutinefunction) for fn in (self._fn, inspect.unwrap(self._fn))):
            return self._awaited()
        return self._value()

    def _value(self) -> Any:
        call = self._call
        if call.result is None:  # With a result, a failure is one that the tool returned.
            self._raise_failure()
        elif isinstance(call.result, str) and _STAND_IN.fullmatch(call.result) and self._returns() is not str:
            raise _refusal([self._replay], f"{call.name} returned an object that could not be recorded.")
        return _as_type(call.result, self._returns())

    async def _awaited(self) -> Any:
        return self._value()

    def _stream(self) -> Generator[Any, Any, Any]:
        result = self._call.result
        if result is not None and not isinstance(result, list):  # what the generator returned
            return deepcopy(result)
        item_type = next(iter(get_args(self._returns())), Any)
        for item in result or ():
            yield _as_type(item, item_type)
        self._raise_failure()
        return None

    async def _async_stream(self) -> AsyncIterator[Any]:
        for item in self._stream():
            yield item

    def _raise_failure(self) -> None:
        call = self._call
        if call.error or call.succeeded is False:
            raise _exception(call.error or "error", self._fn)
        if call.result is None and not call.succeeded:
            raise _refusal([self._replay], f"The result of {call.name} was not recorded.")

    def _returns(self) -> Any:
        try:
            return get_type_hints(self._fn).get("return", Any)
        except Exception:
            return Any


def _defaults(fn: Function) -> dict[str, Any]:
    try:
        parameters = inspect.signature(fn).parameters
    except (TypeError, ValueError):
        return {}
    return {
        name: BoundedCopier().copy(each.default) for name, each in parameters.items() if each.default is not each.empty
    }


def _as_type(recorded: Any, annotation: Any) -> Any:
    """The recorded JSON as the type that the tool declares, such as a dataclass, where it fits."""
    if annotation is str and recorded is not None and not isinstance(recorded, str):
        return to_json(recorded)  # importing parses text that holds JSON
    recorded = deepcopy(recorded)
    with suppress(Exception):
        typed = msgspec.convert(recorded, annotation, str_keys=True, dec_hook=lambda to, data: to.model_validate(data))
        return recorded if isinstance(typed, dict) and len(typed) < len(recorded) else typed  # a TypedDict drops keys
    return recorded


def _exception(error: str, fn: Function) -> Exception:
    """An exception that reads as the recorded one, and that `except` clauses for its type catch."""
    typed = _TYPED_ERROR.fullmatch(error)
    qualified, text = (typed["type"], typed["text"] or "") if typed else ("Exception", error)
    name = qualified.rpartition(".")[2]
    body = {"__qualname__": qualified, "__module__": __name__, "__str__": lambda _: text}
    namesakes = [kind for kind in _subclasses(Exception) if kind.__name__ == name and kind.__module__ != __name__]
    in_sight = getattr(inspect.unwrap(fn), "__globals__", {}).get(name)
    namesakes.sort(key=lambda kind: (kind is not in_sight, kind.__module__ != "builtins"))
    for base in namesakes:
        with suppress(Exception):  # Some types are final. No __init__ is run, since its arguments are not known.
            failure: Exception = base.__new__(type(name, (base,), body))
            failure.args = (text,)
            return failure
    return cast(Exception, type(name, (Exception,), body)(text))


def _subclasses(kind: type[Exception]) -> list[type[Exception]]:
    return [each for child in kind.__subclasses__() for each in (child, *_subclasses(child))]
