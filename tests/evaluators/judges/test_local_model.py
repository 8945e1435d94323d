"""The protocol against a real model server. The model is far too small to say anything about judging."""

import socket
import subprocess
import time
from urllib.request import urlopen

import pytest

from tests.support.optional import need_tool
from tracegrade.evaluators.judges import Relevance
from tracegrade.model.cases import EvalCase


@pytest.fixture
def llama_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [need_tool("llama/bin/llama-server"), "-m", need_tool("llama/model.gguf"), "--port", str(port)]
    options = ["--host", "127.0.0.1", "-c", "2048", "-t", "1", "--offline", "--log-disable"]
    with subprocess.Popen([*command, *options]) as process:
        try:
            wait_until_healthy(f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def wait_until_healthy(url):
    for _ in range(600):
        try:
            return urlopen(url).close()
        except OSError:
            time.sleep(0.1)
    return pytest.fail("llama-server did not start")


def test_a_real_model_gives_a_readable_verdict(llama_url):
    judge = Relevance(model="hosted_vllm/smollm", api_base=llama_url, max_tokens=300, timeout_s=180, cache=False)
    result = judge.evaluate(EvalCase("What is the capital of France?"), "Paris.")
    spend = result.metadata["judge_cost"]
    assert result.score in (0, 0.25, 0.5, 0.75, 1)
    assert result.reason
    assert spend["input_tokens"] > 100
    assert spend["output_tokens"] > 5
    assert spend["cost_usd"] is None
