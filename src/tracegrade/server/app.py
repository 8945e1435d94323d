"""Starting the server's parts in order, and stopping them in reverse."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from typing import Any

from tracegrade.batch.claims import Rules
from tracegrade.model.errors import InputError
from tracegrade.server.counting import LiveGrading
from tracegrade.server.forwarding import Forwarder
from tracegrade.server.grpc_receiver import start_grpc
from tracegrade.server.http_receiver import start_http
from tracegrade.server.intake import Intake
from tracegrade.server.monitoring import Monitor
from tracegrade.server.scheduler import Lane, Scheduler, StoreThread
from tracegrade.server.settings import Address, ServerSettings
from tracegrade.server.web import AppSettings, serving
from tracegrade.store.database import owning
from tracegrade.telemetry.evaluation.environment import Exporters, new_resource
from tracegrade.telemetry.evaluation.signals import Disclosure

_GRACE_S = 5

log = logging.getLogger(__name__)


def run(settings: ServerSettings, rules: Rules) -> None:
    # After a kill, the process that clears up the pools' semaphores need not say so.
    sys.warnoptions.append("ignore:resource_tracker")
    asyncio.run(_serve(settings, rules))


async def _serve(settings: ServerSettings, rules: Rules) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    suite, resource = rules.name, new_resource()
    exporters = Exporters(resource) if settings.emit_otlp else None
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(StoreThread(stack.enter_context(owning(settings.data)))))
        monitor = stack.enter_context(closing(Monitor(suite, resource, exporters)))
        forwarder = (
            stack.enter_context(closing(Forwarder(exporters, suite, monitor.unforwarded))) if exporters else None
        )
        disclosure = Disclosure(reasons=settings.emit_reasons) if exporters else None
        grading = LiveGrading(settings.data, rules, settings.judge_sample, disclosure=disclosure)
        checkers = [stack.enter_context(closing(Lane(grading))) for _ in range(settings.workers)]
        judge = stack.enter_context(closing(Lane(grading, for_judges=True)))
        intake, scheduler = Intake(settings, store, monitor), Scheduler(settings, store, monitor, forwarder)
        needed = [*checkers, judge] if any(evaluator.remote for evaluator in rules.evaluators) else checkers
        await asyncio.gather(scheduler.measure(), *(lane.start() for lane in needed))

        # Two loops feed each worker, so that it grades one batch while the other is being stored.
        loops = [scheduler.keep_grading(lane) for lane in checkers * 2]
        loops += [scheduler.keep_judging(judge), scheduler.keep_trimming(), scheduler.keep_measuring()]
        tasks = _start([*loops, intake.keep_committing(), stop.wait()], stack)
        await _listen(settings, suite, monitor, intake, stack)
        finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finished.pop().result()  # a loop that crashed ends the server, rather than leaving it half alive


def _start(loops: list[Coroutine[Any, Any, Any]], stack: AsyncExitStack) -> list[asyncio.Task[Any]]:
    tasks = [asyncio.create_task(loop) for loop in loops]

    async def cancel() -> None:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    stack.push_async_callback(cancel)
    return tasks


async def _listen(
    settings: ServerSettings, suite: str, monitor: Monitor, intake: Intake, stack: AsyncExitStack
) -> None:
    bound: dict[str, Address] = {}
    if settings.grpc:
        with _binding(settings.grpc, "--grpc"):
            server, address = await start_grpc(settings.grpc, intake)
        stack.push_async_callback(server.stop, _GRACE_S)
        bound["--grpc"] = address
    for flag, wanted, receiver in (("--http", settings.http, intake), ("--metrics", settings.metrics, None)):
        if wanted:
            with _binding(wanted, flag):
                runner, address = await start_http(wanted, settings, monitor, receiver)
            stack.push_async_callback(runner.cleanup)
            bound[flag] = address
    if settings.ui:
        app = AppSettings(settings.data, suite, settings.trace_url, bound.get("--http"))
        log.info("The app is at %s", stack.enter_context(serving(app, settings.ui, "--ui")))
    flags = " ".join(f"{flag} {address}" for flag, address in bound.items())
    log.info("Listening with %s. The data is in %s.", flags, settings.data)


@contextmanager
def _binding(address: Address, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"Cannot listen on {address}: {cause}. Choose another address with {flag}.") from None
