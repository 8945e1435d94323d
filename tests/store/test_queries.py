"""Each answer of the store is the one that going through all its runs gives."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from tests.store.filling import HOUR_NS, MONDAY_NS, fill, select
from tests.support.spans import order_run
from tests.support.traffic import agent_run, turn
from tracegrade.model.errors import InputError
from tracegrade.model.spans import STATUS_ERROR
from tracegrade.sources.store import STORE_FILE, transaction
from tracegrade.store import RunFilter, Store, queries, rollups
from tracegrade.store.database import owning
from tracegrade.store.search import labels_of, started_ms
from tracegrade.store.upkeep import Trimmer

MONDAY_MS, HOUR_MS = MONDAY_NS // 10**6, HOUR_NS // 10**6
LABELS = [("tenant.id", "a"), ("tenant.id", None), ("standing", "failed"), ("model", "other"), ("release", "2")]


def traffic(chance, numbers):
    for number in numbers:
        resource = {"service.version": "1" if number < 100 else "2"}
        resource |= chance.choice([{}, {"tenant.id": "a"}, {"tenant.id": "b"}])
        yield from agent_run(
            number,
            start_ns=MONDAY_NS + number * HOUR_NS // 2 + chance.randrange(HOUR_NS),
            seconds=chance.randrange(1, 99) / 10,
            tool_error=chance.random() < 0.3,
            model=chance.choice(["shop-model", "shop-model", "other"]),
            resource=resource,
        )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A third of its runs were changed by a late span."""
    folder, spans = tmp_path_factory.mktemp("queries"), list(traffic(random.Random(0), range(1, 201)))
    fill(folder, spans)
    with Store(fill(folder, [replace(s, span_id="a" * 16, status=STATUS_ERROR) for s in spans[1::9]])) as store:
        yield store


def filters(count):
    chance = random.Random(1)
    for _ in range(count):
        ends = sorted(MONDAY_MS + chance.randrange(101 * HOUR_MS) for _ in range(2))
        since_ms, until_ms = (chance.choice([None, end, end, end - end % HOUR_MS]) for end in ends)
        labels = tuple(chance.sample(LABELS, chance.choice([0, 0, 1, 1, 2])))
        yield RunFilter(since_ms, until_ms, labels, after_id=chance.choice([None, None, None, 150]))


def matching(everything, wanted):
    since_ms, until_ms = wanted.window
    return [
        stored
        for stored in everything
        if since_ms <= started_ms(stored.run) < until_ms
        and stored.id > (wanted.after_id or 0)
        and all(dict(labels_of(stored)).get(key) == value for key, value in wanted.labels)
    ]


@pytest.mark.parametrize("few", [30_000, 5])
def test_lists_are_filtered_sorted_and_paged(store, monkeypatch, few):
    monkeypatch.setattr(queries, "_SORTED_IN_MEMORY", few)
    monkeypatch.setattr(queries, "_PROBES", 20)
    everything = list(store.stored_runs())
    assert len(everything) == 200
    for wanted in filters(60):
        expected = matching(everything, wanted)
        assert store.count(wanted) == len(expected)
        assert [row.run_id for row in store.runs(wanted, limit=7, offset=2)] == [each.id for each in expected[2:9]]
        latencies = sorted(each.run.latency_ms for each in expected)
        assert [row.latency_ms for row in store.runs(wanted, "latency_ms", limit=6)] == latencies[::-1][:6]
        costs = sorted((each.run.cost_usd for each in expected), key=lambda cost: cost is None)
        assert [row.cost_usd for row in store.runs(wanted, "cost_usd", False, 200)] == costs


@pytest.mark.parametrize("by", [None, "tenant.id", "day", "hour", "model", "standing", "trace"])
def test_totals_are_exact_in_any_window(store, by):
    everything = list(store.stored_runs())
    for wanted in filters(40):
        runs, priced = Counter(), Counter()
        for stored in matching(everything, wanted):
            times = {"day": stored.run.started_at[:10], "hour": stored.run.started_at[:13] + ":00Z"}
            runs[value := (dict(labels_of(stored)) | times).get(by)] += 1
            priced[value] += stored.run.cost_usd or 0
        groups, complete = store.totals(wanted, by)
        assert complete
        assert {value: totals.runs for value, totals in groups.items()} == runs
        assert {value: totals.cost_usd or 0 for value, totals in groups.items()} == pytest.approx(priced)


def test_totals_that_no_rollup_has_say_when_they_are_of_the_newest_runs(store, monkeypatch):
    monkeypatch.setattr(queries, "MAX_FOLDED", 50)
    groups, complete = store.totals(RunFilter(text="order"))
    assert (groups[None].runs, complete) == (50, False)


def test_the_outline(store):
    everything = list(store.stored_runs())[::-1]
    firsts = [next(each.run.started_at for each in everything if each.run.release == name) for name in "12"]
    assert store.releases() == list(zip("12", firsts, strict=True))
    assert store.extent() == (started_ms(everything[0].run), started_ms(everything[-1].run))
    assert {"tenant.id", "release", "problem"} <= set(store.keys())
    assert [each.id for each in store.sample(RunFilter(), 4)] == [each.id for each in everything[::50]]
    with pytest.raises(InputError, match="cost_usd"):
        store.runs(sort="cost")


