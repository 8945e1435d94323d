from collections import Counter
from itertools import combinations
from random import Random

import pytest
from msgspec.structs import replace

from tests.support.incidents import PRICES, RULES, World, adding, only, rewriting, scaling, setting
from tracegrade.analysis.changes import Traffic, columns, explain_changes, facts_of
from tracegrade.analysis.changes.chance import surprise
from tracegrade.analysis.changes.templates import undated
from tracegrade.model.errors import InputError
from tracegrade.model.runs import ModelCall, OfferedTool, ToolUse
from tracegrade.pricing import PriceList

HEAVY = {"tenant.id": {"acme": 1, "globex": 1, "hooli": 1, "initech": 1, "wayne": 8}}


def explained(pairs, **options):
    return explain_changes(Traffic(facts_of(*pair) for pair in pairs), prices=PriceList(PRICES), **options)


def changes(change=None, seed=1, count=300, **options):
    return explained(World(seed).runs(count, change, **options)).changes


def edited(edit, count=150, change=None):
    """`edit` takes a run, its number and whether it is of the later release, and returns fields to replace."""
    pairs = enumerate(World(2).runs(count, change))
    return explained([(replace(run, **edit(run, at, at >= count)), results) for at, (run, results) in pairs])


@pytest.mark.parametrize("releases", [True, False])
def test_chance_is_not_reported(releases):
    assert sum(bool(changes(seed=seed, count=100, releases=releases)) for seed in range(20)) <= 1


def test_one_long_bad_conversation_is_one_sample():
    def edit(run, at, later):
        return {"conversation_id": "long", "error": "Down", "attributes": {}} if at >= 260 else {}

    assert "run_errors" not in [change.what for change in edited(edit).changes]


def test_a_certain_change_that_is_too_small_is_left_out():
    assert edited(lambda run, at, later: {"latency_ms": 30.0 if later else 10.0}).changes == []


def test_tail_probabilities_agree_with_enumeration():
    values = [1.0] * 7 + [0.0] * 9
    residuals = [value - 7 / 16 for value in values]
    sums = Counter(sum(chosen) for chosen in combinations(values, 8))
    exact = (sums[7] + sums[0]) / sums.total()
    assert surprise(7 - 8 * 7 / 16, residuals, [0.5] * 16)[1] == pytest.approx(exact, rel=0.2)
    # One event on a side that holds a hundredth of the conversations is ten standard errors, and no rarity.
    z, p = surprise(0.99, [0.999] + [-0.001] * 999, [0.01] * 1000)
    assert (round(z), p > 0.01) == (10, True)


@pytest.mark.parametrize(
    "date",
    [
        "2027-01-04T14:25:47.481362",
        "2027-01-04 14:25:47+01:00",
        "Monday, January 4, 2027 at 2:25 PM",
        "4th of January 2027",
        "Mon 04/01/2027",
        "04.01.2027 (Monday)",
        "Monday",
        "14:25 UTC",
        "1799000000",
    ],
)
def test_dates_are_no_part_of_a_template(date):
    assert undated(f"Today is {date}. Be kind.") == "Today is {date}. Be kind."


@pytest.mark.parametrize("rule", [*RULES, "Maybe 3 items fit.", "The Market 2 plan lasts 30 days.", "Use v1.2.3."])
def test_rules_that_look_like_dates_are_kept(rule):
    assert undated(rule) == rule


def test_an_edit_is_a_diff_of_its_sentence():
    [change] = changes(rewriting("Friday", "Saturday"))
    assert change.diff == [f"- {RULES[3]}", f"+ {RULES[3].replace('Friday', 'Saturday')}"]


def test_an_edit_beside_values_that_vary_shows_them_as_slots():
    [change] = edited(
        lambda run, at, later: {"system_prompt": run.system_prompt.replace("be patient", "be brief")} if later else {}
    ).changes
    assert change.diff[1] == "+ You are talking to {…}, who has {…} open orders, so be brief."


def test_an_edit_that_reaches_some_runs_shows_both_sentences():
    draw, edit = Random(0), rewriting("$50", "$500")
    [change] = changes(lambda plan: edit(plan) if draw.random() < 0.5 else None)
    assert (len(change.diff), change.where) == (2, {})
    assert change.summary.endswith("% of runs.")


def test_other_documents_and_names_are_no_change():
    def edit(run, at, later):
        return {
            "system_prompt": f"Help user{at}. Use this:\nPage {at % 7 + 10 * later} is about topic{at % 7 + later}."
        }

    assert edited(edit).changes == []


