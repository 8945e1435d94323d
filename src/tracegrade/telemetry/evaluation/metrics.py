"""The one definition of our metrics, for reports and for live traffic."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from msgspec import Struct
from opentelemetry.metrics import MeterProvider

from tracegrade.acceptance.decision import EXIT_CODES, Decision
from tracegrade.model.annotations import Annotation
from tracegrade.model.feedback import is_good
from tracegrade.model.gaps import REMEDIES
from tracegrade.model.results import EvalResult, Status
from tracegrade.model.runs import AgentRun

SCOPE = "tracegrade.evaluation"
UNKNOWN, OTHER = "unknown", "_other"

MAX_VALUES = 100
"""For each label whose values come from traces or reports. Later values become OTHER."""
MAX_VALUE_LENGTH = 100
MAX_COMBINATIONS = 1000
"""Of those labels, for each metric. As many again are kept without their tags."""

_Key = TypeVar("_Key")


class Metric(NamedTuple):
    unit: str
    description: str
    open_labels: tuple[str, ...] = ()
    """Labels with any value, beside the service, release and tags that every metric has."""
    closed_labels: tuple[str, ...] = ()
    """Labels with a few known values. They are never capped, so that their shares stay true."""
    buckets: tuple[float, ...] | None = None
    """A metric with buckets is a histogram, and any other is a counter."""


_SCORES = tuple(tenth / 10 for tenth in range(11))
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600, 1800, 3600)
_DOLLARS = (0.00001, 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
_CORRECTED = ".corrected"

METRICS = {
    "runs": Metric("{run}", "Graded runs.", (), ("status",)),
    "results": Metric("{result}", "Evaluators' results.", ("evaluator",), ("outcome",)),
    "detections": Metric(
        "{result}", "Results of all checks, the built-in detectors included.", ("check",), ("outcome",)
    ),
    "score": Metric("{score}", "Scores of the results that passed or failed.", ("evaluator",), buckets=_SCORES),
    "run.duration": Metric("s", "Latency of the runs that recorded it.", buckets=_SECONDS),
    "run.cost": Metric("{USD}", "Cost of the runs whose whole cost is known.", buckets=_DOLLARS),
    "tokens": Metric("{token}", "Input includes the cache types, and output reasoning.", ("model",), ("type",)),
    "cost": Metric("{USD}", "Cost of the agent's priced model calls.", ("model",)),
    "unpriced_calls": Metric("{call}", "The agent's answered model calls that lack usage or a price.", ("model",)),
    "judge.cost": Metric("{USD}", "Cost of the judges' priced model calls.", ("evaluator", "model")),
    "judge.unpriced_calls": Metric("{call}", "Judges' calls that lack usage or a price.", ("evaluator", "model")),
    "tool_calls": Metric("{call}", "Tool calls.", ("tool",), ("outcome",)),
    "gaps": Metric("{run}", "Runs whose trace left something unrecorded.", (), ("code",)),
    "feedback": Metric("{annotation}", "Feedback and labels.", ("name",), ("rating",)),
}
METRICS |= {
    name + _CORRECTED: METRICS[name]._replace(
        description=f"Changes that late spans made to counted {name}.",
        closed_labels=(*METRICS[name].closed_labels, "was"),
    )
    for name in ("runs", "results", "detections")
}
_RATINGS = {True: "good", False: "bad", None: UNKNOWN}
_TOKEN_FIELDS = {kind: f"{kind}_tokens" for kind in ("input", "output", "cache_read", "cache_write", "reasoning")}

RunLabels: TypeAlias = tuple[tuple[str, str], ...]
"""The service, the release and the tags of a run."""
Series: TypeAlias = tuple[str, RunLabels, tuple[str, ...]]
"""A metric's name, the run's labels, and the values of the metric's own labels."""


