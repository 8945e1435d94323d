"""Using LiteLLM has no side effects. Each test needs a process in which it was never imported."""

import os
import subprocess
import sys

from tests.support.model_server import ModelServer

PRELUDE = """
import os, sys
from tracegrade.model.runs import ModelCall
from tracegrade.pricing import PriceList, pricing_record

def refuse_other_hosts(event, args):
    if event == "socket.getaddrinfo" and args[0] != "127.0.0.1":
        print("looked up", args[0])
        raise OSError("refused by the test")

sys.addaudithook(refuse_other_hosts)
environment = dict(os.environ)
"""


def run(program, folder, **variables):
    (folder / ".env").write_text("FROM_DOTENV=1\n")
    kept = {k: v for k, v in os.environ.items() if not k.startswith("LITELLM_") and not k.lower().endswith("_proxy")}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + program], cwd=folder, env=kept | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_ordinary_calls_do_not_import_litellm(tmp_path):
    program = """
prices = PriceList()
for model in "claude-sonnet-4-5-20250929 gemini-2.5-flash gemini-2.5-pro gpt-4.1-2025-04-14 gpt-4o-mini".split():
    for tier in None, "default", "standard":
        assert prices.price_call(ModelCall(None, model, 9000, 500, 4000, 1000, 100, service_tier=tier)) > 0
assert prices.price_call(ModelCall("ollama", "unknown", 1, 1)) is None
pricing_record(prices.rates_used)
print("litellm" in sys.modules)
"""
    assert run(program, tmp_path) == "False\n"


def test_litellm_prints_nothing_reads_no_dotenv_and_contacts_only_the_provider(tmp_path):
    program = """
assert PriceList().price_call(ModelCall("openai", "gpt-5", 10, 10, service_tier="flex")) > 0
assert sys.modules["litellm"].suppress_debug_info is False
assert dict(os.environ) == environment

from tracegrade.evaluators import JudgeUnavailable
from tracegrade.evaluators.judges import Relevance
from tracegrade.model.cases import EvalCase

for model in "anthropic/claude-sonnet-4-5", "openai/gpt-4o-mini", "openai/llama-3-8b", "no-such-model":
    try:
        print(Relevance(model=model, cache=False).evaluate(EvalCase("Hi"), "Hello").score)
    except JudgeUnavailable:
        print("unavailable")
os.environ.pop("TIKTOKEN_CACHE_DIR", None)  # how LiteLLM's requests use its bundled tokenizers, and download none
environment.pop("TIKTOKEN_CACHE_DIR", None)
assert dict(os.environ) == environment
"""
    with ModelServer() as server:
        assert run(program, tmp_path, **server.env) == "1.0\n1.0\n1.0\nunavailable\n"


def test_the_applications_own_litellm_is_left_alone(tmp_path):
    program = """
import litellm
from tracegrade.pricing.library import import_litellm_for_requests
print(import_litellm_for_requests() is litellm, litellm.suppress_debug_info)
"""
    assert run(program, tmp_path, LITELLM_LOCAL_MODEL_COST_MAP="True") == "True False\n"
