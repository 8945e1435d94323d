"""A score of 1 is the worst of 1 to 5, wherever and whenever a greater score shows that scale."""

from itertools import permutations

import pytest

from tests.store.filling import fill, select
from tests.support.traffic import agent_runs
from tracegrade import OTLPImporter
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.feedback import ratings
from tracegrade.otlp.writing import encode_json

SCORES = [(1, "helpful", 1), (2, "helpful", 5), (3, "correct", 1)]
ORDERS = list(permutations(SCORES))
RATED = {1: {}, 2: {}, 3: {"correct": True}}


def rated(*sources):
    return {int(run.trace_id, 16): ratings(run.annotations, run.output) for run in OTLPImporter(sources).runs()}


@pytest.mark.parametrize("scores", ORDERS)
def test_in_any_file_of_the_input(tmp_path, scores):
    (tmp_path / "traces.jsonl").write_bytes(encode_json(agent_runs(RATED)))
    for place, (trace, name, score) in enumerate(scores):
        (tmp_path / f"labels{place}.csv").write_text(f"trace_id,{name}\n{trace:032x},{score}\n")
    assert rated(tmp_path) == RATED


@pytest.mark.parametrize("scores", ORDERS)
def test_in_any_order_of_storing(tmp_path, scores):
    fill(tmp_path, agent_runs(RATED))
    for trace, name, score in scores * 2:
        data = fill(tmp_path, [annotation_record(Annotation(name, score), f"{trace:032x}")])
    assert rated(data) == RATED
    as_sent = select(data, "SELECT run_id, name, score, label FROM annotations ORDER BY run_id")
    assert as_sent == [(*given, None) for given in SCORES]
