"""Wrappers that record each call of a function, coroutine, generator or async generator, and are of its own sort."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import suppress
from functools import cached_property, wraps
from types import BuiltinMethodType, CoroutineType, FunctionType, MethodType
from typing import Any

from tracegrade.telemetry.tracer.recording import Recording

Function = Callable[..., Any]
Begin = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Recording, Function]]
"""Starts the recording of a call, and says what is to be called."""

# What frameworks pass beside a call's real arguments. It holds clients and keys.
_NOT_ARGUMENTS = ("self", "cls", "ctx")


def name_of(fn: Function) -> str:
    return getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)


def wrap(fn: Function, start: Callable[[], Recording], choose: Callable[[], Function] | None = None) -> Function:
    """A function that looks like `fn` and records each call. `choose` may give another to call in its place."""
    name_arguments = argument_namer(fn)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Recording, Function]:
        recording = start()
        if recording.keeps_content:
            recording.set_arguments(name_arguments(args, kwargs))
        return recording, choose() if choose else fn

    wrapper = next((wrapper for is_sort, wrapper in _WRAPPERS if is_of_sort(fn, is_sort)), _function)
    traced = wraps(fn)(wrapper(begin))
    vars(traced).update(_attributes_from_class(fn))
    return traced


def is_of_sort(fn: Function, is_sort: Callable[[Any], bool]) -> bool:
    return is_sort(fn) or is_sort(type(fn).__call__)


def _attributes_from_class(fn: Function) -> dict[str, Any]:
    """What `wraps` misses on a callable object, such as a cache's `cache_clear`. Properties are not run."""
    if type(fn) in (FunctionType, MethodType, BuiltinMethodType) or isinstance(fn, type):
        return {}
    found = {}
    for name in dir(type(fn)):
        if not name.startswith("_") and not isinstance(inspect.getattr_static(fn, name), property | cached_property):
            with suppress(AttributeError):  # an empty slot
                found[name] = getattr(fn, name)
    return found


def argument_namer(fn: Function) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """`Signature.bind` would cost as much as the span, and raise for a wrong call before the function could."""
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    count = len(names)
    rest = next((each.name for each in parameters if each.kind == each.VAR_POSITIONAL), "args")
    hidden = [each.name for each in parameters if each.name in _NOT_ARGUMENTS]

    def name_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = {}
        for position, value in enumerate(args[:count]):  # faster than dict(zip(...))
            arguments[names[position]] = value
        arguments.update(kwargs)
        if len(args) > count:
            arguments[rest] = args[count:]
        for name in hidden:
            arguments.pop(name, None)
        return arguments

    return name_arguments


def _function(begin: Begin) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        recording, fn = begin(args, kwargs)
        try:
            result = fn(*args, **kwargs)
        except BaseException as error:
            recording.end(error)
            raise
        if type(result) is CoroutineType:  # A lambda or a plain decorator around a coroutine function.
            recording.pause()
            return _resumed(recording, result)
        recording.set_output(result)
        recording.end(None)
        return result

    return traced


async def _resumed(recording: Recording, pending: Awaitable[Any]) -> Any:
    recording.resume()
    with recording:
        recording.set_output(result := await pending)
        return result


def _coroutine(begin: Begin) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        recording, fn = begin(args, kwargs)
        with recording:
            recording.set_output(result := await fn(*args, **kwargs))
            return result

    return traced


def _generator(begin: Begin) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        recording, fn = begin(args, kwargs)
        with recording:
            inner = fn(*args, **kwargs)
            step, value = inner.send, None
            while True:
                try:
                    chunk = step(value)
                except StopIteration as stop:
                    if stop.value is not None:
                        recording.set_output(stop.value)
                    return stop.value
                recording.add_chunk(chunk)
                recording.pause()
                try:
                    step, value = inner.send, (yield chunk)
                except BaseException as thrown:  # GeneratorExit too: the inner generator cleans up inside its span.
                    step, value = inner.throw, thrown
                recording.resume()

    return traced


def _async_generator(begin: Begin) -> Function:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        recording, fn = begin(args, kwargs)
        with recording:
            inner = fn(*args, **kwargs)
            step = _first_step(inner)
            while True:
                try:
                    chunk = await step
                except StopAsyncIteration:
                    return
                recording.add_chunk(chunk)
                recording.pause()
                try:
                    step = inner.asend((yield chunk))
                except BaseException as thrown:
                    step = inner.athrow(thrown)
                recording.resume()

    return traced


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hide the generator from the event loop, which at shutdown would close it and its wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


_WRAPPERS: list[tuple[Callable[[Any], bool], Callable[[Begin], Function]]] = [
    (inspect.iscoroutinefunction, _coroutine),
    (inspect.isasyncgenfunction, _async_generator),
    (inspect.isgeneratorfunction, _generator),
]
