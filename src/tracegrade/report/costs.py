"""Spend by model, as a fold. What is unknown is counted apart, never as $0."""

from typing import Any

from msgspec import Struct

from tracegrade.model.runs import AgentRun, ModelCall
from tracegrade.pricing import standard_names
from tracegrade.report.statistics import from_fixed, to_fixed

_ABSURD_USD = 1e100


class ModelSpend(Struct):
    provider: str
    model: str
    calls: int = 0
    unpriced_calls: int = 0
    """Answered calls that lack usage, or a price for any part of it."""
    uncounted_calls: int = 0
    """Those of them that lack usage."""
    input_tokens: int = 0
    output_tokens: int = 0
    fixed_cost: int = 0

    @property
    def recorded_cost_usd(self) -> float:
        return from_fixed(self.fixed_cost)

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else self.recorded_cost_usd


class Costs(Struct):
    models: dict[tuple[str, str], ModelSpend] = {}
    runs: int = 0
    unknown_runs: int = 0
    """Executions that were not traced, or whose cost is known only in part."""

    def add_run(self, run: AgentRun | None) -> None:
        self.runs += run is not None
        self.unknown_runs += run is None or run.cost_usd is None or not run.all_calls_seen
        for call in run.llm_calls if run else ():
            self.add_call(call)

    def add_call(self, call: ModelCall) -> None:
        provider, model = standard_names(call.provider, call.model)
        spend = self._spend(provider or "unknown", model or "unknown")
        spend.calls += 1
        spend.input_tokens += call.input_tokens or 0
        spend.output_tokens += call.output_tokens or 0
        if call.cost_usd is not None and 0 <= call.cost_usd < _ABSURD_USD:
            spend.fixed_cost += to_fixed(call.cost_usd)
        elif not call.refused:
            spend.unpriced_calls += 1
            spend.uncounted_calls += call.input_tokens is None or (call.output_tokens is None and not call.embedding)

    def merge(self, other: "Costs") -> None:
        self.runs += other.runs
        self.unknown_runs += other.unknown_runs
        for key, theirs in other.models.items():
            spend = self._spend(*key)
            spend.calls += theirs.calls
            spend.unpriced_calls += theirs.unpriced_calls
            spend.uncounted_calls += theirs.uncounted_calls
            spend.input_tokens += theirs.input_tokens
            spend.output_tokens += theirs.output_tokens
            spend.fixed_cost += theirs.fixed_cost

    def _spend(self, provider: str, model: str) -> ModelSpend:
        if (spend := self.models.get((provider, model))) is None:
            spend = self.models[provider, model] = ModelSpend(provider, model)
        return spend

    @property
    def recorded(self) -> bool:
        """Whether there is anything to show."""
        return bool(self.runs or self.models)

    @property
    def by_model(self) -> list[ModelSpend]:
        """The dearest first."""
        return sorted(self.models.values(), key=lambda spend: (-spend.fixed_cost, spend.provider, spend.model))

    @property
    def unpriced_calls(self) -> int:
        return sum(spend.unpriced_calls for spend in self.models.values())

    @property
    def recorded_cost_usd(self) -> float:
        return from_fixed(sum(spend.fixed_cost for spend in self.models.values()))

    @property
    def total_cost_usd(self) -> float | None:
        return None if self.unknown_runs or self.unpriced_calls or not self.recorded else self.recorded_cost_usd

    def to_dict(self, scope: str) -> dict[str, Any] | None:
        if not self.recorded:
            return None
        keys = ("provider", "model", "calls", "input_tokens", "output_tokens", "cost_usd")
        return {
            "scope": scope,
            "total_cost_usd": self.total_cost_usd,
            "recorded_cost_usd": self.recorded_cost_usd,
            "by_model": [{key: getattr(spend, key) for key in keys} for spend in self.by_model],
        }
