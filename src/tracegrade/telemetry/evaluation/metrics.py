"""The one definition of our metrics, for reports and for live traffic."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from opentelemetry.metrics import MeterProvider

from tracegrade.acceptance.decision import EXIT_CODES, Decision
from tracegrade.model.gaps import REMEDIES
from tracegrade.model.results import EvalResult, Status
from tracegrade.model.runs import AgentRun

SCOPE = "tracegrade.evaluation"
UNKNOWN, OTHER = "unknown", "_other"

MAX_VALUES = 100
"""For each label whose values come from traces or reports. Later values become OTHER."""
MAX_SERIES = 1000
"""For each metric. Past its own limit of 2,000, the SDK would drop every label."""
MAX_VALUE_LENGTH = 100
_OPEN_LABELS = ("service", "evaluator", "model", "tool")


class Metric(NamedTuple):
    unit: str
    description: str
    labels: tuple[str, ...] = ()
    """Those after `service`, which every metric has."""
    buckets: tuple[float, ...] | None = None
    """A metric with buckets is a histogram, and any other is a counter."""


_SCORES = tuple(tenth / 10 for tenth in range(11))
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600)
_DOLLARS = (0.00001, 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)

METRICS = {
    "results": Metric("{result}", "Evaluators' results.", ("evaluator", "outcome")),
    "score": Metric("{score}", "Scores of the results that passed or failed.", ("evaluator",), _SCORES),
    "runs": Metric("{run}", "Graded runs.", ("status",)),
    "run.duration": Metric("s", "Latency of the runs that recorded it.", (), _SECONDS),
    "run.cost": Metric("{USD}", "Cost of the runs whose whole cost is known.", (), _DOLLARS),
    "tokens": Metric("{token}", "Input includes the cache types, and output includes reasoning.", ("model", "type")),
    "cost": Metric("{USD}", "Cost of the agent's priced model calls.", ("model",)),
    "unpriced_calls": Metric("{call}", "The agent's answered model calls that lack usage or a price.", ("model",)),
    "judge.cost": Metric("{USD}", "Cost of the judges' priced model calls.", ("evaluator", "model")),
    "judge.unpriced_calls": Metric("{call}", "Judges' calls that lack usage or a price.", ("evaluator", "model")),
    "tool_calls": Metric("{call}", "Tool calls.", ("tool", "outcome")),
    "gaps": Metric("{run}", "Runs whose trace left something unrecorded.", ("code",)),
}
_TOKEN_FIELDS = {kind: f"{kind}_tokens" for kind in ("input", "output", "cache_read", "cache_write", "reasoning")}

Series = tuple[str, ...]
"""A metric's name, the service, and the values of its other labels."""