def test_a_document_that_every_run_retrieves_is_not_the_prompt():
    def edit(run, at, later):
        document = "Returns take 60 days." if later else "Returns take 30 days."
        return {"system_prompt": f"Be kind.\n{document}", "documents": [document]}

    assert edited(edit).changes == []


def test_an_edit_for_an_agent_that_no_key_names():
    def edit(run, at, later):
        role = ("billing", "orders", "returns")[int(run.conversation_id[1:]) % 3]
        return {"system_prompt": f"You handle {role}. " + ("Be terse." if later and role == "orders" else "Be kind.")}

    [change] = edited(edit).changes
    assert change.diff == ["- Be kind.", "+ Be terse."]


def test_an_edit_for_an_agent_that_runs_are_handed_to():
    def edit(run, at, later):
        return {"agent": "front desk", "llm_calls": [replace(call, agent=run.agent) for call in run.llm_calls]}

    [change] = edited(edit, change=only({"agent": "orders"}, adding("Offer a voucher."))).changes
    assert (change.where, change.diff) == ({"agent": "orders"}, ["+ Offer a voucher."])


def test_an_edit_for_an_agent_behind_another():
    def edit(run, at, later):
        return {"other_prompts": {"researcher": f"Cite {5 if later else 2} sources."}} if at % 4 == 0 else {}

    [change] = edited(edit).changes
    assert (change.where, change.diff) == ({"agent": "researcher"}, ["- Cite 2 sources.", "+ Cite 5 sources."])


def test_prompts_past_the_memory_budget_are_thinned_and_still_compared(monkeypatch):
    monkeypatch.setattr(columns, "_TEXT_BUDGET", 100_000)
    runs = World(1).traffic(600, rewriting("$50", "$500"), after=40)
    assert sum(map(len, runs.prompts[""].distinct)) <= 100_000
    assert set(range(600, 640)) <= set(runs.prompts[""])
    assert [change.what for change in explain_changes(runs).changes] == ["system_prompt"]


def test_a_change_in_most_slices_is_one_line():
    swap = setting(model="large")
    found = changes(lambda plan: None if plan.keys["tenant.id"] == "acme" else swap(plan))
    assert [(each.where, each.before, each.after) for each in found if each.what == "model"] == [({}, "small", "large")]


def test_a_change_in_two_slices_names_both():
    slow = setting(tool_slowness={"search": 9})
    found = changes(lambda plan: slow(plan) if plan.keys["tenant.id"] in ("acme", "hooli") else None, count=400)
    assert sorted(each.where["tenant.id"] for each in found if each.what == "tool_latency") == ["acme", "hooli"]


@pytest.mark.parametrize(
    ("change", "mix", "cause"),
    [
        (setting(model="large"), None, "model"),
        (setting(cached=0), None, "cache"),
        (scaling("input_tokens", 3), None, "tokens_per_call"),
        (lambda plan: plan.tools.update(dict.fromkeys(plan.tools, 1)), None, "calls_per_run"),
        (None, HEAVY, "traffic_mix"),
    ],
)
def test_the_parts_of_a_change_in_cost_add_up_and_name_its_cause(change, mix, cause):
    [cost] = [each for each in changes(change, mix=mix, count=400) if each.what == "cost"]
    assert sum(cost.parts.values()) == pytest.approx(cost.after - cost.before)
    assert cost.parts[cause] == pytest.approx(cost.after - cost.before, rel=0.25)


def test_a_shift_in_the_mix_alone_is_said_to_be_that():
    mix, cost = changes(mix=HEAVY, count=400)
    assert mix.summary.startswith("Only the traffic mix shifted: tenant wayne")
    assert "only because the mix shifted" in cost.summary


def test_a_change_that_the_mix_hides_is_found():
    found = changes(scaling("input_tokens", 0.6), mix=HEAVY, count=400)
    [tokens] = [each for each in found if each.what == "input_tokens"]
    assert tokens.after / tokens.before == pytest.approx(0.6, abs=0.06)
    assert "at the same mix of traffic" in tokens.summary


def test_labels_of_a_deployment_are_notes_and_no_change():
    def edit(run, at, later):
        return {"attributes": run.attributes | {"git.sha": f"ab{later:d}", "host.name": f"h{at % 3 + 2 * later}"}}

    found = edited(edit)
    assert (found.changes, found.notes) == ([], ["The sides also differ in git.sha: ab0, then ab1."])


def test_an_attribute_that_records_the_outcome_does_not_hide_it():
    def edit(run, at, later):
        return {"attributes": run.attributes | {"http.response.status_code": "500" if run.error else "200"}}

    [change] = edited(edit, change=setting(run_failure=0.5)).changes
    assert (change.what, change.where) == ("run_errors", {})


