"""The loops that keep the workers fed and the store trimmed."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from time import monotonic

from tracegrade.model.errors import InputError
from tracegrade.server.forwarding import Forwarder
from tracegrade.server.monitoring import Monitor
from tracegrade.server.settings import ServerSettings
from tracegrade.server.store.backlog import Backlog, Graded, Job
from tracegrade.server.store.database import Database
from tracegrade.server.store.upkeep import measure, trim
from tracegrade.server.worker import BatchFailed, Worker

_IDLE_S, _UPKEEP_S, _AFTER_TROUBLE_S = 0.1, 0.5, 2.0

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self, settings: ServerSettings, database: Database, monitor: Monitor, forwarder: Forwarder | None
    ) -> None:
        self._settings, self._database, self._monitor, self._forwarder = settings, database, monitor, forwarder
        self._backlog = Backlog(settings.quiet_s, settings.deadline_s)

    async def keep_grading(self, worker: Worker) -> None:
        await _repeat(lambda: self._work(worker, self._backlog.claim_due), _IDLE_S)

    async def keep_judging(self, worker: Worker) -> None:
        await _repeat(lambda: self._work(worker, self._backlog.claim_unjudged), _IDLE_S)

    async def keep_trimming(self) -> None:
        await _repeat(self._trim, _UPKEEP_S)

    async def keep_measuring(self) -> None:
        await _repeat(self.measure, _UPKEEP_S)

    async def measure(self) -> bool:
        self._monitor.levels = await self._database.run(measure)
        return False

    async def _trim(self) -> bool:
        settings = self._settings
        expired = await self._database.run(trim, settings.retention_s, settings.max_store_bytes, self._backlog.claimed)
        self._monitor.expired.add(expired)
        return expired > 0

    async def _work(self, worker: Worker, claim: Callable[[sqlite3.Connection], list[Job]]) -> bool:
        if not (jobs := await self._database.run(claim)):
            return False
        try:
            await self._grade(worker, jobs)
        finally:
            await self._database.run(self._backlog.release, jobs)
        return True

    async def _grade(self, worker: Worker, jobs: list[Job], retries: int = 1) -> None:
        """A batch that fails is halved until the job at fault is alone. Its records stay in the store."""
        try:
            batch = await worker.grade(jobs)
        except BatchFailed as failure:
            if len(jobs) > 1:
                await self._grade(worker, jobs[: len(jobs) // 2])
                await self._grade(worker, jobs[len(jobs) // 2 :])
            elif retries:
                await self._grade(worker, jobs, retries - 1)
            else:
                await self._database.run(self._backlog.save, jobs, [Graded(failure=str(failure))])
                log.error("A trace could not be graded: %s.", failure)
                self._monitor.failed.add(1)
            return
        await self._database.run(self._backlog.save, jobs, batch.outcomes)
        self._monitor.evaluation.record(batch.tally)
        self._monitor.graded.add(sum(job.records for job in jobs))
        self._monitor.regraded.add(batch.regraded)
        if self._forwarder:
            self._forwarder.offer(batch.verdicts)


async def _repeat(step: Callable[[], Awaitable[bool]], idle_s: float) -> None:
    """`step` says whether there may be more to do at once. A full disk or a worker that will not start can pass."""
    quiet_until = 0.0
    while True:
        try:
            if not await step():
                await asyncio.sleep(idle_s)
        except (sqlite3.OperationalError, InputError, OSError) as error:
            if monotonic() >= quiet_until:
                log.error("Trying again shortly: %s", error)
                quiet_until = monotonic() + 60
            await asyncio.sleep(_AFTER_TROUBLE_S)
