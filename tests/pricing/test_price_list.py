import pickle
from importlib.metadata import version

import pytest

from tracegrade.model.errors import InputError
from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.pricing import PriceList, pricing_record
from tracegrade.pricing.rates import Rates

OURS = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}


def mini():
    return ModelCall("openai", "gpt-4o-mini", 1000, 500)


def priced(*calls, **fields):
    run = AgentRun("t", "s", llm_calls=list(calls), **fields)
    PriceList().price_run(run)
    return run


def test_a_run_costs_the_sum_of_its_answered_calls():
    run = priced(mini(), ModelCall("openai", "gpt-9", error="429"), ModelCall(None, "x", 0, 0, error="429"), mini())
    assert [call.cost_usd for call in run.llm_calls] == [pytest.approx(0.00045), None, None, pytest.approx(0.00045)]
    assert (run.cost_usd, run.gaps) == (pytest.approx(0.0009), [])


@pytest.mark.parametrize(
    ("other", "gaps"),
    [
        (ModelCall("openai", "gpt-9", 10, 10), ["unpriced_model"]),
        (ModelCall("openai", "gpt-4o", -10, 10), ["unpriced_model"]),
        (ModelCall("openai", "gpt-4o"), []),
        (ModelCall("openai", "gpt-4o", 10, None), []),
        (ModelCall("openai", "gpt-4o", 10, None, error="stream broke"), []),
    ],
)
def test_one_unknown_call_makes_the_total_unknown(other, gaps):
    run = priced(other, other, mini())
    assert (run.cost_usd, run.gaps, run.llm_calls[2].cost_usd) == (None, gaps, pytest.approx(0.00045))


def test_calls_that_were_not_seen_are_not_free():
    assert priced().cost_usd is None
    assert priced(mini(), gaps=["missing_spans"]).cost_usd is None


@pytest.mark.parametrize(
    ("started_at", "start_ms", "usd"),
    [("2027-01-04T13:59:59.000Z", 0, 0.44), ("2027-01-04T13:59:59.000Z", 2000, 0.22), (None, 0, None)],
)
def test_off_peak_rates_follow_the_recorded_time(monkeypatch, started_at, start_ms, usd):
    off_peak = {"hours_utc": "14:00-00:00", "input_cost_per_token": 2.2e-7}
    row = {**OURS, "litellm_provider": "dashscope", "input_cost_per_token": 4.4e-7, "off_peak_pricing": off_peak}
    monkeypatch.setattr("tracegrade.pricing.price_list.find_rates", lambda *names: Rates("deepseek", row))
    call = ModelCall("dashscope", "deepseek", 10**6, 0, start_ms=start_ms)
    assert priced(call, started_at=started_at).cost_usd == pytest.approx(usd)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gpt-4o-mini", ModelCall("openai", "gpt-4o-mini-2024-07-18", 1000, 500)),
        ("Our-Model", ModelCall("ollama", "ollama/our-model", 1000, 500)),
        ("ollama/llama3", ModelCall("ollama", "llama3", 1000, 500)),
        ("deployment", ModelCall("azure", "gpt-4o", 1000, 500, request_model="deployment")),
    ],
)
def test_the_users_prices_come_first(name, call):
    assert PriceList({name: OURS}).price_call(call) == pytest.approx(0.002)


def test_zero_is_a_price_but_a_missing_rate_is_not():
    call = ModelCall(None, "ours", 1000, 500)
    assert PriceList({"ours": dict.fromkeys(OURS, 0)}).price_call(call) == 0
    assert PriceList({"ours": {"input_cost_per_token": 0}}).price_call(call) is None


def test_a_rate_that_yaml_left_as_text_is_a_number():
    prices = PriceList({"ours": {"input_cost_per_token": "3e-7", "mode": "embedding"}})
    assert prices.price_call(ModelCall(None, "ours", 1000, embedding=True)) == pytest.approx(0.0003)


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"m": {"input_cost_per_tokens": 1}}, "Did you mean 'input_cost_per_token'"),
        ({"m": {"output_cost_per_token": 1e-6}}, "input_cost_per_token is missing"),
        ({"m": {"input_cost_per_token": 0.15}}, "0.15 a million, write 1.5e-07"),
        *(({"m": {"input_cost_per_token": bad}}, "must be a number") for bad in (-1, "$3", None, True, "nan", [1])),
        ({"m": 3}, "expected rates"),
        ({"m": OURS, "M": OURS}, "given twice"),
        (["m"], "expected model names"),
    ],
)
def test_bad_prices_are_refused_at_once(prices, message):
    with pytest.raises(InputError, match=message):
        PriceList(prices)


def test_workers_rates_merge_into_the_reports_record():
    first = PriceList({"ours": OURS})
    first.price_call(mini())
    second = pickle.loads(pickle.dumps(first))
    second.price_call(ModelCall(None, "ours", 1, 1))
    record = pricing_record(first.rates_used | second.rates_used)
    assert record["litellm_version"] == version("litellm")
    assert list(record["rates"]) == ["gpt-4o-mini", "ours"]
    assert record["rates"]["ours"] == OURS
    assert record["rates"]["gpt-4o-mini"]["input_cost_per_token"] == 1.5e-7
