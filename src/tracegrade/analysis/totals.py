"""Runs, failures, tokens, cost and latency, in all and by key."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

from msgspec import Struct

from tracegrade.analysis.keys import ALIASES, RUN_KEYS, TIME_KEYS, key_name, keys_of, value_of
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.runs import AgentRun, ModelCall

FIGURES = (
    *("runs", "failed", "input_tokens", "output_tokens", "runs_without_usage", "cost_usd", "cost_per_run_usd"),
    *("unpriced_runs", "recorded_cost_usd", "latency_p50_ms", "latency_p95_ms", "latency_p99_ms"),
)
_PICODOLLARS = 10**12
_ABSURD_USD = 1e6
_KEYS_REMEMBERED = 1000


class Totals(Struct, gc=False):
    """Whole numbers only, so that totals can be merged in any order and taken out again exactly."""

    runs: int = 0
    failed: int = 0
    """Runs that ended in an error."""
    runs_without_usage: int = 0
    unpriced_runs: int = 0
    """Runs whose cost is not known in full."""
    recorded_input_tokens: int = 0
    recorded_output_tokens: int = 0
    priced_picodollars: int = 0
    other_picodollars: int = 0
    """Of those calls in unpriced runs that do have a price."""
    latencies: dict[float, int] = {}
    """Runs by their milliseconds, to three digits."""
    standings: dict[str, int] = {}
    """Of the runs that were graded."""

    @classmethod
    def of(cls, run: AgentRun, standing: str | None = None, calls: Sequence[ModelCall] | None = None) -> "Totals":
        """With `calls`, tokens and cost are of those calls alone."""
        calls = run.llm_calls if calls is None else calls
        answered = [call for call in calls if not call.refused]
        whole = bool(calls) and run.all_calls_seen
        counted = whole and all(
            c.input_tokens is not None and (c.output_tokens is not None or c.embedding) for c in answered
        )
        costs = [call.cost_usd for call in answered if call.cost_usd is not None and 0 <= call.cost_usd < _ABSURD_USD]
        priced, cost = whole and len(costs) == len(answered), round(sum(costs) * _PICODOLLARS)
        return cls(
            1,
            int(run.error is not None),
            int(not counted),
            int(not priced),
            sum(call.input_tokens or 0 for call in answered),
            sum(call.output_tokens or 0 for call in answered),
            cost if priced else 0,
            0 if priced else cost,
            {} if run.latency_ms is None else {float(f"{run.latency_ms:.3g}"): 1},
            {standing: 1} if standing else {},
        )

    def add(self, run: AgentRun, standing: str | None = None) -> None:
        self.merge(Totals.of(run, standing))

    def merge(self, other: "Totals", sign: int = 1) -> None:
        self.runs += sign * other.runs
        self.failed += sign * other.failed
        self.runs_without_usage += sign * other.runs_without_usage
        self.unpriced_runs += sign * other.unpriced_runs
        self.recorded_input_tokens += sign * other.recorded_input_tokens
        self.recorded_output_tokens += sign * other.recorded_output_tokens
        self.priced_picodollars += sign * other.priced_picodollars
        self.other_picodollars += sign * other.other_picodollars
        _add_counts(self.latencies, other.latencies, sign)
        _add_counts(self.standings, other.standings, sign)

    @property
    def input_tokens(self) -> int | None:
        """As recorded, so a lower bound when there are `runs_without_usage`. None when nothing was."""
        return self.recorded_input_tokens or (None if self.runs_without_usage else 0)

    @property
    def output_tokens(self) -> int | None:
        return self.recorded_output_tokens or (None if self.runs_without_usage else 0)

    @property
    def tokens(self) -> int | None:
        return None if self.input_tokens is None else self.input_tokens + self.recorded_output_tokens

    @property
    def cost_usd(self) -> float | None:
        """Of the priced runs. None when there is none."""
        return self.priced_picodollars / _PICODOLLARS if self.runs > self.unpriced_runs else None

    @property
    def cost_per_run_usd(self) -> float | None:
        return None if self.cost_usd is None else self.cost_usd / (self.runs - self.unpriced_runs)

    @property
    def recorded_cost_usd(self) -> float:
        """Of every call that has a price: the least that all the runs cost."""
        return (self.priced_picodollars + self.other_picodollars) / _PICODOLLARS

    def latency_ms(self, share: float) -> float | None:
        """The time within which this share of the runs ended."""
        left = ceil(share * sum(self.latencies.values()))
        for milliseconds in sorted(self.latencies):
            if (left := left - self.latencies[milliseconds]) <= 0:
                return milliseconds
        return None

    @property
    def latency_p50_ms(self) -> float | None:
        return self.latency_ms(0.5)

    @property
    def latency_p95_ms(self) -> float | None:
        return self.latency_ms(0.95)

    @property
    def latency_p99_ms(self) -> float | None:
        return self.latency_ms(0.99)


def _add_counts(counts: dict[Any, int], more: dict[Any, int], sign: int) -> None:
    for key, number in more.items():
        if total := counts.get(key, 0) + sign * number:
            counts[key] = total
        else:
            counts.pop(key, None)


class Group(NamedTuple):
    by: dict[str, str | None]
    """None for the runs that lack the key."""
    totals: Totals

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self.totals, name) for name in FIGURES}
        return {f"by.{key}" if key in figures else key: value for key, value in self.by.items()} | figures


class TotalsByKey:
    """The sink of runs behind `runs --by`. By model, a run counts under each one that it called, with those calls."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = tuple(dict.fromkeys(keys))
        self.overall = Totals()
        self._groups: dict[tuple[str | None, ...], Totals] = {}
        self._keys_seen: set[str] = set()
        self._by_model = [key for key in self.keys if ALIASES.get(key, key) == "model"]

    def add(self, run: AgentRun) -> None:
        self.overall.merge(whole := Totals.of(run))
        keys = keys_of(run)
        if len(self._keys_seen) < _KEYS_REMEMBERED:
            self._keys_seen.update(keys)
        values = {key: value_of(key, run, keys) for key in self.keys}
        models = {call.model for call in run.llm_calls} if self._by_model else ()
        for model in models:
            its_own = Totals.of(run, calls=[call for call in run.llm_calls if call.model == model])
            self._add(tuple((values | dict.fromkeys(self._by_model, model)).values()), its_own)
        if not models:
            self._add(tuple(values.values()), whole)

    def merge(self, other: "TotalsByKey") -> None:
        self.overall.merge(other.overall)
        self._keys_seen |= other._keys_seen
        for values, totals in other._groups.items():
            self._add(values, totals)

    def _add(self, values: tuple[str | None, ...], totals: Totals) -> None:
        self._groups.setdefault(values, Totals()).merge(totals)

    def finish(self) -> list[Group]:
        """In order of time when a key is one, and the dearest first. Raises InputError for a key that no run has."""
        for position, key in enumerate(self.keys):
            if key not in (*RUN_KEYS, *TIME_KEYS) and all(values[position] is None for values in self._groups):
                known = sorted({*RUN_KEYS, *TIME_KEYS, *self._keys_seen})
                meant = " or ".join(repr(each) for each in known if key_name(each) == key_name(key))
                advice = f"Did you mean {meant}?" if meant else suggest(key, known)
                raise InputError(f"No run has the attribute {key!r}. {advice}")

        def order(group: Group) -> tuple[Any, ...]:
            times = [group.by[key] or "" for key in TIME_KEYS if key in group.by]
            return times, -group.totals.recorded_cost_usd, -group.totals.runs, [v or "" for v in group.by.values()]

        groups = (Group(dict(zip(self.keys, values, strict=True)), totals) for values, totals in self._groups.items())
        return sorted(groups, key=order)


def sorted_by(groups: list[Group], field: str, descending: bool) -> list[Group]:
    """By a key, one of `FIGURES` or `tokens`. Groups where it is unknown come last, in either direction."""

    def value(group: Group) -> Any:
        return group.by[field] if field in group.by else getattr(group.totals, field)

    known = [group for group in groups if value(group) is not None]
    return sorted(known, key=value, reverse=descending) + [group for group in groups if value(group) is None]
