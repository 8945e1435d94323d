"""From the body of a request to a commit, whichever transport brought it."""

import asyncio
import logging
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import time, time_ns
from typing import Literal, TypeAlias

import msgspec
from google.protobuf.message import Message
from msgspec import Struct
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tracegrade.model.spans import Record
from tracegrade.otlp import ReadProblem, TooLarge, decode_json, decode_protobuf, decompress
from tracegrade.otlp.budget import refuse_crowding
from tracegrade.otlp.problems import MIB, Unrecognised
from tracegrade.server.monitoring import Monitor
from tracegrade.server.scheduler import StoreThread
from tracegrade.server.settings import ServerSettings
from tracegrade.sources.exports.feedback import feedback_records
from tracegrade.store.inbox import Added, Inbox
from tracegrade.store.upkeep import used_bytes

Signal: TypeAlias = Literal["traces", "logs", "feedback", "metrics"]
Reason: TypeAlias = Literal["unauthenticated", "unsupported", "invalid", "too_large", "overloaded", "storage"]

RETRY_AFTER_S = 1
READ_TIMEOUT_S = 60
_MAX_HELD_BYTES = 256 * MIB
_REQUESTS_PER_COMMIT = 64

log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    @property
    def is_retryable(self) -> bool:
        return self.reason in ("overloaded", "storage")


class Request(Struct):
    signal: Signal
    body: bytes
    is_json: bool = False
    encoding: str = "identity"


class _Receipt(Struct):
    added: Added
    problems: list[ReadProblem]


class Intake:
    """Requests that arrive during one commit share the next, and so its wait for the disk."""

    def __init__(self, settings: ServerSettings, store: StoreThread, monitor: Monitor) -> None:
        self.max_body_bytes = settings.max_body_bytes
        self._settings, self._thread, self._monitor = settings, store, monitor
        self._inbox = Inbox(settings.quiet_s, settings.deadline_s)
        self._waiting: asyncio.Queue[tuple[Request, asyncio.Future[_Receipt | Refusal]]] = asyncio.Queue()
        self._held_bytes = 0
        self._is_failing = False

    @contextmanager
    def admit(self, authorization: str) -> Iterator[Callable[[int], None]]:
        """Wraps the handling of a request, which tells the yielded function of the bytes that it comes to hold."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            held += size
            self._held_bytes += size
            if held > self.max_body_bytes:
                raise Refusal("too_large", f"The request is larger than the limit of {self.max_body_bytes:,} bytes.")
            if self._held_bytes > max(_MAX_HELD_BYTES, self.max_body_bytes):
                raise Refusal("overloaded", "Too many requests are waiting for the store.")

        try:
            if not self._settings.admits(authorization):
                raise Refusal("unauthenticated", "Send the header Authorization: Bearer TOKEN.")
            if self._monitor.levels.due > self._settings.max_backlog:
                raise Refusal("overloaded", "Grading is too far behind.")
            hold(0)
            yield hold
        except Refusal as refusal:
            self._monitor.refused.add(1, {"reason": refusal.reason})
            raise
        finally:
            self._held_bytes -= held

    async def submit(self, request: Request) -> Message:
        """The OTLP response, once the data is durable. Raises Refusal."""
        if request.signal == "metrics":  # SDKs send them to the same endpoint, and would log each refusal
            return ExportMetricsServiceResponse()
        answer: asyncio.Future[_Receipt | Refusal] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((request, answer))
        receipt = await answer
        if isinstance(receipt, Refusal):
            raise receipt
        return _response(request.signal, receipt)

    async def keep_committing(self) -> None:
        while True:
            await self._commit_waiting()

    async def _commit_waiting(self) -> None:
        group = [await self._waiting.get()]
        group += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _REQUESTS_PER_COMMIT - 1))]
        try:
            receipts = await self._thread.run(self._store, [request for request, _ in group])
            self._is_failing = False
        except sqlite3.OperationalError as error:
            if not self._is_failing:
                log.error("Refusing data until the store can take it: %s.", error)
            self._is_failing = True
            receipts = [Refusal("storage", f"The store cannot take the data: {error}.") for _ in group]
        for (request, answer), receipt in zip(group, receipts, strict=True):
            if isinstance(receipt, _Receipt):
                labels = {"signal": request.signal}
                self._monitor.accepted.add(receipt.added.new, labels)
                self._monitor.resent.add(receipt.added.resent, labels)
                self._monitor.rejected.add(receipt.added.over_limit + len(receipt.problems), labels)
            if not answer.cancelled():
                answer.set_result(receipt)

    def _store(self, db: sqlite3.Connection, requests: list[Request]) -> list[_Receipt | Refusal]:
        # Decoding belongs in the store's thread: SQLite lets go of the GIL for each row, and would wait to get it back.
        if used_bytes(db) > self._settings.max_store_bytes:
            raise sqlite3.OperationalError("it has reached --max-size")
        receipts: list[_Receipt | Refusal] = []
        for request in requests:
            problems: list[ReadProblem] = []
            try:
                receipts.append(_Receipt(self._inbox.add(db, self._decode(request, problems), time()), problems))
            except sqlite3.Error:
                raise
            except Exception as error:  # however odd a request is, it costs only itself
                reason: Reason = "too_large" if isinstance(error, TooLarge) else "invalid"
                receipts.append(Refusal(reason, f"The request cannot be read: {error}."))
        return receipts

    def _decode(self, request: Request, problems: list[ReadProblem]) -> list[Record]:
        body = decompress(request.body, request.encoding, self.max_body_bytes)
        if request.signal == "feedback":
            return _feedback_in(body)
        try:
            if request.is_json:
                return decode_json(body or b"{}", problems)
            return decode_protobuf(body, "logs" if request.signal == "logs" else "traces", problems)
        except Unrecognised:
            if body.lstrip()[:1] not in b"{":
                raise
            return []  # OTLP has unknown fields ignored, which leaves an empty request


def _feedback_in(body: bytes) -> list[Record]:
    """One object or a list of them, which is taken whole or not at all."""
    refuse_crowding(body)
    given = msgspec.json.decode(body.removeprefix(BOM_UTF8))
    bodies = given if isinstance(given, list) else [given]
    return [record for each in bodies for record in feedback_records(each, received_ns=time_ns())]


def _response(signal: Signal, receipt: _Receipt) -> Message:
    if signal == "feedback" and receipt.added.over_limit:
        raise Refusal("too_large", "The trace has reached the limit on its size.")
    rejected = len(receipt.problems) + receipt.added.over_limit
    response = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    if rejected:
        setattr(response.partial_success, "rejected_spans" if signal == "traces" else "rejected_log_records", rejected)
        cause = receipt.problems[0].cause if receipt.problems else "a trace has reached the limit on its size"
        response.partial_success.error_message = cause.encode(errors="replace").decode()
    return response