def test_a_late_span_keeps_a_run_s_id_even_when_it_is_the_root(tmp_path):
    *calls, root = agent_run(1)
    with Store(fill(tmp_path, [*calls, *agent_run(2)])) as store:
        [before] = store.trace(root.trace_id)
        fill(tmp_path, [root])
        [after] = store.trace(root.trace_id.upper())
        assert (after.id, after.run.span_id, after.run.gaps) == (before.id, root.span_id, [])
        assert before.run.span_id != root.span_id


def test_spans_come_back_whole(tmp_path):
    spans = [replace(s, kind=3, scope="lib", scope_version="1", links=(("b" * 32, "c" * 16),)) for s in agent_run(1)]
    with Store(fill(tmp_path, spans)) as store:
        assert store.spans(1) == spans


ANSWERS = [
    "Your refund is on its way.",
    "The way to a refund",
    "Grüße aus Köln",
    "緑茶の注文を確認しました",
    'a "b" OR c-d',
]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("REFUND way", [1, 2]),
        ('"refund is"', [1]),
        ("“a refund”", [2]),
        ("refun*", [1, 2]),
        ("koln", [3]),
        ("注文", [4]),
        ("文注", []),
        ("OR", [5]),
        ("c-d", [5]),
        ('refund" NEAR( \0 \ud83d', []),
        ("no_tool_errors", []),
        (f"{3:032x}", [3]),
        ("find_order today", [1, 2, 3, 4, 5]),
    ],
)
def test_search(tmp_path, text, found):
    spans = [span for number, answer in enumerate(ANSWERS, 1) for span in agent_run(number, answer=answer)]
    with Store(fill(tmp_path, spans)) as store:
        assert sorted(int(row.trace_id, 16) for row in store.runs(RunFilter(text=text))) == found


def test_a_turn_is_graded_again_when_an_earlier_one_comes(tmp_path):
    def said(number, **options):
        return turn(number, "c", start_ns=MONDAY_NS + number * 10**10, **options)

    def invented(store):
        return next(each.outcome for each in store.run(1).detections if each.evaluator == "no_invented_values")

    with Store(fill(tmp_path, said(2, answer="Your parcel is ZX-48213-K."))) as store:
        assert invented(store) == "fail"
        fill(tmp_path, said(1, result="Parcel ZX-48213-K"))
        assert invented(store) == "pass"
        assert [each.id for each in store.conversation(1)] == [2, 1]
        assert store.run(1).run.history == []


def test_a_key_with_many_values_leaves_the_rollups_and_is_still_answered(tmp_path, monkeypatch):
    monkeypatch.setattr(rollups, "MAX_VALUES_A_DAY", 3)
    spans = [
        s for number in range(1, 9) for s in agent_run(number, start_ns=MONDAY_NS, resource={"seat": f"s{number}"})
    ]
    with Store(fill(tmp_path, spans)) as store:
        assert "seat" not in set(store.keys())
        assert len(store.totals(by="seat").groups) == 8


def test_retention_leaves_nothing_of_a_run(tmp_path):
    spans = list(traffic(random.Random(2), range(1, 21)))
    for span in spans:
        span.attributes["gen_ai.system_instructions"] = "Be brief."
    data = fill(tmp_path, spans)
    assert select(data, "SELECT uses, text FROM shared_texts") == [(20, "Be brief.")]
    with owning(data) as db, transaction(db):
        assert Trimmer(0, 10**9).step(db, set()) == 20
    tables = [name for (name,) in select(data, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    kept = {name for name in tables if not name.startswith("search") and select(data, f"SELECT 1 FROM {name}")}
    assert kept == {"migrations", "sqlite_sequence", "rollup_keys", "routes"}
    assert select(data, "SELECT rowid FROM search('order OR today')") == []


def test_a_run_is_found_by_its_id_its_trace_or_its_span(store):
    stored = store.run(7)
    trace_id, span_id = stored.run.trace_id, stored.run.span_id
    assert [store.find(name).id for name in (" 7", trace_id.upper(), f"{trace_id}-{span_id}")] == [7, 7, 7]
    for name in ("9999", "f" * 32, f"{trace_id}-{'f' * 16}"):
        with pytest.raises(queries.RunNotFound):
            store.find(name)


def test_the_words_of_an_expired_run_leave_the_file(tmp_path):
    data = fill(tmp_path, order_run(question="Is zyxwvuts in stock?"))
    with owning(data) as db:
        db.execute("UPDATE traces SET last_seen = 0")
    fill(tmp_path, order_run("b" * 32))
    assert b"zyxwvuts" in (data / STORE_FILE).read_bytes()
    trimmer = Trimmer(3600, 10**9)
    with owning(data) as db:
        for deleted in (1, 0, 0):
            with transaction(db):
                assert trimmer.step(db, set()) == deleted
    assert not any(b"zyxwvuts" in path.read_bytes() for path in data.iterdir())


def test_a_row_says_when_its_tokens_are_a_lower_bound(tmp_path):
    with Store(fill(tmp_path, [*agent_run(1), *agent_run(2)[:2]])) as store:
        assert {int(row.trace_id, 16): row.all_calls_seen for row in store.runs()} == {1: True, 2: False}
