import asyncio
import subprocess
import sys

import pytest

from tracegrade import (
    AcceptancePolicy,
    CheckRequirement,
    Contains,
    EvalCase,
    ExactMatch,
    MaxCost,
    NoToolErrors,
    OTelTracer,
    RequiredTools,
    ToolCallAccuracy,
)
from tracegrade.pricing import PriceList

tracer = OTelTracer()


@tracer.tool
def find_order(order_id):
    return {7: "ships today"}[order_id]


def support(question):
    with tracer.model_call("our-model", provider="openai") as call:
        call.set_usage(input_tokens=1000, output_tokens=100)
    return f"It {find_order(7)}." if "order" in question else "Hello."


def run_pytest(folder, source, *options):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_run_is_traced_and_graded_against_its_case(agent_runs):
    run = agent_runs.run(support, EvalCase("Where is my order?", expected_tool_calls=["find_order"]))
    run.assert_passes(ToolCallAccuracy(), NoToolErrors(), lambda output: "today" in output)
    assert run.output == "It ships today."
    assert [(call.name, call.arguments) for call in run.record.tool_calls] == [("find_order", {"order_id": 7})]


def test_a_failure_shows_the_checks_and_the_run(agent_runs):
    with pytest.raises(AssertionError) as raised:
        agent_runs.run(support, "My order?").assert_passes(RequiredTools("refund"), NoToolErrors(), ExactMatch())
    assert str(raised.value).splitlines() == [
        "2 of 3 checks did not pass.",
        "required_tools failed: Never called refund.",
        "exact_match could not be measured: The case has no expected_output.",
        "  input:  'My order?'",
        "  tools:  find_order({'order_id': 7})",
        "  output: 'It ships today.'",
    ]


def test_an_unknown_cost_does_not_pass(agent_runs):
    with pytest.raises(AssertionError, match="max_cost could not be measured"):
        agent_runs.run(support, "Hi").assert_passes(MaxCost(1))


class TestOwnPrices:
    @pytest.fixture
    def agent_prices(self):
        return PriceList({"our-model": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}})

    def test_they_price_the_run(self, agent_runs):
        assert agent_runs.run(support, "Hi").record.cost_usd == pytest.approx(0.0012)


def test_the_agents_exception_reaches_the_test_and_the_next_run_is_clean(agent_runs):
    with pytest.raises(KeyError):
        agent_runs.run(lambda _: find_order(8), "Hi")
    assert agent_runs.run(support, "Hi").record.tool_calls == []


def test_concurrent_async_runs_keep_their_own_calls(agent_runs):
    async def agent(question):
        await asyncio.sleep(0)
        return support(question)

    async def both():
        return await asyncio.gather(agent_runs.run_async(agent, "order"), agent_runs.run_async(agent, "Hi"))

    assert [len(run.record.tool_calls) for run in asyncio.run(both())] == [1, 0]


def test_a_policy_covers_all_runs_and_counts_repeats_once(agent_runs):
    for question in ("order", "Hi", "order", "order"):
        agent_runs.run(support, question)
    agent_runs.assert_accepted(AcceptancePolicy([CheckRequirement("contains", min_pass_rate=0.5)]), Contains("ships"))
    with pytest.raises(AssertionError, match=r"(?s)reject.*passed 1 of 2 cases.*input:  'Hi'"):
        agent_runs.assert_accepted(AcceptancePolicy.requiring(["contains"]), Contains("ships"))


def test_no_runs_is_not_accepted(agent_runs):
    with pytest.raises(AssertionError, match="indeterminate"):
        agent_runs.assert_accepted(AcceptancePolicy.requiring(["contains"]), Contains("ships"))


def test_failures_are_readable_under_xdist(tmp_path):
    source = """
import pytest
from tracegrade import Contains

@pytest.mark.parametrize("word", ["ships", "ships today", "lost"])
def test_agent(agent_runs, word):
    agent_runs.run(lambda question: "It ships today.", "Where is it?").assert_passes(Contains(word))
"""
    shown = run_pytest(tmp_path, source, "-n", "2").stdout
    assert "1 failed, 2 passed" in shown
    assert "output: 'It ships today.'" in shown
    assert "pytest_runs.py" not in shown


def test_an_unrelated_run_loads_only_the_fixtures(tmp_path):
    source = """
import sys

def test_modules():
    ours = {name for name in sys.modules if name.startswith("tracegrade")}
    assert ours == {"tracegrade", "tracegrade.integrations", "tracegrade.integrations.pytest_plugin"}
"""
    done = run_pytest(tmp_path, source)
    assert done.returncode == 0, done.stdout
