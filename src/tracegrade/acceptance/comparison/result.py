"""The outcome of a comparison: `tracegrade.comparison/v1`. None always means unknown."""

from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct

from tracegrade.acceptance.decision import Decided, Decision, Finding

COMPARISON_SCHEMA = "tracegrade.comparison/v1"

Design: TypeAlias = Literal["paired", "unpaired", "mixed"]


class Side(Struct, frozen=True):
    """One of the two reports as a whole."""

    suite: str
    cases: int
    errors: int
    error_rate: float | None
    cost_usd: float | None
    cost_per_run_usd: float | None
    latency_p50_ms: float | None
    latency_p95_ms: float | None


class CheckSide(Struct, frozen=True):
    """One check over all the cases of one report."""

    measured: int = 0
    passed: int = 0
    pass_rate: float | None = None
    coverage: float = 0.0


class CheckComparison(Struct, frozen=True):
    name: str
    decision: Decision
    baseline: CheckSide
    candidate: CheckSide
    design: Design
    change: float | None
    """Of the pass rate: a fall is negative."""
    interval: tuple[float, float] | None
    """Of the change. Each end is a one-sided 95% bound."""
    more_cases: int | None
    """About how many more on each side would settle it, when only the width of the interval is in the way."""
    regressed: int
    """Paired cases that passed and now fail."""
    fixed: int


class Rise(Struct, frozen=True):
    """The mean cost in dollars, or latency in milliseconds, of the runs that have one."""

    baseline: float | None
    candidate: float | None
    change: float | None
    """As a share of the baseline: 0.2 is 20% more."""
    interval: tuple[float, float] | None
    """Of the change. Each end is a one-sided 95% bound."""
    coverage: tuple[float, float]
    """The share of runs that have one, in the baseline and in the candidate."""
    max_rise: float | None
    decision: Decision | None
    """None without a margin."""


class Flip(Struct, frozen=True):
    """A paired case whose verdict on one check changed."""

    case_id: str
    check: str
    direction: Literal["regressed", "fixed"]
    input: str
    reason: str
    """The candidate's."""
    trace_id: str | None
    """The candidate's."""


class Comparison(Struct, Decided, frozen=True):
    max_drop: float
    baseline: Side
    candidate: Side
    paired_cases: int
    checks: tuple[CheckComparison, ...]
    findings: tuple[Finding, ...]
    """Quality findings first. The scope is `all`, `cost`, `latency`, or `check:` and a name."""
    flips: tuple[Flip, ...]
    """Regressions first, and only so many in each direction: the checks count them all."""
    cost: Rise
    latency: Rise

    def to_dict(self) -> dict[str, Any]:
        fields = msgspec.json.decode(msgspec.json.encode(self))
        return {"schema": COMPARISON_SCHEMA, "decision": self.decision, "exit_code": self.exit_code, **fields}
