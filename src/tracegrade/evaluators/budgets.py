"""Limits on what a run may use. A partial record gives a lower bound, which can fail but cannot pass."""

from math import fsum, inf

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import NO_TOOL_CALLS, tool_history
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult


class Budget(Evaluator):
    needs_output = False
    _amount: str
    """How to write an amount, such as "{} ms"."""

    def _within(self, limit: float, used: float, *, complete: bool) -> EvalResult:
        amount, allowed = (self._amount.format(f"{value:.10g}") for value in (used, limit))
        if used > limit:
            return self._result(0, f"Used {'' if complete else 'at least '}{amount}; the limit is {allowed}.")
        if not complete:
            return self._skipped(f"Used at least {amount}; the rest is unknown.")
        return self._result(1, f"Used {amount} of {allowed}.")


class MaxToolCalls(Budget):
    name = "max_tool_calls"
    _amount = "{} tool calls"

    def __init__(self, max_calls: int) -> None:
        super().__init__(1.0)
        self.max_calls = _limit(max_calls, "max_calls")

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        history = tool_history(case)
        if history is None:
            return self._skipped(NO_TOOL_CALLS)
        return self._within(self.max_calls, len(history.calls), complete=history.complete)


class MaxLatency(Budget):
    name = "max_latency"
    _amount = "{} ms"

    def __init__(self, max_ms: float, threshold: float = 1.0) -> None:
        super().__init__(threshold)
        self.max_ms = _limit(max_ms, "max_ms")

    def evaluate(self, case: EvalCase, output: str, latency_ms: float | None = None) -> EvalResult:
        timed = case.measured_latency_ms if latency_ms is None else latency_ms
        if timed is not None:
            return self._within(self.max_ms, timed, complete=True)
        run = case.run
        if run is None or run.latency_ms is None or run.latency_ms < 0:
            return self._skipped("The latency was not recorded.")
        return self._within(self.max_ms, run.latency_ms, complete=run.all_calls_seen)


class MaxTokens(Budget):
    """Input and output tokens together, over all model calls."""

    name = "max_tokens"
    _amount = "{} tokens"

    def __init__(self, max_tokens: int) -> None:
        super().__init__(1.0)
        self.max_tokens = _limit(max_tokens, "max_tokens")

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        run = case.run
        if run is None:
            return self._skipped("Token usage was not recorded.")
        if run.usage.input_tokens is not None and run.usage.output_tokens is not None:
            used = run.usage.input_tokens + run.usage.output_tokens
            return self._within(self.max_tokens, used, complete=run.all_calls_seen)
        counted = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in run.llm_calls)
        return self._within(self.max_tokens, counted, complete=False)


class MaxCost(Budget):
    name = "max_cost"
    _amount = "${}"

    def __init__(self, max_usd: float) -> None:
        super().__init__(1.0)
        self.max_usd = _limit(max_usd, "max_usd")

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        run = case.run
        if run is None:
            return self._skipped("The cost was not recorded.")
        cost = fsum(call.cost_usd or 0 for call in run.llm_calls) if run.cost_usd is None else run.cost_usd
        # Rounded, so that float noise cannot push a cost that equals the limit over it.
        return self._within(self.max_usd, round(cost, 14), complete=run.cost_usd is not None and run.all_calls_seen)


def _limit(value: float, setting: str) -> float:
    if not 0 <= value < inf:
        raise InputError(f"{setting} must be a finite number, 0 or more, not {value}.")
    return value
