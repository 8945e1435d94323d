"""A change in the cost of a run, split among its causes so that the parts add up."""

from collections import Counter, defaultdict
from itertools import permutations
from typing import Any, NamedTuple

from tracegrade.analysis.changes.sides import AFTER, BEFORE, Cells, Sides
from tracegrade.analysis.changes.traffic import TOKEN_KINDS
from tracegrade.model.runs import ModelCall
from tracegrade.pricing import PriceList

_CAUSES = ("model", "calls_per_run", "tokens_per_call", "cache")
_PROBE = 1000


class _Spending(NamedTuple):
    """What the mean cost of a run is the product of, in the order of `_CAUSES`."""

    rates: tuple[float, ...]
    """Dollars for a token of each kind, over the models that were called."""
    calls: float
    tokens: tuple[float, float]
    cached: tuple[float, float]
    """The shares of the input that were read from the cache and written to it."""

    @property
    def cost(self) -> float:
        (fresh_rate, output_rate, read_rate, write_rate), (read, written) = self.rates, self.cached
        input_rate = (1 - read - written) * fresh_rate + read * read_rate + written * write_rate
        return self.calls * (self.tokens[0] * input_rate + self.tokens[1] * output_rate)


def cost_parts(sides: Sides, cells: Cells, strata: list[int], prices: PriceList) -> dict[str, float]:
    """Dollars a run, over the priced runs. Within a stratum each cause gets its mean effect over every order of
    making the changes (its Shapley value). The rest, with strata that only one side has, is the mix."""
    traffic = sides.traffic
    sums: defaultdict[int, tuple[Counter[Any], ...]] = defaultdict(lambda: (Counter(), Counter()))
    for name, column in list(traffic.columns.items()):
        if name[0].startswith("priced_") or name[0] == "cost":
            by_cell = sides.sums(column)
            for cell in cells:
                sums[strata[cell]][sides.side_of[cell]][name] += by_cell[cell]  # type: ignore[assignment]
    for run in traffic.column("cost").runs:
        if (cell := sides.cell_of[run]) in cells:
            sums[strata[cell]][sides.side_of[cell]]["runs"] += 1
    runs, cost = ([sum(its[side][name] for its in sums.values()) for side in (0, 1)] for name in ("runs", ("cost", "")))
    parts = dict.fromkeys(_CAUSES, 0.0)
    orders = list(permutations(range(len(_CAUSES))))
    for old, new in sums.values():
        if not (old["cost", ""] and new["cost", ""]):
            continue
        first, last = _spending(old, prices), _spending(new, prices)
        for order in orders:
            state = first
            for cause in order:
                changed = state._replace(**{state._fields[cause]: last[cause]})  # type: ignore[arg-type]
                parts[_CAUSES[cause]] += (changed.cost - state.cost) * new["runs"] / runs[AFTER] / len(orders)
                state = changed
    return {"traffic_mix": cost[AFTER] / runs[AFTER] - cost[BEFORE] / runs[BEFORE] - sum(parts.values()), **parts}


def _spending(sums: Counter[Any], prices: PriceList) -> _Spending:
    models = sorted(name[1] for name in sums if name[0] == "priced_input_tokens")
    given, produced, read, written = (sum(sums[f"priced_{kind}", model] for model in models) for kind in TOKEN_KINDS)
    rates = [0.0] * len(TOKEN_KINDS)
    for model in models:
        of_input = sums["priced_input_tokens", model] / (given or 1)
        of_output = sums["priced_output_tokens", model] / produced if produced else of_input
        shares = of_input, of_output, of_input, of_input
        rates = [rate + share * its for rate, share, its in zip(rates, shares, _rates(model, prices), strict=True)]
    calls = sums["priced_calls", ""]
    cached = read / (given or 1), written / (given or 1)
    listed = _Spending(tuple(rates), calls / sums["runs"], (given / calls, produced / calls), cached)
    # Service tiers, long prompts and fees make the real price differ from the list price.
    scale = sums["cost", ""] / sums["runs"] / listed.cost if listed.cost else 0.0
    return listed._replace(rates=tuple(rate * scale for rate in rates))


def _rates(model: str, prices: PriceList) -> list[float]:
    provider, name, requested = (text or None for text in model.split("\n", 2))

    def price(output: int = 0, read: int = 0, written: int = 0) -> float:
        call = ModelCall(provider, name, _PROBE, output, read, written, request_model=requested)
        return (prices.price_call(call) or 0.0) / _PROBE

    return [price(), max(0.0, price(output=_PROBE) - price()), price(read=_PROBE), price(written=_PROBE)]
