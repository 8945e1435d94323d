"""Sources to sinks, in stages: sort records by trace, work on each bucket, then on what had to be brought together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from tracegrade.batch.assembling import ImportCounts, joined_entries
from tracegrade.batch.buckets import Bucket, BucketResult, BucketWorker, Contents, RunHandler, decode_run
from tracegrade.batch.partition import (
    MAX_BUCKETS,
    MIB,
    Losses,
    Survey,
    bucket_count,
    entries_of,
    partition,
    store,
    stored_buckets,
    tasks_of,
)
from tracegrade.batch.pool import Pool
from tracegrade.model.runs import AgentRun
from tracegrade.sinks import Sink, Spool
from tracegrade.sources import Part
from tracegrade.sources.store import StorePart

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes the stage's name, the steps done and the steps in all."""

TASK_BYTES = 4 * MIB


def no_progress(stage: str, done: int, total: int) -> None:
    """For callers with nobody watching."""


@dataclass(frozen=True)
class Machines:
    """Where the work runs: in `workers` processes, by default one per core, or on a Dask cluster."""

    workers: int | None = None
    cluster: str | None = None
    progress: Progress = no_progress


class Batch(Spool):
    """The filled sinks with their rows, and the account of what was read."""

    def __init__(self, sinks: Sequence[Sink[Any]]) -> None:
        super().__init__(sinks)
        self.counts, self.losses = ImportCounts(), Losses()
        self.waiting: list[Path] = []

    def add(self, result: BucketResult) -> None:
        BucketResult(self.counts, self.sinks).merge(result)
        for files, path in zip([*self.files, self.waiting], result.files, strict=True):
            files.append(path)

    def runs(self) -> Iterator[AgentRun]:
        """In order of starting, when the first sink is `RunRecords`."""
        return map(decode_run, self.rows(self.sinks[0]))


@contextmanager
def run_batch(
    parts: list[Part], handler: RunHandler, sinks: Sequence[Sink[Any]], machines: Machines
) -> Iterator[Batch]:
    """Fill the sinks. Their rows can be read until the block ends, when the private temporary folder is removed."""
    with TemporaryDirectory(prefix="tracegrade-") as name:
        folder, batch, buckets = Path(name), Batch(sinks), bucket_count(parts)
        worker = BucketWorker(handler, sinks, folder, buckets)
        survey = _known_beforehand(parts)
        with closing(Pool(worker, folder, machines.workers, handler.share_among)) as pool:

            def work_on(contents: Contents, stride: int) -> None:
                found = [Bucket(files, stride, contents, survey) for files in stored_buckets(folder / contents)]
                size = sum(path.stat().st_size for bucket in found for path in bucket.files)
                for done, result in enumerate(pool.map(BucketWorker.process, found, size), 1):
                    batch.add(result)
                    machines.progress("Working", done, len(found))

            if machines.cluster:
                from tracegrade.batch.cluster import run_on_cluster

                for result in run_on_cluster(machines.cluster, parts, worker, batch.losses, survey, machines.progress):
                    batch.add(result)
            else:
                if parts and isinstance(parts[0], StorePart):
                    from tracegrade.batch.stored import use_stored_runs

                    parts, stretches = use_stored_runs(parts, handler.settings)
                    for result in pool.map(BucketWorker.process_stored, stretches, sum(s.size for s in stretches)):
                        batch.add(result)
                _read(parts, pool, batch.losses, survey, machines.progress)
                work_on("traces", buckets)
            stride = min(MAX_BUCKETS // 4, 1 + sum(path.stat().st_size for path in batch.waiting) // MIB)
            store(partition(joined_entries(batch.waiting, batch.counts), stride, b""), folder / "joined traces")
            work_on("joined traces", stride)
            if handler.groups_twice and (folder / "runs").exists():
                (folder / "runs").rename(folder / "first groups")
                work_on("first groups", buckets)
            store(partition(((key, None) for key in handler.expected_keys()), buckets, b""), folder / "runs")
            work_on("runs", buckets)
        yield batch


def _known_beforehand(parts: list[Part]) -> Survey:
    survey = Survey()
    for location in {part.location for part in parts if isinstance(part, StorePart)}:
        from tracegrade.batch.stored import stored_scales

        survey.wide_scales |= stored_scales(location)
    return survey


def _read(parts: list[Part], pool: Pool[BucketWorker], losses: Losses, survey: Survey, progress: Progress) -> None:
    tasks = tasks_of(parts, TASK_BYTES)
    size = sum(part.size or 0 for part in parts)
    portable = all(part.portable for part in parts)
    found = pool.map(_read_task, tasks, size) if portable else (_read_task(pool.state, task) for task in tasks)
    for done, (lost, seen) in enumerate(found, 1):
        survey.merge(seen)
        losses.add(lost.problems, lost.count)
        progress("Reading", done, len(tasks))


def _read_task(worker: BucketWorker, task: tuple[bytes, list[Part]]) -> tuple[Losses, Survey]:
    losses, (order, parts) = Losses(), task
    survey = Survey()
    entries = entries_of(parts, losses, worker.handler.settings.dialects, survey)
    store(partition(entries, worker.buckets, order), worker.folder / "traces")
    return losses, survey
