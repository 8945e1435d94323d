"""Filling a data folder, grading it again, annotating it, and reading it as a source."""

import random

import msgspec
import pytest

from tests.store.filling import HOUR_NS, MONDAY_NS, fill, select, storing
from tests.support.cli import refused, tracegrade
from tests.support.corpus import CORPUS
from tests.support.model_server import ModelServer
from tests.support.traffic import PRICES, agent_run, agent_runs
from tracegrade.batch import assembling
from tracegrade.batch.buckets import RunHandler, RunRecords
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.importing import ImportSettings
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.selection import Selection
from tracegrade.otlp.writing import encode_json
from tracegrade.pricing import PriceList
from tracegrade.sources import find_parts, read_part
from tracegrade.sources.store import transaction
from tracegrade.store import RunFilter, Store
from tracegrade.store.annotating import annotate
from tracegrade.store.database import owning, writing
from tracegrade.store.inbox import Inbox
from tracegrade.store.upkeep import Trimmer

FILES = sorted(CORPUS.parent.glob("*/*/traces.jsonl.gz"))


def imported(sources, settings=None, prices=None):
    handler = RunHandler(settings or ImportSettings(), PriceList(prices))
    with run_batch(find_parts(sources, handler.settings.selection), handler, [RunRecords()], Machines(1)) as batch:
        return list(batch.runs()), batch.counts.ignored_traces


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Every fixture, whose traces came in three lots, so that parts of a run and of a conversation came late."""
    data = tmp_path_factory.mktemp("corpus")
    records = [record for part in find_parts(FILES) for batch in read_part(part, []) for record in batch]
    for lot in range(3):
        with owning(data) as db, transaction(db):
            Inbox().add(db, (each for each in records if random.Random(each.trace_id).randrange(3) == lot), 0)
        storing("{}").fill(data, [], Selection())
    return data


@pytest.fixture(scope="module")
def of_files():
    return imported(FILES)


def test_the_stored_runs_are_those_of_the_files(corpus, of_files):
    with Store(corpus) as store:
        stored = {(each.run.trace_id, each.run.span_id): each.run for each in store.stored_runs(limit=None)}
        assert store.ungraded() == 0
    assert stored == {(run.trace_id, run.span_id): run for run in of_files[0]}


def test_a_folder_is_read_without_importing_it_again(corpus, of_files, monkeypatch):
    monkeypatch.setattr(assembling, "Trace", None)
    assert imported([corpus]) == of_files


@pytest.mark.parametrize(
    "settings",
    [
        ImportSettings(),
        ImportSettings(tags=("tenant.id",)),
        ImportSettings(selection=Selection(MONDAY_NS + 3 * HOUR_NS, MONDAY_NS + 9 * HOUR_NS, sample=0.7)),
        ImportSettings(selection=Selection(attributes=(("gen_ai.tool.name", "find_order"), ("tenant.id", "t1")))),
    ],
)
def test_a_reader_s_own_settings_and_prices_hold_and_ungraded_traces_are_read(tmp_path, settings):
    runs = [agent_run(n, start_ns=MONDAY_NS + n * HOUR_NS, resource={"tenant.id": f"t{n % 2}"}) for n in range(1, 11)]
    spans = [span for run in runs for span in run]
    with writing(data := fill(tmp_path, spans[:-4], config="{}")) as db, transaction(db):
        Inbox().add(db, spans[-4:], 0)
    (tmp_path / "all.jsonl").write_bytes(encode_json(spans))
    prices = {"shop-model": {"input_cost_per_token": 3e-6, "output_cost_per_token": 0}}
    expected = imported([tmp_path / "all.jsonl"], settings, prices)
    assert expected[0]
    assert imported([data], settings, prices) == expected


def test_one_trace_is_looked_up(corpus, of_files):
    for run in of_files[0][::100]:
        found, _ = imported([corpus], ImportSettings(selection=Selection(trace=run.trace_id)))
        assert run in found
        assert found == [other for other in of_files[0] if other.trace_id == run.trace_id]


def test_history_is_stored_once_by_selection_and_outlives_retention(tmp_path):
    data = fill(tmp_path, agent_run(1, start_ns=MONDAY_NS - 9000 * HOUR_NS))
    old = [span for n in (2, 3) for span in agent_run(n, start_ns=10**18, resource={"tenant.id": f"t{n}"})]
    (tmp_path / "old.jsonl").write_bytes(encode_json(old))
    for added in (1, 0):
        done = tracegrade("store", tmp_path / "old.jsonl", "--data", data, "--where", "tenant.id=t3")
        assert done.stdout == f"Runs added to {data}: {added}.\n"
    with owning(data) as db, transaction(db):
        assert Trimmer(7 * 86400, 10**9).step(db, set()) == 0
        assert "Another server is using" in refused("store", tmp_path / "old.jsonl", "--data", data)
    assert select(data, "SELECT trace_id FROM traces") == [(f"{1:032x}",), (f"{3:032x}",)]


def test_regrading_applies_a_new_config_and_keeps_ids_and_labels(tmp_path):
    data = fill(tmp_path, agent_runs([1, 2]), config="{}")
    annotate(data, 2, Annotation("verdict", label="bad"))
    (tmp_path / "new.yaml").write_text(PRICES + "evaluators: [max_cost: {max_usd: 0.001}]")
    assert tracegrade("regrade", data, "--config", tmp_path / "new.yaml").stdout == "Traces graded again: 2.\n"
    assert select(data, "SELECT run_id, standing, round(cost_usd, 4) FROM runs") == [
        (1, "failed", 0.0012),
        (2, "failed", 0.0012),
    ]
    assert select(data, "SELECT run_id, label FROM annotations") == [(2, "bad")]
    assert "not a data folder" in refused("regrade", tmp_path)


def test_a_trace_that_cannot_be_graded_costs_only_itself(tmp_path):
    data = fill(tmp_path, agent_runs(range(1, 41)), config="{}")
    with writing(data) as db:
        db.execute("UPDATE chunks SET data = x'00' WHERE trace = 7")
    (regrading := storing(PRICES)).regrade(data)
    [problem] = regrading.losses.sentences()
    assert f"trace {7:032x}" in problem
    assert select(data, "SELECT trace_id FROM runs WHERE cost_usd IS NULL") == [(f"{7:032x}",)]
    assert select(data, "SELECT count(*) FROM runs") == [(40,)]


def test_a_label_shows_at_once_counts_once_and_keeps_its_run(tmp_path):
    data = fill(tmp_path, agent_runs([1, 2]))
    for label in ("good", "good", "bad", "good"):
        annotate(data, 1, Annotation("verdict", label=label, comment="Checked twice", source="ui"))
    with Store(data) as store:
        shown = store.run(1).run.annotations
        assert [each.label for each in shown] == ["bad", "good"]
        assert [row.annotations for row in store.runs(RunFilter(labels=(("annotated", "yes"),), text="twice"))] == [2]
        storing().fill(data, [], Selection())
        assert store.run(1).run.annotations == shown
    assert select(data, "SELECT run_id, label FROM annotations") == [(1, "bad"), (1, "good")]
    with owning(data) as db, transaction(db):
        trimmer = Trimmer(0, 1)
        assert sum(trimmer.step(db, set()) for _ in range(5)) == 1
    assert select(data, "SELECT run_id FROM runs") == [(1,)]


@pytest.mark.parametrize(
    "sheets", [["no yes no"], ["no", "yes", "no"], ["yes no", "yes no"], ["no", "yes no"], ["no yes", "no"]]
)
def test_of_feedback_with_no_time_the_last_counts(tmp_path, sheets):
    data = fill(tmp_path, agent_run(1))
    for sheet in sheets:
        fill(tmp_path, [annotation_record(Annotation("right", label=word), f"{1:032x}") for word in sheet.split()])
    with Store(data) as store:
        assert [each.label for each in store.run(1).run.annotations] == ["yes", "no"]


def test_a_judge_is_not_paid_again_for_feedback_nor_at_all_for_a_query(tmp_path, monkeypatch):
    config = PRICES + "evaluators: [relevance: {model: openai/gpt-4o-mini, cache: false}, not_empty]"
    with ModelServer() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        fill(tmp_path, agent_run(1), config)
        data = fill(tmp_path, [annotation_record(Annotation("thumbs", 0), f"{1:032x}")], config)
        assert select(data, "SELECT name, outcome FROM results WHERE decides") == [
            ("relevance", "pass"),
            ("not_empty", "pass"),
        ]
        (tmp_path / "tracegrade.yaml").write_text(config)
        (tmp_path / "new.jsonl").write_bytes(encode_json(agent_run(2)))
        done = tracegrade("sql", "new.jsonl", "--json", "--query", "SELECT standing FROM runs", cwd=tmp_path)
        assert msgspec.json.decode(done.stdout) == {"standing": "partly_checked"}
        assert len(model.ledger) == 1


def test_workers_store_what_one_process_does(tmp_path):
    (tmp_path / "sent.jsonl").write_bytes(encode_json(agent_runs(range(1, 301))))
    for workers in (1, 2):
        storing(workers=workers).fill(tmp_path / str(workers), find_parts([tmp_path / "sent.jsonl"]), Selection())
    assert select(tmp_path / "1", "SELECT * FROM runs") == select(tmp_path / "2", "SELECT * FROM runs") != []
