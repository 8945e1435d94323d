import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_server import ModelServer, Reply, Usage
from tracegrade.evaluators import fingerprint
from tracegrade.pricing import PriceList
from tracegrade.suite.adapters import LiteLLMAdapter, collect_model_calls, declare_target

KEY = "opaque-value-1"


def openai(server, **params):
    return LiteLLMAdapter("openai/gpt-4o", api_base=server.openai_url, api_key=KEY, **params)


def test_openai_usage_is_recorded():
    with ModelServer([Reply("42", usage=Usage(10_000, 500, 8000, 0, 100))]) as server, collect_model_calls() as calls:
        assert openai(server, system_prompt="Be brief.")("Total?") == "42"
    assert [message["content"] for message in server.ledger[0].body["messages"]] == ["Be brief.", "Total?"]
    assert calls[0].reasoning_tokens == 100
    assert PriceList().price_call(calls[0]) == pytest.approx(0.02)


def test_anthropic_input_includes_the_cache():
    with ModelServer([Reply("42", usage=Usage(10_000, 500, 6000, 3000))]) as server, collect_model_calls() as calls:
        assert LiteLLMAdapter("anthropic/claude-sonnet-4-6", api_base=server.url, api_key=KEY)("Total?") == "42"
    assert calls[0].input_tokens == 10_000
    assert PriceList().price_call(calls[0]) == pytest.approx(0.02355)


def test_a_refusal_is_recorded_without_the_key():
    with ModelServer([Reply(f"Bad key {KEY}", status=401)]) as server, collect_model_calls() as calls:
        with pytest.raises(RuntimeError, match=r"Bad key \[REDACTED\]") as raised:
            openai(server)("Total?")
        assert (calls[0].error, calls[0].input_tokens) == (str(raised.value), None)


def test_each_thread_and_task_collects_only_its_own_calls():
    def in_thread(n):
        with collect_model_calls() as calls:
            adapter(str(n))
        return [call.input_tokens for call in calls]

    async def in_task(n):
        with collect_model_calls() as calls:
            await asyncio.to_thread(adapter, str(n))
        return [call.input_tokens for call in calls]

    async def in_tasks():
        return await asyncio.gather(*map(in_task, range(1, 17)))

    def echo_as_usage(request):
        return Reply("ok", usage=Usage(int(request.body["messages"][0]["content"])), delay=0.01)

    with ModelServer(echo_as_usage) as server, ThreadPoolExecutor(8) as pool:
        adapter = openai(server)
        assert list(pool.map(in_thread, range(1, 17))) == asyncio.run(in_tasks()) == [[n] for n in range(1, 17)]


def test_a_targets_description_has_its_settings_and_declarations_but_no_key():
    adapter = declare_target(LiteLLMAdapter("openai/gpt-4o", temperature=0.2, api_key=KEY), version="7")
    description = fingerprint(adapter)
    assert description["settings"]["model"] == "openai/gpt-4o"
    assert description["settings"]["params"]["temperature"] == 0.2
    assert description["declared"]["version"] == "7"
    assert KEY not in json.dumps(description)
