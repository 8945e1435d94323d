from math import ceil

import msgspec
import pytest

from tests.support.incidents import World
from tracegrade.analysis.totals import Totals, TotalsByKey, sorted_by
from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun, ModelCall

RUNS = [run for run, _ in World(1).runs(150)]


def groups(runs, *keys):
    sink = TotalsByKey(keys)
    for run in runs:
        sink.add(run)
    return sink.finish()


def test_totals_are_those_of_the_runs():
    for group in groups(RUNS, "tenant.id", "day"):
        runs = [run for run in RUNS if (run.attributes["tenant.id"], run.started_at[:10]) == tuple(group.by.values())]
        found, latencies = group.to_dict(), sorted(run.latency_ms for run in runs)
        assert (found["runs"], found["failed"]) == (len(runs), sum(run.error is not None for run in runs))
        assert found["input_tokens"] == sum(call.input_tokens for run in runs for call in run.llm_calls)
        assert found["cost_usd"] == pytest.approx(sum(run.cost_usd for run in runs))
        assert found["latency_p95_ms"] == pytest.approx(latencies[ceil(0.95 * len(runs)) - 1], rel=0.005)


def test_merging_in_any_order_and_taking_out_again_are_exact():
    odd, even = TotalsByKey(["hour"]), TotalsByKey(["hour"])
    for at, run in enumerate(reversed(RUNS)):
        (odd if at % 2 else even).add(run)
    kept = msgspec.json.decode(msgspec.json.encode(odd.overall), type=Totals)
    odd.merge(even)
    assert odd.finish() == groups(RUNS, "hour")
    odd.overall.merge(even.overall, -1)
    assert odd.overall == kept


def test_unpriced_runs_are_counted_apart_and_sort_last():
    priced, unpriced = ModelCall("p", "a", 10, 1, cost_usd=0.5), ModelCall("p", "b", 10, 1)
    runs = [
        AgentRun("1", "1", user_id="ann", llm_calls=[priced]),
        AgentRun("2", "2", user_id="ann", llm_calls=[priced, unpriced]),
        AgentRun("3", "3"),
    ]
    ann, nobody = (group.to_dict() for group in sorted_by(groups(runs, "user"), "cost_usd", descending=False))
    assert (ann["cost_usd"], ann["cost_per_run_usd"], ann["unpriced_runs"], ann["recorded_cost_usd"]) == (
        0.5,
        0.5,
        1,
        1,
    )
    assert (nobody["user"], nobody["cost_usd"], nobody["input_tokens"], nobody["latency_p50_ms"]) == (None,) * 4
    by_model = {group.by["model"]: (group.totals.runs, group.totals.cost_usd) for group in groups(runs, "model")}
    assert by_model == {"a": (2, 1), "b": (1, None), None: (1, None)}


def test_a_key_may_be_named_by_its_attribute():
    assert {group.by["service.version"] for group in groups(RUNS, "service.version")} == {"1.9", "2.0"}


def test_a_key_that_no_run_has_is_refused():
    with pytest.raises(InputError, match=r"No run has the attribute 'tenant'. Did you mean 'tenant\.id'"):
        groups(RUNS, "tenant")


def test_a_tag_with_a_value_is_a_key():
    runs = [AgentRun("1", "1", tags=["plan=pro"]), AgentRun("2", "2", tags=["plan", "planet=x"])]
    assert {group.by["plan"] for group in groups(runs, "plan")} == {"pro", None}
