"""Annotating a stored run from any process, also while a server writes."""

from pathlib import Path
from time import time, time_ns

from msgspec import structs

from tracegrade.model.annotations import Annotation, annotation_in, annotation_record
from tracegrade.model.errors import InputError
from tracegrade.sources.store import transaction
from tracegrade.store.database import writing
from tracegrade.store.inbox import Inbox
from tracegrade.store.migrations import pending
from tracegrade.store.stored_runs import load_runs
from tracegrade.store.writer import RunWriter, rows_of


def annotate(folder: Path, run_id: int, annotation: Annotation) -> None:
    """It joins the run's records, for a server to grade, and shows at once. Saying the same again changes nothing."""
    with writing(folder) as db, transaction(db):
        if pending(db):
            raise InputError(f"{folder} has an older format. Run tracegrade serve or tracegrade regrade on it first.")
        if not (found := load_runs(db, "r.id = ?", run_id)):
            raise InputError(f"Run {run_id} is not in the store. Retention may have deleted it.")
        [stored] = found
        query = (
            "SELECT trace, traces.trace_id FROM stored_runs JOIN traces ON traces.id = trace WHERE stored_runs.id = ?"
        )
        trace, trace_id = db.execute(query, (run_id,)).fetchone()
        record = annotation_record(annotation, trace_id, stored.run.span_id, time_ns())
        added = Inbox().add(db, [record], time())
        if added.over_limit:
            raise InputError(f"Trace {trace_id} has reached the limit on its size.")
        if added.new and (timed := annotation_in(record.event)):
            others = [
                each for each in stored.run.annotations if structs.replace(each, created_at=timed.created_at) != timed
            ]
            stored.run.annotations = [*others, timed]
            with RunWriter(db) as writer:
                writer.remove("r.id = ?", run_id)
                writer.add([trace], rows_of(stored))
