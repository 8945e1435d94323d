"""The loops that keep the workers fed and the store trimmed."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from time import monotonic, time
from typing import Concatenate, ParamSpec, TypeVar

from tracegrade.batch.pool import Pool
from tracegrade.grading import describe
from tracegrade.model.errors import InputError
from tracegrade.server.counting import LiveGrading, Takings
from tracegrade.server.forwarding import Forwarder
from tracegrade.server.monitoring import Monitor
from tracegrade.server.settings import ServerSettings
from tracegrade.sources.store import transaction
from tracegrade.store.backlog import Backlog, Claim, Settlement
from tracegrade.store.upkeep import Trimmer, measure

P = ParamSpec("P")
T = TypeVar("T")

_IDLE_S, _UPKEEP_S, _AFTER_TROUBLE_S = 0.2, 0.5, 2.0
_PASSING = (sqlite3.OperationalError, InputError, OSError)
"""A full disk, or a worker that will not start."""

log = logging.getLogger(__name__)


class StoreThread:
    """The one thread that uses the server's connection."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._thread = db, ThreadPoolExecutor(1, thread_name_prefix="tracegrade-store")

    async def run(self, work: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Do `work` as one transaction. Once this returns, its changes are on the disk."""

        def whole() -> T:
            with transaction(self._db):
                return work(self._db, *args, **kwargs)

        return await asyncio.wrap_future(self._thread.submit(whole))

    def close(self) -> None:
        self._thread.shutdown()


class Lane:
    """A pool of one process, so that no evaluator can hold up the receiver and a crash is the fault of one batch."""

    def __init__(self, grading: LiveGrading, *, for_judges: bool = False) -> None:
        # Forking would copy gRPC's threads and the store's lock.
        self._pool = Pool(grading, None, 1, lambda _: None, may_fork=False)
        self._for_judges, self._turn, self._is_ready = for_judges, asyncio.Lock(), False

    async def start(self) -> None:
        """Raises InputError, since that is no fault of any trace."""
        try:
            await asyncio.wrap_future(self._pool.submit(LiveGrading.prepare, self._for_judges))
        except Exception as error:
            self._pool.close()
            raise InputError(f"Grading cannot start: {describe(error)}") from None
        self._is_ready = True

    async def take(self, claims: list[Claim]) -> Takings:
        async with self._turn:
            if not self._is_ready:
                await self.start()
            try:
                return await asyncio.wrap_future(self._pool.submit(LiveGrading.take, claims))
            except BrokenExecutor:
                self._is_ready = False
                self._pool.close()
                raise

    def close(self) -> None:
        self._pool.close()


class Scheduler:
    def __init__(
        self, settings: ServerSettings, store: StoreThread, monitor: Monitor, forwarder: Forwarder | None
    ) -> None:
        self._settings, self._store, self._monitor, self._forwarder = settings, store, monitor, forwarder
        self._backlog = Backlog(settings.quiet_s, settings.deadline_s)
        self._trimmer = Trimmer(settings.retention_s, settings.max_store_bytes)

    async def keep_grading(self, lane: Lane) -> None:
        await _repeat(lambda: self._work(lane, self._backlog.claim_due), _IDLE_S)

    async def keep_judging(self, lane: Lane) -> None:
        await _repeat(lambda: self._work(lane, self._backlog.claim_unjudged), _UPKEEP_S)

    async def keep_trimming(self) -> None:
        await _repeat(self._trim, _UPKEEP_S)

    async def keep_measuring(self) -> None:
        await _repeat(self.measure, _UPKEEP_S)

    async def measure(self) -> bool:
        self._monitor.levels = await self._store.run(measure)
        return False

    async def _trim(self) -> bool:
        expired = await self._store.run(self._trimmer.step, self._backlog.claimed)
        self._monitor.expired.add(expired)
        return expired > 0 or self._trimmer.is_compacting

    async def _work(self, lane: Lane, find: Callable[[sqlite3.Connection], list[Claim]]) -> bool:
        if not (claims := await self._store.run(find)):
            return False
        try:
            if await self._failure(lane, claims):
                for claim in claims:  # to find the one at fault, whose records stay in the store
                    if failure := await self._failure(lane, [claim]):
                        await self._save([(claim, Settlement(failure=failure))])
        finally:
            self._backlog.release(claims)
        return True

    async def _failure(self, lane: Lane, claims: list[Claim]) -> str | None:
        try:
            await self._grade(lane, claims)
        except _PASSING:
            raise
        except Exception as error:
            return "the worker process died" if isinstance(error, BrokenExecutor) else describe(error)
        return None

    async def _grade(self, lane: Lane, claims: list[Claim]) -> None:
        takings = await lane.take(claims)
        await self._save(takings.settled)
        self._monitor.evaluation.record(takings.measurements)
        self._monitor.graded.add(sum(claim.records for claim, result in takings.settled if not result.failure))
        self._monitor.regraded.add(takings.regraded)
        if self._forwarder:
            self._forwarder.offer(takings.signals)

    async def _save(self, settled: list[tuple[Claim, Settlement]]) -> None:
        await self._store.run(self._backlog.save, settled)
        for claim, settlement in settled:
            if claim.kind != "judging":
                self._monitor.graded_at = time()
            if settlement.failure:
                log.error("A trace could not be graded: %s.", settlement.failure)
                self._monitor.failed.add(1)


async def _repeat(step: Callable[[], Awaitable[bool]], idle_s: float) -> None:
    """`step` says whether there may be more to do at once."""
    quiet_until = 0.0
    while True:
        try:
            if not await step():
                await asyncio.sleep(idle_s)
        except _PASSING as error:
            if monotonic() >= quiet_until:
                log.error("Trying again shortly: %s", error)
                quiet_until = monotonic() + 60
            await asyncio.sleep(_AFTER_TROUBLE_S)