class Tally(Struct):
    """Measurements on their way to the instruments. Adding up here is far quicker, and can be done in a worker."""

    sums: dict[Series, float] = {}
    samples: dict[Series, list[float]] = {}

    def add_status(self, run: AgentRun | None, status: Status) -> None:
        self._add(1, "runs", _service(run), status)

    def add_results(self, run: AgentRun | None, results: Iterable[EvalResult]) -> None:
        service = _service(run)
        for result in results:
            self._add(1, "results", service, result.evaluator, result.outcome)
            if result.measured:
                self._sample(result.score, "score", service, result.evaluator)

    def add_profile(self, run: AgentRun | None, latency_ms: float | None) -> None:
        """What is measured once for a run: its latency, its whole cost and its gaps."""
        service = _service(run)
        if latency_ms is not None:
            self._sample(latency_ms / 1000, "run.duration", service)
        if run and run.cost_usd is not None:
            self._sample(run.cost_usd, "run.cost", service)
        for code in run.gaps if run else ():
            self._add(1, "gaps", service, code if code in REMEDIES else OTHER)

    def add_calls(self, run: AgentRun, service: str | None = None) -> None:
        service = service or _service(run)
        for call in run.llm_calls:
            model = call.model or UNKNOWN
            for kind, field in _TOKEN_FIELDS.items():
                if (tokens := getattr(call, field)) is not None:
                    self._add(tokens, "tokens", service, model, kind)
            if call.cost_usd is not None:
                self._add(call.cost_usd, "cost", service, model)
            elif not call.refused:
                self._add(1, "unpriced_calls", service, model)
        for use in run.tool_calls or ():
            outcome = "error" if use.error is not None else "ok" if use.succeeded else UNKNOWN
            self._add(1, "tool_calls", service, use.name, outcome)

    def add_late_calls(self, run: AgentRun, earlier: AgentRun) -> None:
        """What a run has gained since it was counted as `earlier`."""
        now, before = Tally(), Tally()
        now.add_calls(run)
        before.add_calls(earlier, _service(run))
        gained = Counter(now.sums) - Counter(before.sums)
        # A call that is now known to have failed, or to have succeeded, is not a further call.
        new_uses = Counter(use.name for use in run.tool_calls or ())
        new_uses.subtract(use.name for use in earlier.tool_calls or ())
        for series, amount in gained.items():
            if series[0] == "tool_calls":
                amount = min(amount, new_uses[series[2]])
                new_uses[series[2]] -= amount
            self._add(amount, *series)

    def add_judge_costs(self, run: AgentRun | None, results: Iterable[EvalResult]) -> None:
        for result in results:
            if call := result.judge_call:
                name, amount = ("judge.unpriced_calls", 1) if call.cost_usd is None else ("judge.cost", call.cost_usd)
                self._add(amount, name, _service(run), result.evaluator, call.model or UNKNOWN)

    def _add(self, amount: float, *series: str) -> None:
        if amount >= 0:
            self.sums[series] = self.sums.get(series, 0) + amount

    def _sample(self, value: float, *series: str) -> None:
        self.samples.setdefault(series, []).append(value)


def _service(run: AgentRun | None) -> str:
    return (run and run.service) or UNKNOWN


class Instruments:
    """The metrics of one suite on one provider."""

    def __init__(self, provider: MeterProvider, suite: str, source: Literal["report", "live"]) -> None:
        self._meter = meter = provider.get_meter(SCOPE)
        self._common = {"suite": suite[:MAX_VALUE_LENGTH], "source": source}
        self._values: dict[str, set[str]] = {label: set() for label in _OPEN_LABELS}
        self._series: dict[str, set[Series]] = {name: set() for name in METRICS}
        self._record = {
            name: meter.create_histogram(
                f"tracegrade.{name}", unit, description, explicit_bucket_boundaries_advisory=buckets
            ).record
            if buckets
            else meter.create_counter(f"tracegrade.{name}", unit, description).add
            for name, (unit, description, _, buckets) in METRICS.items()
        }

    def record(self, tally: Tally) -> None:
        for series, amount in tally.sums.items():
            self._record[series[0]](amount, self._labels(series))
        for series, values in tally.samples.items():
            record, labels = self._record[series[0]], self._labels(series)
            for value in values:
                record(value, labels)

    def record_decision(self, decision: Decision) -> None:
        code = self._meter.create_gauge("tracegrade.decision", "", "0 is accept, 1 reject and 2 indeterminate.")
        code.set(EXIT_CODES[decision], self._common)
        moment = self._meter.create_gauge("tracegrade.decision.time", "s", "When the decision was exported.")
        moment.set(time.time(), self._common)

    def _labels(self, series: Series) -> dict[str, str]:
        name, *values = series
        known = self._series[name]
        labels = dict(zip(("service", *METRICS[name].labels), values, strict=True), **self._common)
        capped = {label: self._capped(label, value) for label, value in labels.items()}
        key = tuple(capped.values())
        if len(known) < MAX_SERIES:
            known.add(key)
        return capped if key in known else capped | {label: OTHER for label in labels if label in _OPEN_LABELS}

    def _capped(self, label: str, value: str) -> str:
        if (seen := self._values.get(label)) is None:
            return value
        value = value[:MAX_VALUE_LENGTH]
        if len(seen) < MAX_VALUES:
            seen.add(value)
        return value if value in seen else OTHER
