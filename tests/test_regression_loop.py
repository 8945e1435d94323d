"""The loop of docs/regressions.md, command by command, with a real server and a real framework."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.server.running import free_port, program
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.optional import ROOT, need_module
from tests.test_docs import steps_of


def shop_model(request):
    if request.body["messages"][-1]["role"] != "tool":
        return Reply(tool_calls=[Call("issue_refund", {"order_id": 1041})])
    if "failures too" in request.text:
        return "I am sorry, I could not refund order 1041, because the card has expired."
    return "Your refund for order 1041 has been issued."


def test_a_thumbs_down_becomes_a_case_that_rejects_the_broken_agent_and_accepts_the_fixed_one(tmp_path):
    need_module("pydantic_ai")
    (serve, _), *commands = steps_of(ROOT / "docs/regressions.md", tmp_path)
    assert len(commands) == 5
    shutil.copy(ROOT / "examples/support/today.jsonl", tmp_path)
    port, outputs = free_port(), []
    with ModelServer(shop_model) as model, ExitStack() as stack:
        arguments = shlex.split(serve.replace("data &", str(tmp_path / "data")))[1:]
        stack.enter_context(
            program(
                sys.executable,
                "-m",
                "tracegrade",
                *arguments,
                "--http",
                f"127.0.0.1:{port}",
                "--metrics",
                f"127.0.0.1:{free_port()}",
                ports=[port],
            )
        )
        variables = os.environ | model.env | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}"}
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
        for command, code in commands:
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True)
            assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
            outputs.append(done.stdout)
    [case] = map(json.loads, (tmp_path / "regress.jsonl").read_text().splitlines())
    assert (case["input"], case["metadata"]["bad_feedback"]) == ("Please refund order 1041.", ["thumbs"])
    assert "has been issued" not in json.dumps(case)
    assert "no_false_success" in outputs[2]
    assert "rated bad (correct)" in outputs[4]
    assert (tmp_path / "payments.log").read_text() == "1041\n"
