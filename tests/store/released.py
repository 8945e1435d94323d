"""The store that the first release wrote: 28 graded runs, and 10 that were still due when its server was killed."""

import gzip
import json
from pathlib import Path

from tracegrade.store import stored_results

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
RESULTS = sorted(json.loads((RELEASED / "store-version-1.results.json").read_text("utf-8")))


def released_store(folder):
    folder.mkdir()
    (folder / "tracegrade.sqlite").write_bytes(gzip.decompress((RELEASED / "store-version-1.sqlite.gz").read_bytes()))
    return folder


def results_in(folder):
    found = []
    for result in stored_results(folder):
        [trial], outcomes = result.trials, {entry.evaluator: entry.outcome for entry in result.results}
        facts = result.actual_output[:40], trial.recorded_at, trial.run.cost_usd, outcomes
        found.append([result.case_id, result.status, *facts])
    return sorted(found)