class Measurements(Struct):
    """Amounts on their way to the instruments. Adding up here is far quicker, and can be done in a worker.

    A counter cannot take anything back. So where `was` gives what has been counted for the run before, only changes
    are counted, as corrections. Pass the run as it was counted then: its labels may have changed too.
    """

    tags: tuple[str, ...] = ()
    """The keys of the runs' `key=value` tags that become labels."""
    sums: dict[Series, float] = {}
    samples: dict[Series, list[float]] = {}

    def add_status(self, run: AgentRun | None, status: Status, was: Status | None = None) -> None:
        self._count("runs", self._labels(run), (status,), was)

    def add_results(self, run: AgentRun | None, results: Iterable[EvalResult], was: Iterable[EvalResult] = ()) -> None:
        labels, counted = self._labels(run), _outcomes(was)
        for result in results:
            self._count("results", labels, (result.evaluator, result.outcome), counted.get(result.evaluator))
            if result.measured and result.evaluator not in counted:
                self._sample(result.score, "score", labels, result.evaluator)

    def add_detections(self, run: AgentRun, results: Iterable[EvalResult], was: Iterable[EvalResult] = ()) -> None:
        """The results of all checks: the configured ones, and the detectors that run beside them."""
        labels, counted = self._labels(run), _outcomes(was)
        for result in results:
            self._count("detections", labels, (result.evaluator, result.outcome), counted.get(result.evaluator))

    def add_feedback(self, run: AgentRun | None, annotations: Iterable[Annotation]) -> None:
        for annotation in annotations:
            rating = _RATINGS[is_good(annotation, run.output if run else None)]
            self._add(1, "feedback", self._labels(run), annotation.name, rating)

    def add_profile(self, run: AgentRun | None, latency_ms: float | None) -> None:
        """What is measured once for a run: its latency, its whole cost and its gaps."""
        labels = self._labels(run)
        if latency_ms is not None:
            self._sample(latency_ms / 1000, "run.duration", labels)
        if run and run.cost_usd is not None:
            self._sample(run.cost_usd, "run.cost", labels)
        for code in run.gaps if run else ():
            self._add(1, "gaps", labels, code if code in REMEDIES else OTHER)

    def add_calls(self, run: AgentRun) -> None:
        self._add_calls(run, self._labels(run))

    def add_late_calls(self, run: AgentRun, earlier: AgentRun) -> None:
        """What a run has gained since it was counted as `earlier`."""
        now, before, labels = Measurements(), Measurements(), self._labels(run)
        now._add_calls(run, labels)
        before._add_calls(earlier, labels)
        # A call that is now known to have failed, or to have succeeded, is not a further call.
        new_uses = Counter(use.name for use in run.tool_calls or ())
        new_uses.subtract(use.name for use in earlier.tool_calls or ())
        for (name, _, values), amount in (Counter(now.sums) - Counter(before.sums)).items():
            if name == "tool_calls":
                amount = min(amount, new_uses[values[0]])
                new_uses[values[0]] -= amount
            self._add(amount, name, labels, *values)

    def add_judge_costs(self, run: AgentRun | None, results: Iterable[EvalResult]) -> None:
        for result in results:
            if call := result.judge_call:
                name, amount = ("judge.unpriced_calls", 1) if call.cost_usd is None else ("judge.cost", call.cost_usd)
                self._add(amount, name, self._labels(run), result.evaluator, call.model or UNKNOWN)

    def merge(self, other: "Measurements") -> None:
        for series, amount in other.sums.items():
            self.sums[series] = self.sums.get(series, 0) + amount
        for series, values in other.samples.items():
            self.samples.setdefault(series, []).extend(values)

    def _add_calls(self, run: AgentRun, labels: RunLabels) -> None:
        for call in run.llm_calls:
            model = call.model or UNKNOWN
            for kind, field in _TOKEN_FIELDS.items():
                if (tokens := getattr(call, field)) is not None:
                    self._add(tokens, "tokens", labels, model, kind)
            if call.cost_usd is not None:
                self._add(call.cost_usd, "cost", labels, model)
            elif not call.refused:
                self._add(1, "unpriced_calls", labels, model)
        for use in run.tool_calls or ():
            outcome = "error" if use.error is not None else "ok" if use.succeeded else UNKNOWN
            self._add(1, "tool_calls", labels, use.name, outcome)

    def _labels(self, run: AgentRun | None) -> RunLabels:
        labels = ("service", (run and run.service) or UNKNOWN), ("release", (run and run.release) or UNKNOWN)
        if not self.tags:
            return labels
        values = dict(tag.partition("=")[::2] for tag in (run.tags if run else ()))
        return *labels, *[(f"tag.{key}", values.get(key) or UNKNOWN) for key in self.tags]

    def _count(self, name: str, labels: RunLabels, values: tuple[str, ...], was: str | None) -> None:
        if was is None:
            self._add(1, name, labels, *values)
        elif was != values[-1]:
            self._add(1, name + _CORRECTED, labels, *values, was)

    def _add(self, amount: float, name: str, labels: RunLabels, *values: str) -> None:
        if amount >= 0:
            series = name, labels, values
            self.sums[series] = self.sums.get(series, 0) + amount

    def _sample(self, value: float, name: str, labels: RunLabels, *values: str) -> None:
        self.samples.setdefault((name, labels, values), []).append(value)