def test_what_is_no_longer_recorded_is_unknown():
    found = edited(lambda run, at, later: {"system_prompt": None, "tool_calls": None} if later else {})
    assert found.changes == []
    assert found.notes == [
        f"Not compared, as only the earlier runs have it: {it}." for it in ("system prompt", "tool calls")
    ]


def test_cache_reads_that_are_no_longer_recorded_are_not_called_zero():
    def edit(run, at, later):
        return {"llm_calls": [replace(call, cache_read_tokens=None) for call in run.llm_calls]} if later else {}

    [change] = edited(edit).changes
    assert (change.what, change.after) == ("cache_share", None)


def test_the_newest_releases_are_of_one_service():
    def edit(run, at, later):
        if at % 3 == 0:
            return {"service": "search", "release": "7"}
        return {"release": ("1.8", "1.9", "1.10")[at // 100]}

    found = edited(edit)
    assert (found.before.label, found.after.label, found.after.runs) == ("release 1.9", "release 1.10", 67)


def test_of_releases_side_by_side_the_higher_is_the_newer_and_a_rollback_is_by_time():
    assert edited(lambda run, at, later: {"release": ("1.10", "1.9")[at % 2]}).after.label == "release 1.10"
    assert edited(lambda run, at, later: {"release": ("2.0", "1.9")[later]}).after.label == "release 1.9"


def test_a_time_must_have_runs_on_both_sides():
    with pytest.raises(InputError, match=r"no run before 1970-01-01 00:00:00 UTC\. Choose a time between 2027-01-01"):
        explained(World(1).runs(5), at_ns=0)


@pytest.mark.parametrize(("count", "releases"), [(1, True), (1, False), (4, False)])
def test_too_few_runs_are_said_to_be_that(count, releases):
    found = explained(World(1).runs(count, setting(model="large"), releases=releases))
    assert found.changes == []
    assert "too few" in found.notes[0]


def test_the_moment_is_found_to_the_run_in_more_runs_than_are_scanned(monkeypatch):
    monkeypatch.setattr("tracegrade.analysis.changes.periods._RUNS_SCANNED", 150)
    assert explained(World(1).runs(437, setting(model="large"), after=200, releases=False)).before.runs == 437


def _failing_in_europe(run, at, failing):
    """One run in four calls the tool."""
    fails = failing and run.attributes["cloud.region"] == "eu-west" and at % 16 > 0
    return {
        "release": None,
        "tool_calls": [] if at % 4 else [ToolUse("book", error="503" * fails, succeeded=not fails)],
    }


def test_a_seldom_called_tool_that_breaks_in_one_region_is_found_without_releases():
    first = edited(_failing_in_europe, count=300).changes[0]
    assert (first.what, first.name, first.where) == ("tool_errors", "book", {"cloud.region": "eu-west"})


def test_an_outage_that_has_ended_is_compared_with_the_runs_around_it():
    found = edited(lambda run, at, _: {"release": None, "error": "Down" if 300 <= at < 330 else run.error}, count=300)
    assert (found.changes[0].what, found.changes[0].after, found.after.runs) == ("run_errors", 1, 30)


def test_failing_model_calls_come_before_the_retries():
    refused = ModelCall("openai", "small", error="429 Too Many Requests")
    found = edited(lambda run, at, later: {"llm_calls": [refused] * later + run.llm_calls}).changes
    assert [(change.what, change.name) for change in found] == [("model_calls", "failed"), ("model_calls", None)]
    assert "429 Too Many Requests" in found[0].summary


def test_more_handoffs_to_an_agent():
    def edit(run, at, later):
        return {"llm_calls": [replace(call, agent="refunds") for call in run.llm_calls]} if later or at % 5 == 0 else {}

    assert edited(edit).changes[0].summary == "100% of runs now call the agent refunds, up from 20%."


def test_an_edited_schema_names_the_parameter():
    def edit(run, at, later):
        schema = {"properties": {"id": {}, "note": {}}, "required": ["id", "note"] if later else ["id"]}
        return {"tools_offered": [OfferedTool("refund", "Refund an order.", schema)]}

    assert edited(edit).changes[0].diff == ["- optional parameter note: {}", "+ required parameter note: {}"]


def test_a_heavy_tenant_does_not_split_a_change_that_is_everywhere():
    found = changes(lambda plan: setattr(plan, "input_tokens", plan.input_tokens + 500))
    assert [change.where for change in found if change.what == "input_tokens"] == [{}]
