"""Audio, tiers, speed and fees: priced as LiteLLM prices a whole response, or else not known."""

import pytest

from tracegrade.evaluators import MaxCost
from tracegrade.importing import to_case
from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.pricing import PriceList
from tracegrade.pricing.library import import_litellm
from tracegrade.report.costs import Costs

OURS = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}


def call(name, **fields):
    return ModelCall(*name.split("/", 1), **{"input_tokens": 1000, "output_tokens": 500, **fields})


@pytest.mark.parametrize(
    ("name", "fields", "usage", "usd"),
    [
        (
            "openai/gpt-audio",
            {"audio_input_tokens": 800, "audio_output_tokens": 400},
            {"prompt_tokens_details": {"audio_tokens": 800}, "completion_tokens_details": {"audio_tokens": 400}},
            0.0527,
        ),
        (
            "gemini/gemini-2.5-flash",
            {"audio_input_tokens": 800},
            {"prompt_tokens_details": {"audio_tokens": 800}},
            0.00211,
        ),
        ("anthropic/claude-opus-5", {"speed": "fast"}, {"speed": "fast"}, 0.035),
        ("anthropic/claude-sonnet-4-6", {"web_searches": 3}, {"server_tool_use": {"web_search_requests": 3}}, 0.0405),
        (
            "gemini/gemini-2.5-flash",
            {"web_searches": 3},
            {"prompt_tokens_details": {"web_search_requests": 3}},
            0.03655,
        ),
    ],
)
def test_a_call_costs_what_litellm_says_of_its_response(name, fields, usage, usd):
    litellm = import_litellm()
    provider, model = name.split("/")
    response = litellm.ModelResponse(model=model, usage=litellm.Usage(1000, 500, 1500, **usage))
    theirs = litellm.completion_cost(response, model=name, custom_llm_provider=provider)
    assert PriceList().price_call(call(name, **fields)) == pytest.approx(usd) == theirs


@pytest.mark.parametrize(
    ("name", "fields", "usd"),
    [
        ("openai/gpt-4o-mini", {"service_tier": "batch"}, 0.000225),
        ("anthropic/claude-opus-4-7", {"service_tier": "batch", "cache_read_tokens": 600}, 0.0074),
        ("gemini/gemini-2.5-pro", {"service_tier": "batch", "input_tokens": 300_000}, 0.37875),
        ("gemini/gemini-2.5-flash", {"service_tier": "ON_DEMAND_PRIORITY", "output_tokens": 0}, 0.00054),
        ("openai/gpt-realtime", {"audio_input_tokens": 1000, "audio_output_tokens": 500}, 0.064),
        ("anthropic/claude-opus-4-7[1m]", {"speed": "normal", "web_searches": 0}, 0.0175),
    ],
)
def test_worked_examples(name, fields, usd):
    assert PriceList().price_call(call(name, **fields)) == pytest.approx(usd)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("openai/gpt-4o-mini", {"audio_input_tokens": 10}),
        ("openai/gpt-audio", {}),
        ("gemini/gemini-2.5-flash", {"audio_input_tokens": 10, "cache_read_tokens": 10}),
        ("openai/gpt-4o-mini", {"service_tier": "scale"}),
        ("anthropic/claude-sonnet-4-6", {"service_tier": "priority"}),
        ("groq/openai/gpt-oss-120b", {"service_tier": "ultrafast"}),
        ("anthropic/claude-sonnet-4-6", {"speed": "fast"}),
        ("openai/text-embedding-3-small", {"web_searches": 1, "output_tokens": 0}),
        ("openai/gpt-4o-search-preview", {}),
        ("perplexity/sonar", {}),
        ("perplexity/sonar", {"web_searches": 1}),
    ],
)
def test_a_cost_that_is_known_in_part_is_not_shown_and_passes_no_budget(name, fields):
    run = AgentRun("t", "s", llm_calls=[call(name, **fields), call("openai/gpt-4o-mini")])
    PriceList().price_run(run)
    assert (run.cost_usd, run.llm_calls[0].cost_usd, run.gaps) == (None, None, ["partial_cost"])
    assert MaxCost(100).evaluate(to_case(run), "Hello").metadata["skipped"]
    costs = Costs()
    costs.add_run(run)
    assert costs.total_cost_usd is None


@pytest.mark.parametrize(
    ("rates", "fields", "usd"),
    [
        ({"input_cost_per_request": 0.005}, {}, 0.007),
        ({"search_context_cost_per_query": 0.01}, {"web_searches": 2}, 0.022),
        ({"provider_specific_entry": {"fast": 6}}, {"speed": "fast"}, 0.012),
        ({"input_cost_per_audio_token": 1e-5}, {"audio_input_tokens": 100}, 0.0029),
        ({"input_cost_per_token_batches": 0, "output_cost_per_token_batches": 1e-6}, {"service_tier": "batch"}, 0.0005),
        ({}, {"service_tier": "scale"}, 0.002),
        ({}, {"service_tier": "batch"}, None),
    ],
)
def test_the_user_can_give_each_of_these_rates(rates, fields, usd):
    assert PriceList({"sonar": OURS | rates}).price_call(call("perplexity/sonar", **fields)) == pytest.approx(usd)


@pytest.mark.parametrize("rates", [{"provider_specific_entry": 2}, {"search_context_cost_per_query": {"low": "x"}}])
def test_a_malformed_fee_is_refused(rates):
    with pytest.raises(InputError, match=next(iter(rates))):
        PriceList({"ours": OURS | rates})


def test_price_names_that_match_no_call_in_any_worker_are_told():
    given = {"First": OURS, "second": OURS, "without-usage": OURS, "gtp-4o": OURS}
    used = {}
    for each in call("x/first"), call("x/second"), ModelCall(model="without-usage"), call("openai/gpt-4o"):
        worker = PriceList(given)
        worker.price_run(AgentRun("t", "s", llm_calls=[each]))
        used.update(worker.rates_used)
    assert PriceList(given).unused_names(used) == ["gtp-4o"]


def test_a_model_has_one_row_for_each_seller_however_they_are_spelled():
    costs = Costs()
    for provider in "openai", "OpenAI", "openai.chat", "langchain", "api.openai.com", None:
        for model in "gpt-4o-mini", "openai/gpt-4o-mini", "openai:gpt-4o-mini":
            costs.add_call(ModelCall(provider, model))
    for provider, model in [("azure.ai.openai", "gpt-4o-mini"), ("ollama", "llama3:8b"), ("api.acme.io", "ours")]:
        costs.add_call(ModelCall(provider, model))
    assert {(spend.provider, spend.model): spend.calls for spend in costs.by_model} == {
        ("openai", "gpt-4o-mini"): 18,
        ("azure", "gpt-4o-mini"): 1,
        ("ollama", "llama3:8b"): 1,
        ("api.acme.io", "ours"): 1,
    }
