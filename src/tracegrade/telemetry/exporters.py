"""OTLP exporters as the standard OTEL_* variables describe them, and a bounded wait for their work."""

import atexit
import os
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from threading import Event, Thread
from time import monotonic
from typing import Any, Literal

from tracegrade.model.errors import InputError
from tracegrade.telemetry import logs

Signal = Literal["traces", "metrics", "logs"]

_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
# The Python SDK's own two names also fix the protocol.
_OTLP_EXPORTERS = {"otlp": None, "otlp_proto_http": "http/protobuf", "otlp_proto_grpc": "grpc"}
_CLASSES = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": (logs.EXPORTER_MODULE, "OTLPLogExporter"),
}


def exporter_from_environment(signal: Signal, **options: Any) -> Any:
    """The signal's OTLP exporter, or None when it is switched off. It reads endpoint, headers and TLS by itself."""
    protocol = protocol_from_environment(signal)
    if protocol is None:
        return None
    module, name = _CLASSES[signal]
    return getattr(import_module(f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}.{module}"), name)(**options)


def protocol_from_environment(signal: Signal) -> str | None:
    """grpc or http/protobuf, or None when the signal is switched off."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    listed = os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").lower().replace(",", " ").split() or ["otlp"]
    chosen = next((name for name in listed if name in _OTLP_EXPORTERS), None)
    return None if chosen is None else _OTLP_EXPORTERS[chosen] or _protocol(signal)


def _protocol(signal: Signal) -> str:
    for variable in f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL":
        if value := os.environ.get(variable, "").strip().lower():
            if value not in _PACKAGES:
                raise InputError(f"{variable}={value} is not supported. Use {' or '.join(_PACKAGES)}.")
            return value
    return "http/protobuf"


def finish_within(timeout_s: float, *jobs: Callable[[], object]) -> bool:
    """Run flushes or shutdowns side by side; say whether all returned in time. The SDK ignores its own timeouts."""
    return _join(_start(jobs), timeout_s)


def finish_at_exit(timeout_s: float, *jobs: Callable[[], object]) -> None:
    """`finish_within` when the process exits. Its threads start now, because Python 3.12 can refuse them then."""

    def arm() -> None:
        exiting = Event()

        def at_exit(job: Callable[[], object]) -> None:
            exiting.wait()
            job()

        # Handlers run in reverse order.
        atexit.register(_join, _start([partial(at_exit, job) for job in jobs]), timeout_s)
        atexit.register(exiting.set)

    arm()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=arm)


def _start(jobs: Iterable[Callable[[], object]]) -> list[Thread]:
    threads = [Thread(target=job, name="tracegrade-flush", daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    return threads


def _join(threads: list[Thread], timeout_s: float) -> bool:
    deadline = monotonic() + timeout_s
    for thread in threads:
        thread.join(deadline - monotonic())
    return not any(thread.is_alive() for thread in threads)
