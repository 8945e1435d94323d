"""What is compared. Each measure is a ratio of two sums over runs, and has a least change that matters."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import exp, log
from statistics import pstdev
from typing import TypeAlias

import msgspec

from tracegrade.analysis.changes.answer import Unit, What
from tracegrade.analysis.changes.columns import RunTexts, Series
from tracegrade.analysis.changes.traffic import FAILED, Traffic

Matters: TypeAlias = Callable[[float, float], bool]
"""Takes the lower and the higher of the two ratios."""

MOST_SUBJECTS = 100
"""The tools, models, checks and kinds of feedback that are compared: the most frequent of each."""

_SHORTEST_MS = 0.01


@dataclass(eq=False)
class Measure:
    what: What
    name: str | None
    amounts: Series
    weights: Series
    matters: Matters
    unit: Unit = "share"
    times: Series | None = None
    """For a latency: the milliseconds, of which `quantile` is shown in place of the ratio."""
    quantile: float = 0.5
    remarks: dict[int, str] = field(default_factory=dict)
    rivals: int = 1
    """How many like it were looked at in order to find this one."""

    @property
    def is_trouble(self) -> bool:
        """Whether it is of something that breaks, often in one place alone."""
        return self.what in ("tool_errors", "tool_latency", "run_errors", "check") or self.is_model_errors

    @property
    def is_model_errors(self) -> bool:
        return (self.what, self.name) == ("model_calls", FAILED)

    def by_run(self, runs: Iterable[int], traffic: Traffic) -> list[tuple[int, float, float]]:
        """Each of these runs that was measured, with its amount and weight."""
        amounts, weights = self.amounts.sums(None, len(traffic)), self.weights.sums(None, len(traffic))
        return [(run, amounts[run], weights[run]) for run in runs if weights[run]]


def differs(by: float, times: float) -> Matters:
    return lambda low, high: high - low >= by and high >= low * times


def share_differs(by: float, times: float = 1.25) -> Matters:
    """Near 100%, it is the remainder that must change by so many times."""
    return lambda low, high: differs(by, times)(low, high) or differs(by, times)(1 - high, 1 - low)


def measures_of(traffic: Traffic) -> Iterator[Measure]:
    """All but those of texts and of the traffic mix. Of two with one name, the first is the better to report."""
    column = traffic.column

    def subjects(quantity: str) -> list[str]:
        return traffic.subjects(quantity)[:MOST_SUBJECTS]

    def mean(what: What, quantity: str, subject: str, matters: Matters, unit: Unit = "share") -> Measure:
        amounts, remarks = column(quantity, subject), traffic.remarks.get((quantity, subject), {})
        return Measure(what, subject or None, amounts, Series(amounts.runs), matters, unit, remarks=remarks)

    yield from _tools_offered(traffic)
    for model in subjects("calls_model"):
        yield Measure("model", model, column("calls_model", model), column("names_models"), share_differs(0.05))
    failures = share_differs(0.01)
    yield mean("model_calls", "model_call", FAILED, failures)
    for tool in subjects("tool_failed"):
        yield mean("tool_errors", "tool_failed", tool, failures)
    for tool in subjects("tool_latency"):
        yield from _latencies("tool_latency", tool, column("tool_latency", tool), least_ms=25)
    yield mean("run_errors", "failed", "", failures)
    given, calls = column("input_tokens"), column("counted_calls")
    yield Measure("cache_share", None, column("cache_read_tokens"), given, differs(0.1, 1))
    for tool in subjects("calls_tool"):
        yield Measure("tool_use", tool, column("calls_tool", tool), column("lists_tools"), share_differs(0.03))
    for agent in subjects("calls_agent"):
        reached = column("calls_agent", agent)
        yield Measure("tool_use", f"the agent {agent}", reached, column("lists_tools"), share_differs(0.03))
    for check in subjects("check_failed"):
        yield mean("check", "check_failed", check, failures)
    yield mean("model_calls", "model_calls", "", differs(0, 1.1), "number")
    yield Measure("input_tokens", None, given, calls, differs(10, 1.1), "number")
    yield Measure("output_tokens", None, column("output_tokens"), calls, differs(5, 1.15), "number")
    yield from _latencies("latency", None, column("latency"), least_ms=50)
    yield mean("cost", "cost", "", differs(1e-9, 1.1), "usd")
    for name in subjects("rated_bad"):
        yield mean("feedback", "rated_bad", name, share_differs(0.03))
    for name in subjects("score"):
        if len(set(scores := list(column("score", name).amounts))) > 2 or not column("rated_bad", name):
            yield mean("feedback", "score", name, _apart(0.2 * pstdev(scores)), "number")


def _apart(by: float) -> Matters:
    return lambda low, high: high - low > by


def _latencies(what: What, name: str | None, times: Series, least_ms: float) -> Iterator[Measure]:
    """The typical time, by logarithms so that one hung call decides nothing, and how often it is far longer."""
    if not times:
        return
    logs, calls = Series(times.runs, (log(max(ms, _SHORTEST_MS)) for ms in times.amounts)), Series(times.runs)
    yield Measure(what, name, logs, calls, lambda low, high: differs(least_ms, 1.15)(exp(low), exp(high)), "ms", times)
    ranked = sorted(times.amounts)
    limit = max(3 * ranked[len(ranked) // 2], 10 * least_ms)
    slow = Series(times.runs, (ms > limit for ms in times.amounts))
    yield Measure(what, name, slow, calls, differs(0.05, 2), "ms", times, quantile=0.95)


def tool_definitions(traffic: Traffic) -> dict[str, RunTexts]:
    """By tool, its definition in each run that was offered it."""
    decoded = {text: msgspec.json.decode(text, type=dict[str, str]) for text in traffic.toolsets.distinct}
    offers: Counter[str] = Counter()
    for text, runs in traffic.toolsets.counts().items() if len(decoded) > 1 else ():
        offers.update(dict.fromkeys(decoded[text], runs))

    def definitions(name: str) -> RunTexts:
        return traffic.toolsets.derived(lambda text: decoded[text].get(name))

    return {name: definitions(name) for name in sorted(offers, key=lambda it: (-offers[it], it))[: 3 * MOST_SUBJECTS]}


def _offer_differs(low: float, high: float) -> bool:
    """Tools that are picked for each request come and go, so between never and always it takes more."""
    return high - low >= 0.05 if low == 0 or high == 1 else differs(0.1, 2)(low, high)


def _tools_offered(traffic: Traffic) -> Iterator[Measure]:
    known = Series(traffic.toolsets)
    for name, runs in tool_definitions(traffic).items():
        if len(runs) < len(known):
            yield Measure("tools_offered", name, Series(runs), known, _offer_differs)
