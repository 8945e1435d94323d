"""A score of 1 is the worst of 1 to 5, wherever and whenever a greater score shows that scale."""

from itertools import permutations

import pytest

from tests.store.filling import HOUR_NS, MONDAY_NS, fill, select, storing
from tests.support.traffic import agent_run, agent_runs
from tracegrade import OTLPImporter
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.feedback import ratings
from tracegrade.model.selection import Selection
from tracegrade.otlp.writing import encode_json

SCORES = [(1, "helpful", 1), (2, "helpful", 5), (3, "correct", 1)]
ORDERS = list(permutations(SCORES))
RATED = {1: {}, 2: {}, 3: {"correct": True}}


def rated(source, **options):
    runs = OTLPImporter(source, **options).runs()
    return {int(run.trace_id, 16): ratings(run.annotations, run.output) for run in runs}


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


@pytest.mark.parametrize("selects", ["storing", "reading"])
def test_from_a_score_that_a_selection_leaves_out(tmp_path, selects):
    runs = [*agent_run(1, start_ns=MONDAY_NS), *agent_run(2, start_ns=MONDAY_NS - HOUR_NS)]
    scores = [annotation_record(Annotation("helpful", score), f"{trace:032x}") for trace, score in ((1, 1), (2, 5))]
    selection = Selection(MONDAY_NS, service="shop")
    data = fill(tmp_path, runs + scores, selection=selection if selects == "storing" else None)
    storing().regrade(data)
    assert rated(data, selection=selection) == {1: {}}


def test_from_events_on_spans(tmp_path):
    spans = agent_runs([1, 2])
    for root, score in zip((span for span in spans if not span.parent_id), (1, 5), strict=True):
        root.events = [annotation_record(Annotation("helpful", score), root.trace_id).event]
    data = fill(tmp_path, spans)
    assert rated(data) == rated(tmp_path / "sent.jsonl") == {1: {}, 2: {}}
