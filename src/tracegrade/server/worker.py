"""A process that grades, so that no evaluator can slow down or crash the receiver."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any

from tracegrade.grading import describe
from tracegrade.model.errors import InputError
from tracegrade.server.grading import Batch, Checks, Judges
from tracegrade.server.settings import Rules, ServerSettings
from tracegrade.server.store.backlog import Job


class BatchFailed(Exception):
    """One of the jobs made the worker raise, or killed it."""


class Worker:
    def __init__(self, stage: type[Checks | Judges], load_rules: Callable[[], Rules], settings: ServerSettings) -> None:
        self._arguments = (stage, load_rules, settings)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tracegrade-worker")
        self._process: BaseProcess | None = None
        self._closed = False

    async def grade(self, jobs: list[Job]) -> Batch:
        """Starts the process when none is running. Raises InputError if that fails, which is no fault of the jobs."""
        return await asyncio.wrap_future(self._thread.submit(self._grade, jobs))

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._kill()

    def _grade(self, jobs: list[Job]) -> Batch:
        if not (self._process and self._process.is_alive()):
            self._start()
        answer: Batch | str = self._ask(jobs)
        if isinstance(answer, str):
            raise BatchFailed(answer)
        return answer

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # forking would copy gRPC's threads and the store's lock
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_work, args=(far_end,))
        process.start()
        self._process = process
        far_end.close()
        if failure := "the server is stopping" if self._closed else self._ask(self._arguments):
            self._kill()
            raise InputError(f"Grading cannot start: {failure}")

    def _ask(self, question: object) -> Any:
        try:
            self._pipe.send(question)
            return self._pipe.recv()
        except (EOFError, OSError):
            self._kill()
            return "the worker process died"

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _work(pipe: Connection) -> None:
    # A terminal or a service manager signals the whole group. The server ends its workers itself.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    Thread(target=_exit_with_parent, daemon=True).start()
    try:
        stage_type, load_rules, settings = pipe.recv()
        try:
            stage = stage_type(load_rules(), settings)
        except Exception as error:
            pipe.send(describe(error))
            return
        pipe.send(None)
        while True:
            pipe.send(_attempt(stage, pipe.recv()))
    except (EOFError, OSError):
        os._exit(0)


def _attempt(stage: Checks | Judges, jobs: list[Job]) -> Batch | str:
    try:
        return stage(jobs)
    except Exception as error:
        return describe(error)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
