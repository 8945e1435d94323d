"""Sources to rows in order of starting: partition by trace, work on each bucket, join loose pieces, merge."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import msgspec
from msgspec import Struct

from tracegrade.batch.partition import (
    MAX_BUCKETS,
    MIB,
    Entry,
    Losses,
    bucket_count,
    entries_of,
    partition,
    store,
    stored_buckets,
    tasks_of,
)
from tracegrade.batch.pool import Pool
from tracegrade.batch.spill import merge_rows
from tracegrade.batch.work import Bucket, HeldPiece, Share, Totals, Work, work_on
from tracegrade.importing import join_pieces
from tracegrade.model.runs import AgentRun
from tracegrade.sources import Part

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


@dataclass
class Batch:
    totals: Totals = field(default_factory=Totals)
    losses: Losses = field(default_factory=Losses)
    row_files: list[Path] = field(default_factory=list)
    piece_files: list[Path] = field(default_factory=list)

    def add(self, share: Share) -> None:
        self.totals.merge(share.totals)
        self.row_files.append(share.rows)
        self.piece_files.append(share.pieces)

    def rows(self) -> Iterator[bytes]:
        return (data for _, data in merge_rows(self.row_files))

    def runs(self) -> Iterator[AgentRun]:
        """For plain `Work`, whose rows are run records."""
        return map(msgspec.json.Decoder(AgentRun).decode, self.rows())


class _Reading(Struct):
    parts: list[Part]
    order: bytes
    buckets: int
    folder: Path


@contextmanager
def run_batch(parts: list[Part], work: Work, machines: Machines) -> Iterator[Batch]:
    """The batch's rows can be read until the block ends, when its private temporary folder is removed."""
    with TemporaryDirectory(prefix="tracegrade-") as name:
        folder, batch = Path(name), Batch()
        with closing(Pool(work, folder, machines.workers)) as pool:
            if machines.cluster:
                from tracegrade.batch.cluster import run_on_cluster

                for share in run_on_cluster(machines.cluster, parts, work, folder, batch.losses, machines.progress):
                    batch.add(share)
            else:
                buckets = _read(parts, pool, folder / "traces", batch.losses, machines.progress)
                _work_on_all(buckets, pool, batch, machines.progress)
            _work_on_all(_joined_pieces(batch.piece_files, folder / "loops"), pool, batch, machines.progress)
        yield batch


def _read(parts: list[Part], pool: Pool, folder: Path, losses: Losses, progress: Progress) -> list[Bucket]:
    size = sum(part.size or 0 for part in parts)
    buckets = bucket_count(parts)
    tasks = [_Reading(group, order, buckets, folder) for order, group in tasks_of(parts, TASK_BYTES)]
    portable = all(part.portable for part in parts)
    found = pool.map(_read_task, tasks, size) if portable else (_read_task(None, task) for task in tasks)
    for done, lost in enumerate(found, 1):
        losses.add(lost.problems, lost.count)
        progress("Reading", done, len(tasks))
    return [Bucket(files, buckets) for files in stored_buckets(folder)] if tasks else []


def _read_task(work: Work | None, task: _Reading) -> Losses:
    losses = Losses()
    store(partition(entries_of(task.parts, losses), task.buckets, task.order), task.folder)
    return losses


def _work_on_all(buckets: list[Bucket], pool: Pool, batch: Batch, progress: Progress) -> None:
    size = sum(path.stat().st_size for bucket in buckets for path in bucket.files)
    for done, share in enumerate(pool.map(work_on, buckets, size), 1):
        batch.add(share)
        progress("Working", done, len(buckets))


def _joined_pieces(files: list[Path], folder: Path) -> list[Bucket]:
    def entries() -> Iterator[Entry]:
        held = (msgspec.msgpack.decode(data, type=HeldPiece) for _, data in merge_rows(files))
        for number, loop in enumerate(join_pieces((one.piece, one.records) for one in held)):
            yield from ((str(number), record) for records in loop for record in records)

    buckets = min(MAX_BUCKETS // 4, 1 + sum(path.stat().st_size for path in files) // MIB)
    store(partition(entries(), buckets, b""), folder)
    return [Bucket(paths, buckets, joined=True) for paths in stored_buckets(folder)]
