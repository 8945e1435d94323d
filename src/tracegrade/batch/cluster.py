"""The same partitioning and work on a Dask cluster. Its workers read the sources and pass spans among themselves."""

from collections.abc import Callable, Iterator
from typing import Any

from tracegrade.batch.buckets import BucketResult, BucketWorker, Unsaved
from tracegrade.batch.partition import MIB, Losses, Survey, entries_of, partition, tasks_of
from tracegrade.batch.pool import WorkerLost
from tracegrade.files.spill import Row
from tracegrade.model.errors import InputError, import_extra
from tracegrade.sources import Part

TASK_BYTES = 32 * MIB
CONNECT_TIMEOUT_S = 15
NO_WORKER_TIMEOUT_S = 60

_Read = tuple[Losses, dict[int, list[Row]], Survey]


def _read(parts: list[Part], order: bytes, pickled_worker: bytes) -> _Read:
    losses, survey, worker = Losses(), Survey(), _unpickled(pickled_worker)
    entries = entries_of(parts, losses, worker.handler.settings.dialects, survey)
    by_bucket: dict[int, list[Row]] = {}
    for chunks in partition(entries, worker.buckets, order):
        for bucket, chunk in chunks.items():
            by_bucket.setdefault(bucket, []).append(chunk)
    return losses, by_bucket, survey


def _notes_of(read: _Read) -> tuple[Losses, Survey]:
    return read[0], read[2]


def _survey_of(read: _Read) -> Survey:
    return read[2]


def _chunks_of(read: _Read, bucket: int) -> list[Row]:
    return read[1].get(bucket, [])


def _unpickled(pickled_worker: bytes) -> BucketWorker:
    """Each task has its own copy, because a worker's threads must not share evaluators."""
    worker: BucketWorker = import_extra("cloudpickle", "dask").loads(pickled_worker)
    return worker


def _work_on(pickled_worker: bytes, surveys: list[Survey], *chunk_lists: list[Row]) -> Unsaved:
    whole = Survey()
    for survey in surveys:
        whole.merge(survey)
    chunks = (chunk for chunks in chunk_lists for chunk in chunks)
    return _unpickled(pickled_worker).process_chunks(chunks, "traces", whole)


def run_on_cluster(
    address: str,
    parts: list[Part],
    worker: BucketWorker,
    losses: Losses,
    survey: Survey,
    progress: Callable[[str, int, int], None],
) -> Iterator[BucketResult]:
    distributed = import_extra("distributed", "dask")
    if local := next((part for part in parts if not part.portable), None):
        raise InputError(f"A cluster cannot read {local.name}. Save it where the workers can.")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        noted, worked = _submit(client, parts, worker, survey)
        try:
            for done in range(1, worker.buckets + 1):
                result = worker.save(_result(client, worked.pop()), worker.folder / str(done))
                progress("Working", done, worker.buckets)
                yield result
            for future in noted:
                lost, seen = _result(client, future)
                losses.add(lost.problems, lost.count)
                survey.merge(seen)
        except distributed.KilledWorker:
            raise WorkerLost("Workers kept dying on one task, so nothing was written. See their logs.") from None


def _submit(client: Any, parts: list[Part], worker: BucketWorker, known: Survey) -> tuple[list[Any], list[Any]]:
    pickled = import_extra("cloudpickle", "dask").dumps(worker)
    reads = [client.submit(_read, group, order, pickled, pure=False) for order, group in tasks_of(parts, TASK_BYTES)]
    surveys = [known, *client.map(_survey_of, reads)]
    worked = [
        client.submit(_work_on, pickled, surveys, *client.map(_chunks_of, reads, bucket=bucket), pure=False)
        for bucket in range(worker.buckets)
    ]
    return client.map(_notes_of, reads), worked[::-1]


def _result(client: Any, future: Any) -> Any:
    """Dask would wait forever on a cluster that has lost every worker."""
    timed_out = import_extra("distributed", "dask").TimeoutError
    while True:
        try:
            return future.result(timeout=NO_WORKER_TIMEOUT_S)
        except timed_out:
            if future.done():
                raise
            if not client.nthreads():
                raise WorkerLost("The cluster has no workers, so nothing was written.") from None
