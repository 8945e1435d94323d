"""Sending encoded OTLP requests where the standard OTEL_* variables say.

The SDK's exporters take only its own objects, whose encoding would cost more than grading, and they ignore a partial
success.
"""

import gzip
import os
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.util.re import parse_env_headers

from tracegrade.model.errors import InputError
from tracegrade.telemetry.exporters import Signal, protocol_from_environment

_COMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {"gzip": gzip.compress, "deflate": zlib.compress}
_GRPC_SERVICES = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}
_PASSING_STATUSES = (429, 502, 503, 504)
_PASSING_CODES = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")


class _TryAgain(Exception):
    def __init__(self, after_s: float = 0) -> None:
        self.after_s = after_s


class Endpoint(ABC):
    def __init__(self, signal: str) -> None:
        self._signal = signal
        self._headers = dict(parse_env_headers(self._setting("HEADERS"), liberal=True))
        self._compression = self._setting("COMPRESSION").lower()
        try:
            self._timeout_s = float(self._setting("TIMEOUT") or 10)
        except ValueError:
            raise InputError(f"The OTLP timeout {self._setting('TIMEOUT')!r} is not a number of seconds.") from None

    def send(self, request: bytes) -> int:
        """How many of its items were rejected. Raises when none arrived, after any retries that fit in the timeout."""
        deadline, pause_s = time.monotonic() + self._timeout_s, 0.5
        while True:
            try:
                return _rejected(self._call(request, max(deadline - time.monotonic(), 0.01)))
            except _TryAgain as failure:
                pause_s = max(2 * pause_s, failure.after_s)
                if time.monotonic() + pause_s >= deadline:
                    raise
                time.sleep(pause_s)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _call(self, request: bytes, timeout_s: float) -> bytes: ...

    def _setting(self, name: str) -> str:
        return self._own_setting(name) or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()

    def _own_setting(self, name: str) -> str:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_{self._signal.upper()}_{name}", "").strip()


class _HttpEndpoint(Endpoint):
    def __init__(self, signal: str) -> None:
        import requests

        super().__init__(signal)
        base = self._setting("ENDPOINT") or "http://localhost:4318"
        self._url = self._own_setting("ENDPOINT") or f"{base.removesuffix('/')}/v1/{signal}"
        self._session = requests.Session()
        self._session.headers.update({**self._headers, "Content-Type": "application/x-protobuf"})
        if self._compression in _COMPRESSORS:
            self._session.headers["Content-Encoding"] = self._compression
        if certificate := self._setting("CLIENT_CERTIFICATE"):
            self._session.cert = (certificate, key) if (key := self._setting("CLIENT_KEY")) else certificate

    def close(self) -> None:
        self._session.close()

    def _call(self, request: bytes, timeout_s: float) -> bytes:
        import requests

        body = _COMPRESSORS[self._compression](request, 1) if self._compression in _COMPRESSORS else request
        verify = self._setting("CERTIFICATE") or True
        try:  # a redirect would take the credentials elsewhere, or turn into a GET that succeeds
            answer = self._session.post(self._url, body, timeout=timeout_s, verify=verify, allow_redirects=False)
        except requests.ConnectionError:
            raise _TryAgain from None
        if answer.status_code in _PASSING_STATUSES:
            asked = answer.headers.get("Retry-After", "")
            raise _TryAgain(float(asked) if asked.isdecimal() else 0)
        if answer.status_code >= 300:
            raise OSError(f"HTTP {answer.status_code}")
        return answer.content


class _GrpcEndpoint(Endpoint):
    def __init__(self, signal: str) -> None:
        import grpc

        super().__init__(signal)
        address = self._setting("ENDPOINT") or "http://localhost:4317"
        url = urlsplit(address)
        compression = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}.get(self._compression)
        insecure = self._setting("INSECURE").lower()
        if url.scheme != "https" and (insecure == "true" if insecure else url.scheme == "http"):
            self._channel = grpc.insecure_channel(url.netloc or address, compression=compression)
        else:
            paths = map(self._setting, ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE"))
            credentials = grpc.ssl_channel_credentials(*(Path(path).read_bytes() if path else None for path in paths))
            self._channel = grpc.secure_channel(url.netloc or address, credentials, compression=compression)

    def close(self) -> None:
        self._channel.close()

    def _call(self, request: bytes, timeout_s: float) -> bytes:
        import grpc

        export: Any = self._channel.unary_unary(f"/opentelemetry.proto.collector.{_GRPC_SERVICES[self._signal]}/Export")
        try:
            return bytes(export(request, timeout_s, tuple(self._headers.items())))
        except grpc.RpcError as error:
            invited = any(entry.key == "google.rpc.retryinfo-bin" for entry in error.trailing_metadata())
            if invited or error.code().name in _PASSING_CODES:
                raise _TryAgain from None
            raise


def endpoint_from_environment(signal: Signal) -> Endpoint | None:
    """None when the signal is switched off."""
    if (protocol := protocol_from_environment(signal)) is None:
        return None
    return _GrpcEndpoint(signal) if protocol == "grpc" else _HttpEndpoint(signal)


def _rejected(answer: bytes) -> int:
    """The answers for all signals have one layout. Some endpoints answer with something else."""
    with suppress(DecodeError):
        return max(ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans, 0)
    return 0
