"""Pricing calls and runs, and keeping a record of the rates used."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.model.times import parse_time
from tracegrade.pricing.catalog import find_rates
from tracegrade.pricing.library import litellm_version
from tracegrade.pricing.rates import Rates, Row
from tracegrade.pricing.user_prices import UserPrices

RatesUsed = dict[str, Row]
"""Rates by the name they are listed under. Workers' records merge with dict.update."""

_MAX_REMEMBERED_NAMES = 10_000


class PriceList:
    """The user's prices, and behind them LiteLLM's catalog. Picklable, and safe to share between threads."""

    def __init__(self, prices: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        self.rates_used: RatesUsed = {}
        self._expected: RatesUsed = {}
        self._user_prices = UserPrices({} if prices is None else prices)
        self._found: dict[tuple[str | None, str | None, str | None], Rates | None] = {}

    def price_call(self, call: ModelCall, at: datetime | None = None) -> float | None:
        """Dollars for a call made at `at` (by default now), or None when any part of its cost is unknown."""
        rates = self._rates(call)
        return self._cost(rates, call, at) if rates and _has_usage(call) else None

    def price_run(self, run: AgentRun) -> None:
        """Fill in the cost of each call and of the run, which stays None unless all of it is known."""
        total, known = 0.0, bool(run.llm_calls) and run.all_calls_seen
        for call in run.llm_calls:
            rates = self._rates(call)
            if not _has_usage(call):
                known = known and call.refused
                continue
            call.cost_usd = cost = self._recorded_cost(rates, run, call) if rates else None
            if cost is not None:
                total += cost
                continue
            known = False
            gap = "partial_cost" if rates and not rates.cover(call) else "unpriced_model"
            if gap not in run.gaps:
                run.gaps.append(gap)
        run.cost_usd = total if known else None

    def expect(self, model: str) -> None:
        """Note a model that is priced apart from runs, as a judge's is, so that its price is not called unused."""
        if rates := self._user_prices.find(None, model, None):
            self._expected[rates.name] = rates.fields

    def unused_names(self, rates_used: RatesUsed) -> list[str]:
        """The names of the user's prices that matched no call, given the `rates_used` of every worker."""
        used = self._expected | rates_used
        return [rates.name for rates in self._user_prices if used.get(rates.name) != rates.fields]

    def _recorded_cost(self, rates: Rates, run: AgentRun, call: ModelCall) -> float | None:
        if not rates.depends_on_time:
            return self._cost(rates, call, None)
        if run.started_at is None:
            return None
        return self._cost(rates, call, parse_time(run.started_at) + timedelta(milliseconds=call.start_ms or 0))

    def _cost(self, rates: Rates, call: ModelCall, at: datetime | None) -> float | None:
        self.rates_used[rates.name] = rates.fields
        return rates.cost(call, at)

    def _rates(self, call: ModelCall) -> Rates | None:
        names = (call.provider, call.model, call.request_model)
        try:
            return self._found[names]
        except KeyError:
            if len(self._found) >= _MAX_REMEMBERED_NAMES:
                self._found.clear()
            if users := self._user_prices.find(*names):
                self.rates_used[users.name] = users.fields  # also when the call has no usage: the name is right
            rates = self._found[names] = users or find_rates(*names)
            return rates


def pricing_record(rates_used: RatesUsed) -> dict[str, Any]:
    """What a report says about where its costs come from."""
    return {"litellm_version": litellm_version(), "rates": dict(sorted(rates_used.items()))}


def _has_usage(call: ModelCall) -> bool:
    counted = call.input_tokens is not None and (call.output_tokens is not None or call.embedding)
    return counted and (call.error is None or not call.refused)
