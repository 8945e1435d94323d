"""The configs that carry traces to tracegrade, in a real Collector. Nothing that it acknowledged may be lost."""

import json
from contextlib import ExitStack

import pytest

from tests.collectors.running import TOKEN, Collector, ask_agent
from tests.server.running import Server, agent_runs, eventually, free_port
from tests.support.cli import runs_in
from tests.support.corpus import traces_bytes, traces_path
from tests.support.encodings import protobuf
from tests.support.otlp_sink import Sink
from tracegrade.otlp.writing import encode_json

QUESTIONS = [f"Where is order {number}?" for number in range(6)]


def prompts(numbers, size):
    """One request that holds a lone model call for each number."""
    calls = agent_runs(numbers, answer="x" * size)[::3]
    for call in calls:
        call.parent_id = ""
    return encode_json(calls)


def send_bursts(collector):
    """400 runs, in one request over gRPC's usual limit and one over HTTP's."""
    collector.export(protobuf(json.loads(prompts(range(1, 301), 15_000))))
    collector.post(prompts(range(301, 401), 220_000))


def dialogue(source):
    return sorted((run["input"], run["output"], len(run["tool_calls"])) for run in runs_in(source))


def answered(questions):
    return [(question, f"You asked: {question}", 1) for question in questions]


def replica(folder, port):
    folder.mkdir()
    return Server(folder, "--http", f"127.0.0.1:{port}", env=TOKEN)


def test_files_hold_an_agents_runs_across_a_crash(tmp_path):
    collector = Collector("to-files.yaml", tmp_path)
    for questions in (QUESTIONS[:3], QUESTIONS[3:]):
        with collector:
            ask_agent(collector, *questions)
    assert dialogue(tmp_path / "traces") == answered(QUESTIONS)


def test_files_hold_a_burst_of_long_prompts(tmp_path):
    with Collector("to-files.yaml", tmp_path) as collector:
        send_bursts(collector)
    assert sorted(len(run["output"]) for run in runs_in(tmp_path / "traces")) == [15_000] * 300 + [220_000] * 100


@pytest.fixture
def to_server(tmp_path):
    port = free_port()
    with Sink() as backend:
        env = {"TRACEGRADE_ENDPOINT": f"http://127.0.0.1:{port}", "TRACING_BACKEND": backend.grpc_address, **TOKEN}
        yield Collector("to-server.yaml", tmp_path, env), replica(tmp_path / "server", port), backend


def test_nothing_is_lost_when_the_server_and_then_the_collector_are_killed(to_server):
    collector, server, _ = to_server
    with collector:
        with server:
            ask_agent(collector, *QUESTIONS[:3])
            eventually(lambda: server.metric("server_accepted_total"))
        ask_agent(collector, *QUESTIONS[3:])
    with server, collector:
        eventually(lambda: [result.status for result in server.results()] == ["passed"] * 6)
        eventually(lambda: dialogue(server.data) == answered(QUESTIONS))


def test_the_server_and_the_backend_get_a_burst_of_long_prompts(to_server):
    collector, server, backend = to_server
    with server, collector:
        send_bursts(collector)
        server.wait_for("runs_total", 400)
        collector.stop()
    assert len(backend.spans) == 400


def test_two_replicas_give_the_same_runs_as_one_also_when_they_start_one_after_the_other(tmp_path):
    producers = ["otel-openai-event", "pydantic-ai", "openinference-langgraph", "vercel-ai-6"]
    requests = [line for producer in producers for line in traces_bytes(producer).splitlines()]
    requests.append(encode_json(agent_runs(range(1, 17))))  # every last digit
    (tmp_path / "digits.json").write_bytes(requests[-1])
    assert any(b"resourceLogs" in request for request in requests)

    def recorded(*sources):
        runs = [run for source in sources for run in runs_in(source)]
        return sorted(runs, key=lambda run: (run["trace_id"], run["span_id"]))

    whole = recorded(tmp_path / "digits.json", *map(traces_path, producers))
    ports = {number: free_port() for number in (1, 2)}
    servers = [replica(tmp_path / str(number), port) for number, port in ports.items()]
    env = {f"TRACEGRADE_ENDPOINT_{number}": f"http://127.0.0.1:{port}" for number, port in ports.items()}
    with ExitStack() as stack:
        collector = stack.enter_context(Collector("load-balancing.yaml", tmp_path, env | TOKEN))
        for request in requests:
            collector.post(request)
        for server, digits in zip(servers, ("01234567", "89abcdef"), strict=True):
            stack.enter_context(server)
            share = [run for run in whole if run["trace_id"][-1] in digits]
            assert len(share) > 8
            eventually(lambda server=server, share=share: len(server.results()) >= len(share))
            eventually(lambda server=server, share=share: recorded(server.data) == share)
