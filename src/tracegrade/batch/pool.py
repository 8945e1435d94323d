"""Worker processes that start only when there is enough to do, and never outlive their parent."""

import gc
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tracegrade.files.writing import withheld
from tracegrade.model.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing.context import BaseContext

BYTES_PER_WORKER = 2 << 20

State = TypeVar("State")
Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkerLost(InputError):
    """A worker ended before its work was done, so there is no result."""


class Pool(Generic[State]):
    """Each worker has a copy of `state`, and removes `folder` if its parent is killed."""

    def __init__(
        self,
        state: State,
        folder: Path | None,
        workers: int | None,
        before_start: Callable[["BaseContext"], None],
        *,
        may_fork: bool = True,
    ) -> None:
        """With `workers` as None, every core is used that the input can keep busy."""
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}.")
        self.state, self._folder, self._workers, self._before_start = state, folder, workers, before_start
        self._may_fork = may_fork and sys.platform == "linux"
        self._executor: ProcessPoolExecutor | None = None

    def map(self, task: Callable[[State, Item], Result], items: Sequence[Item], size: int) -> Iterator[Result]:
        """The results in the order of the items. `size` is the bytes of input that they stand for."""
        workers = self._workers or min(cores(), size // BYTES_PER_WORKER)
        if workers < 2 or len(items) < 2:
            yield from (task(self.state, item) for item in items)
            return
        from concurrent.futures.process import BrokenProcessPool

        try:
            yield from self._start(workers).map(_call, [task] * len(items), items)
        except BrokenProcessPool:
            raise WorkerLost(
                "A worker process died, so nothing was written. If memory ran out, try fewer --workers."
            ) from None

    def submit(self, task: Callable[[State, Item], Result], item: Item) -> "Future[Result]":
        """Always in a worker. After a `BrokenExecutor`, call `close`, and the next task starts new ones."""
        return self._start(self._workers or 1).submit(_call, task, item)

    def _start(self, workers: int) -> "ProcessPoolExecutor":
        if self._executor is None:
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            # Forking saves each worker its imports, but is safe only without threads.
            method = "fork" if self._may_fork and threading.active_count() == 1 else "spawn"
            self._before_start(processes := get_context(method))
            self._executor = ProcessPoolExecutor(
                workers, processes, _begin, (self.state, self._folder, gc.get_threshold()[0], withheld)
            )
        return self._executor

    def close(self) -> None:
        """Stop the workers at once, so that none is still writing when the folder is removed."""
        if self._executor:
            for process in list(self._executor._processes.values()):
                process.kill()
            self._executor.shutdown(cancel_futures=True)
            self._executor = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_state: Any


def _begin(state: object, folder: Path | None, gc_threshold: int, private: dict[Path | None, int]) -> None:
    global _state
    _state = state
    # A spawned process inherits neither.
    gc.set_threshold(gc_threshold)
    withheld.update(private)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()


def _end_with_parent(folder: Path | None) -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)


def _call(task: Callable[[Any, Any], Result], item: Any) -> Result:
    return task(_state, item)
