import json
import os
import subprocess
from pathlib import Path

import msgspec
import pytest

import tracegrade
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.optional import ROOT, need_tool


@pytest.mark.parametrize("content", ["on", "off"])
@pytest.mark.parametrize("name", ["openai", "anthropic", "pydantic_ai", "langgraph"])
def test_a_real_agents_spans_form_one_run_here_and_in_the_export(tmp_path, name, content):
    file = tmp_path / "traces.jsonl"
    command = [need_tool("tracer/bin/python"), Path(__file__).with_name("framework_agents.py"), name, file, content]
    with ModelServer([Reply(tool_calls=[Call("find_order", {"note": "MARKER"})]), "MARKER ships today."]) as server:
        variables = os.environ | server.env | {"PYTHONPATH": str(ROOT / "src")}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    captured = json.loads(done.stdout.splitlines()[-1])
    run = captured["run"]
    assert (run["input"], run["output"], run["gaps"]) == ("Where is order MARKER?", "MARKER ships today.", [])
    assert [(call["name"], call["arguments"], call["result"]) for call in run["tool_calls"]] == [
        ("find_order", {"note": "MARKER"}, "ships today (MARKER)")
    ]
    assert [call["input_tokens"] for call in run["llm_calls"]] == [100, 100]

    [case] = tracegrade.OTLPImporter(file).load()
    assert ([call.name for call in case.run.tool_calls], case.run.usage.input_tokens) == (["find_order"], 200)
    assert case.run.cost_usd > 0
    if content == "on":
        assert msgspec.to_builtins(case.agent_trace) == captured["steps"]
    else:
        assert b"MARKER" not in file.read_bytes()
