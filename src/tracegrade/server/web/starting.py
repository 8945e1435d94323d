"""Running the app, here or in a process of its own."""

import asyncio
import gc
import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tracegrade.server.settings import Address
from tracegrade.server.web.settings import AppSettings, Listener, listening

_LONGEST_ADDRESS = 1 << 16


def run_app(settings: AppSettings, listener: Listener, on_ready: Callable[[], None] = lambda: None) -> None:
    """Until SIGINT or SIGTERM, or the end of the process that started this one."""
    asyncio.run(_run(settings, listener, on_ready))


async def _run(settings: AppSettings, listener: Listener, on_ready: Callable[[], None]) -> None:
    from aiohttp import web

    from tracegrade.server.web.routes import application

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    with suppress(NotImplementedError):  # On Windows, Ctrl+C raises instead.
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.set)
        if parent := multiprocessing.parent_process():
            loop.add_reader(parent.sentinel, stop.set)
    app = application(settings, listener)
    gc.freeze()  # What is loaded by now stays, and walking it would slow the pages that read many runs.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, max_line_size=_LONGEST_ADDRESS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.socket).start()
        on_ready()
        await stop.wait()
    finally:
        await runner.cleanup()


@contextmanager
def serving(settings: AppSettings, address: Address, flag: str) -> Iterator[str]:
    """Run the app beside a server, so that neither waits for the other's interpreter. Gives the link to print."""
    with listening(address, flag) as listener:
        process = multiprocessing.get_context("spawn").Process(target=run_app, args=(settings, listener), daemon=True)
        process.start()
    try:
        yield listener.link
    finally:
        process.terminate()
        process.join()
