"""OTLP and feedback over HTTP, with /metrics and /health."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import get_args

from aiohttp import ClientPayloadError, web
from aiohttp.http import HttpProcessingError
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from tracegrade.server.intake import READ_TIMEOUT_S, RETRY_AFTER_S, Intake, Reason, Refusal, Request, Signal
from tracegrade.server.monitoring import Monitor
from tracegrade.server.settings import Address, ServerSettings

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_ENCODINGS = ("identity", "gzip", "deflate", "zstd")
_STATUSES: dict[Reason, int] = {
    "unauthenticated": 401,
    "unsupported": 415,
    "invalid": 400,
    "too_large": 413,
    "overloaded": 503,
    "storage": 503,
}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

log = logging.getLogger(__name__)


def _without_the_bytes(record: logging.LogRecord) -> bool:
    """aiohttp would log a traceback that quotes the request."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args = "A request was not valid HTTP/1.1. An exporter that uses gRPC needs --grpc.", ()
        record.exc_info = None
    return True


log.addFilter(_without_the_bytes)


async def start_http(
    address: Address, settings: ServerSettings, monitor: Monitor, intake: Intake | None
) -> tuple[web.AppRunner, Address]:
    """Without an intake it serves only /metrics and /health."""
    app = web.Application()
    app.router.add_get("/metrics", partial(_metrics, settings, monitor))
    app.router.add_get("/health", partial(_health, monitor))
    if intake:
        for signal in get_args(Signal):
            app.router.add_post(f"/v1/{signal}", partial(_export, intake, signal))
    runner = web.AppRunner(app, logger=log, access_log=None, auto_decompress=False, shutdown_timeout=5)
    await runner.setup()
    await web.TCPSite(runner, *address).start()
    return runner, Address(address.host, runner.addresses[0][1])


async def _export(intake: Intake, signal: Signal, request: web.Request) -> web.Response:
    # A page on another site cannot send either type without asking first.
    types = (_JSON,) if signal == "feedback" else (_PROTOBUF, _JSON)
    is_json = request.content_type == _JSON or signal == "feedback"
    encoding = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    try:
        with intake.admit(request.headers.get("Authorization", "")) as hold:
            if request.content_type not in types:
                raise Refusal("unsupported", f"Content-Type must be {' or '.join(types)}.")
            if encoding not in _ENCODINGS:
                raise Refusal("unsupported", f"Content-Encoding must be one of {', '.join(_ENCODINGS)}.")
            try:
                body = await asyncio.wait_for(_read(request, hold), READ_TIMEOUT_S)
            except (asyncio.TimeoutError, ConnectionError, ClientPayloadError, HttpProcessingError):
                raise Refusal("overloaded", "The body did not arrive whole.") from None
            return _reply(200, await intake.submit(Request(signal, body, is_json, encoding)), is_json, {})
    except Refusal as refusal:
        headers = {"Retry-After": str(RETRY_AFTER_S)} if refusal.is_retryable else {}
        headers |= _CHALLENGE if refusal.reason == "unauthenticated" else {}
        status = Status(message=str(refusal).encode(errors="replace").decode())
        return _reply(_STATUSES[refusal.reason], status, is_json, headers)


async def _read(request: web.Request, hold: Callable[[int], None]) -> bytes:
    pieces = []
    async for piece in request.content.iter_any():
        hold(len(piece))
        pieces.append(piece)
    return b"".join(pieces)


def _reply(status: int, message: Message, is_json: bool, headers: dict[str, str]) -> web.Response:
    body = MessageToJson(message, indent=None).encode() if is_json else message.SerializeToString()
    return web.Response(status=status, body=body, content_type=_JSON if is_json else _PROTOBUF, headers=headers)


async def _metrics(settings: ServerSettings, monitor: Monitor, request: web.Request) -> web.Response:
    if not settings.admits(request.headers.get("Authorization", "")):
        raise web.HTTPUnauthorized(headers=_CHALLENGE)
    body = await asyncio.to_thread(monitor.scrape)
    return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


async def _health(monitor: Monitor, _request: web.Request) -> web.Response:
    trouble = monitor.trouble
    return web.Response(status=503 if trouble else 200, text=f"{trouble or 'ok'}\n")
