"""Our arithmetic against worked examples, and against LiteLLM over its whole catalog."""

import json
import random
import re
from datetime import datetime, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegrade.model.runs import ModelCall
from tracegrade.pricing import PriceList
from tracegrade.pricing.catalog import rates_at
from tracegrade.pricing.library import import_litellm, litellm_folder
from tracegrade.pricing.rates import BASE_FIELDS, INPUT, OUTPUT, Rates

CACHED = {"cache_read_tokens": 6000, "cache_write_tokens": 3000}
NOON = datetime(2026, 1, 5, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("call", "usd"),
    [
        (ModelCall("openai", "gpt-4o-mini", 1000, 500), 0.00045),
        (ModelCall("openai", "gpt-4o", 10_000, 500, cache_read_tokens=8000), 0.02),
        (ModelCall("openai", "o3", 2000, 3000, reasoning_tokens=2500), 0.028),
        (ModelCall("anthropic", "claude-sonnet-4-6", 10_000, 500, **CACHED), 0.02355),
        (ModelCall("anthropic", "claude-sonnet-4-6", 10_000, 500, **CACHED, cache_write_1h_tokens=2000), 0.02805),
        (ModelCall("gcp.gemini", "gemini-2.5-pro", 250_000, 1000, cache_read_tokens=50_000), 0.5275),
        (ModelCall("openai", "gpt-5", 10_000, 1000, cache_read_tokens=4000, service_tier="flex"), 0.009),
        (ModelCall("aws.bedrock", "us.anthropic.claude-sonnet-4-6", 10_000, 500, **CACHED), 0.025905),
        (ModelCall("gcp.gemini", "gemini-2.5-pro", 200_000, 0), 0.25),
        (ModelCall("gcp.gemini", "gemini-2.5-pro", 200_001, 0), 0.5000025),
        (ModelCall("openai", "text-embedding-3-small", 1000, embedding=True), 0.00002),
    ],
)
def test_worked_examples(call, usd):
    assert PriceList().price_call(call) == pytest.approx(usd, rel=1e-12)


def litellm_cost(row, call):
    litellm = import_litellm()
    from litellm._internal_context import pinned_billing_time

    lifetimes = {
        "ephemeral_5m_input_tokens": call.cache_write_tokens - call.cache_write_1h_tokens,
        "ephemeral_1h_input_tokens": call.cache_write_1h_tokens,
    }
    usage = litellm.Usage(
        prompt_tokens=call.input_tokens,
        completion_tokens=call.output_tokens,
        prompt_tokens_details={
            "cached_tokens": call.cache_read_tokens,
            "cache_creation_tokens": call.cache_write_tokens,
            "cache_creation_token_details": lifetimes if call.cache_write_1h_tokens else None,
        },
        completion_tokens_details={"reasoning_tokens": call.reasoning_tokens},
    )
    with pinned_billing_time(NOON):
        return sum(
            litellm.cost_per_token(
                model=call.model,
                custom_llm_provider=row.get("litellm_provider"),
                usage_object=usage,
                service_tier=call.service_tier,
                requested_model_info_override=row,
            )
        )


def random_call(rng, model, plain=False):
    def part(whole):
        return rng.choice([0, whole, rng.randint(1, whole), rng.randint(1, whole)]) if whole else 0

    edge = rng.choice([32, 100, 128, 200, 256, 272, 512]) * 1000 + rng.randint(-1, 1)
    given = rng.randint(1, 30_000) if plain else rng.choice([edge, rng.randint(0, 10**6)])
    produced, read = part(9000), part(given)
    written = part(given - read)
    tier = None if plain else rng.choice([None, "default", "standard", "auto", "on_demand", "flex", "priority"])
    return ModelCall(
        None, model, given, produced, read, written, part(produced), None, part(written), service_tier=tier
    )


def test_every_priced_row_of_the_catalog_costs_what_litellm_says():
    catalog = json.loads((litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes())
    rng, compared = random.Random(0), 0
    for key, row in catalog.items():
        rates = rates_at(key.lower())
        if rates is None or "alias_of" in row:
            continue
        for plain in (True, True, False, False):
            call = random_call(rng, key, plain)
            cost = rates.cost(call, NOON)
            if cost is None:
                assert not rates.cover(call) or (call.output_tokens and OUTPUT not in row), key
                assert not plain or OUTPUT not in row or re.search("audio|sonar|search|online", key + str(row)), key
                continue
            assert cost == pytest.approx(litellm_cost(row, call), rel=1e-9, abs=1e-15), call
            compared += 1
    assert compared > 12_000


RATE = st.sampled_from([0.0, 1e-7, 3e-6, 2e-5])


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    st.fixed_dictionaries(
        {INPUT: RATE, OUTPUT: RATE},
        optional=dict.fromkeys([*BASE_FIELDS[2:6], f"{INPUT}_above_200k_tokens", f"{OUTPUT}_flex"], RATE),
    ),
    st.randoms(use_true_random=True),
    st.booleans(),
)
def test_user_prices_cost_what_litellm_says(row, rng, plain):
    call = random_call(rng, "ours", plain)
    cost = PriceList({"ours": row}).price_call(call)
    if cost is None:
        assert call.service_tier in ("flex", "priority")
    else:
        assert cost == pytest.approx(litellm_cost(row, call), rel=1e-9, abs=1e-15)


def test_an_announced_price_change_applies_from_its_date():
    change = {"effective_at": "2027-02-01T08:00:00Z", INPUT: 3e-6}
    rates = Rates("grok", {"litellm_provider": "databricks", INPUT: 2e-6, OUTPUT: 6e-6, "scheduled_pricing": [change]})
    times = [datetime(2027, 2, 1, hour, tzinfo=timezone.utc) for hour in (7, 8)]
    assert [rates.cost(ModelCall(None, "grok", 10**4, 0), at) for at in times] == pytest.approx([0.02, 0.03])