def _outcomes(results: Iterable[EvalResult]) -> dict[str, str]:
    return {result.evaluator: result.outcome for result in results}


class Instruments:
    """The metrics of one suite on one provider."""

    def __init__(self, provider: MeterProvider, suite: str, source: Literal["report", "live"]) -> None:
        self._meter = provider.get_meter(SCOPE)
        self._common = {"suite": _label_value(suite), "source": source}
        self._recorders = {name: self._recorder(f"tracegrade.{name}", metric) for name, metric in METRICS.items()}
        self._values: dict[str, set[str]] = {}
        self._combinations: dict[str, set[tuple[str, ...]]] = {}

    def record(self, measurements: Measurements) -> None:
        for series, amount in measurements.sums.items():
            self._recorders[series[0]](amount, self._attributes(series))
        for series, values in measurements.samples.items():
            record, attributes = self._recorders[series[0]], self._attributes(series)
            for value in values:
                record(value, attributes)

    def record_decision(self, decision: Decision) -> None:
        code = self._meter.create_gauge("tracegrade.decision", "", "0 is accept, 1 reject and 2 indeterminate.")
        code.set(EXIT_CODES[decision], self._common)
        moment = self._meter.create_gauge("tracegrade.decision.time", "s", "When the decision was exported.")
        moment.set(time.time(), self._common)

    def _recorder(self, name: str, metric: Metric) -> Callable[[float, dict[str, str]], None]:
        described = name, metric.unit, metric.description
        if metric.buckets:
            return self._meter.create_histogram(*described, explicit_bucket_boundaries_advisory=metric.buckets).record
        return self._meter.create_counter(*described).add

    def _attributes(self, series: Series) -> dict[str, str]:
        name, run_labels, values = series
        metric = METRICS[name]
        own = list(zip(metric.open_labels + metric.closed_labels, values, strict=True))
        capped = {key: self._capped(key, value) for key, value in (*run_labels, *own[: len(metric.open_labels)])}
        # A correction must land where the first count did.
        return dict(own) | self._fitted(name.removesuffix(_CORRECTED), capped) | self._common

    def _capped(self, key: str, value: str) -> str:
        value = _label_value(value)
        return value if _admits(self._values.setdefault(key, {UNKNOWN, OTHER}), value, MAX_VALUES + 2) else OTHER

    def _fitted(self, name: str, labels: dict[str, str]) -> dict[str, str]:
        """Tags give way first, so that many tenants do not crowd out a new release."""
        known = self._combinations.setdefault(name, set())
        if _admits(known, tuple(labels.values()), MAX_COMBINATIONS):
            return labels
        labels = {key: OTHER if key.startswith("tag.") else value for key, value in labels.items()}
        if _admits(known, tuple(labels.values()), 2 * MAX_COMBINATIONS):
            return labels
        return dict.fromkeys(labels, OTHER)


def _admits(known: set[_Key], item: _Key, limit: int) -> bool:
    if len(known) < limit:
        known.add(item)
    return item in known


def _label_value(text: str) -> str:
    """One lone surrogate would fail the whole export or scrape."""
    return text[:MAX_VALUE_LENGTH].encode(errors="replace").decode()
