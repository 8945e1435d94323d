"""Pulling from a real Jaeger 2."""

import time

import pytest

from tests.collectors.running import Jaeger
from tests.server.running import agent_run
from tests.support.cli import runs_in
from tests.support.corpus import traces_bytes, traces_path
from tracegrade.otlp.writing import encode_json

PRODUCERS = ["pydantic-ai", "openinference-langgraph", "vercel-ai-6", "otel-langchain", "strands-latest"]


@pytest.fixture
def jaeger(tmp_path):
    with Jaeger(tmp_path) as running:
        yield running


def test_pulled_runs_are_those_of_the_files(jaeger):
    for line in (line for producer in PRODUCERS for line in traces_bytes(producer).splitlines()):
        if b'"resourceSpans"' in line[:30]:
            jaeger.post(line)
    recorded = runs_in(*map(traces_path, PRODUCERS))
    since, until = min(run["started_at"] for run in recorded)[:10], max(run["started_at"] for run in recorded)[:10]
    assert runs_in(jaeger.source, "--since", since, "--until", f"{until}T23:59:59Z") == recorded


def test_every_trace_comes_once_past_the_cap_of_a_search(jaeger):
    """150 start in the same microsecond, so that no narrower window parts them and only a higher cap will do."""
    start = time.time_ns() - 600 * 10**9
    starts = [start + number * 10**9 for number in range(120)] + [start] * 150
    jaeger.post(encode_json(span for n, ns in enumerate(starts, 1) for span in agent_run(n, start_ns=ns)))
    runs = runs_in(jaeger.source, "--since", "1h", "--service", "shop")
    assert sorted(int(run["trace_id"], 16) for run in runs) == list(range(1, 271))
    assert {(len(run["tool_calls"]), len(run["llm_calls"])) for run in runs} == {(1, 1)}
