"""Fixtures for testing agents. Every pytest run loads this module, so it imports the rest only on use."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tracegrade.integrations.pytest_runs import AgentRuns
    from tracegrade.model.tracer import AgentTracer
    from tracegrade.pricing import PriceList


@pytest.fixture
def agent_runs(agent_tracer: "AgentTracer", agent_prices: "PriceList") -> "AgentRuns":
    """Run an agent under a tracer, then assert on evaluators or a policy."""
    from tracegrade.integrations.pytest_runs import AgentRuns

    return AgentRuns(agent_tracer, agent_prices)


@pytest.fixture
def agent_tracer() -> "AgentTracer":
    """The tracer of `agent_runs`. Override it when the application keeps its own provider."""
    from tracegrade.telemetry.tracer import OTelTracer

    return OTelTracer()


@pytest.fixture
def agent_prices() -> "PriceList":
    """The prices of `agent_runs`. Override it to add the rates of your own models."""
    from tracegrade.pricing import PriceList

    return PriceList()
