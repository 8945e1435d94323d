"""OTLP over gRPC."""

import asyncio
from functools import partial
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from tracegrade.server.intake import READ_TIMEOUT_S, RETRY_AFTER_S, Intake, Reason, Refusal, Request, Signal
from tracegrade.server.settings import Address

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_CODES: dict[Reason, Any] = {
    "unauthenticated": grpc.StatusCode.UNAUTHENTICATED,
    "invalid": grpc.StatusCode.INVALID_ARGUMENT,
    "too_large": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "overloaded": grpc.StatusCode.UNAVAILABLE,
    "storage": grpc.StatusCode.UNAVAILABLE,
}


async def start_grpc(address: Address, intake: Intake) -> tuple[Any, Address]:
    # gRPC holds its limit after decompression too. With port reuse, a second server would take half of our traffic.
    limit = min(intake.max_body_bytes, 2**31 - 1)
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)])
    for signal, service in _SERVICES.items():
        # The same as unary on the wire, but it lets us refuse a request before reading it.
        export: Any = grpc.stream_unary_rpc_method_handler(partial(_export, intake, signal))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
    try:
        port = server.add_insecure_port(str(address))
    except RuntimeError:
        raise OSError("the address is in use, or is not this machine's") from None
    await server.start()
    return server, Address(address.host, port)


async def _export(intake: Intake, signal: Signal, _messages: object, context: Any) -> bytes:
    try:
        with intake.admit(dict(context.invocation_metadata()).get("authorization", "")) as hold:
            try:
                body = await asyncio.wait_for(context.read(), READ_TIMEOUT_S)
            except asyncio.TimeoutError:
                raise Refusal("overloaded", "The message did not arrive whole.") from None
            if not isinstance(body, bytes):
                raise Refusal("too_large", f"No message within the limit of {intake.max_body_bytes:,} bytes arrived.")
            hold(len(body))
            return (await intake.submit(Request(signal, body))).SerializeToString()
    except Refusal as refusal:
        code, message = _CODES[refusal.reason], str(refusal).encode(errors="replace").decode()
        await context.abort(code, message, _retry_info(code, message) if refusal.is_retryable else ())
        raise


def _retry_info(code: Any, message: str) -> tuple[tuple[str, bytes], ...]:
    """The Collector looks for it in the status's details, and Python's exporter under a key of its own."""
    retry = RetryInfo(retry_delay=Duration(seconds=RETRY_AFTER_S))
    status = Status(code=code.value[0], message=message)
    status.details.add().Pack(retry)
    return ("grpc-status-details-bin", status.SerializeToString()), (
        "google.rpc.retryinfo-bin",
        retry.SerializeToString(),
    )
