"""The totals of a report, as a fold: `add` cases, `merge` other summaries, in any order, with the same result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

from tracegrade.model.results import CaseResult, Trial, check_outcome
from tracegrade.model.runs import AgentRun
from tracegrade.report.costs import Costs
from tracegrade.report.statistics import PassCounts, from_fixed, to_fixed, wilson_interval

Standing: TypeAlias = Literal["passed", "failed", "crashed", "partly_checked"]

EXAMPLES_KEPT = 3

STANDINGS: tuple[Standing, ...] = ("passed", "failed", "crashed", "partly_checked")
_WORST_FIRST: tuple[Standing, ...] = ("crashed", "failed", "partly_checked", "passed")


def standing(graded: Trial | CaseResult) -> Standing:
    """What every view leads with. Unlike the format's `status`, it is passed only when every check passed."""
    if graded.model_error is not None:
        return "crashed"
    outcomes = {result.outcome for result in graded.results}
    if "fail" in outcomes:
        return "failed"
    status = graded.status
    if outcomes == {"pass"} and status == "passed":
        return "passed"
    # An old report's repeats may record their failures only in a count.
    return "failed" if outcomes and status == "failed_quality" else "partly_checked"


def executions(result: CaseResult) -> Sequence[Trial | CaseResult]:
    """The runs of the last attempt. In an old report, which has no trials, the case stands for its run."""
    return result.final_trials or [result]


def standing_by_tag(result: CaseResult, of_case: Standing) -> dict[str, Standing]:
    """A tag that only some of a case's runs have, such as a release, stands for the worst of those runs."""
    found = dict.fromkeys(result.tags, of_case)
    for trial in result.final_trials if result.runs > 1 else ():
        for tag in set(trial.run.tags if trial.run else ()).difference(result.tags):
            found[tag] = min(found.get(tag, "passed"), standing(trial), key=_WORST_FIRST.index)
    return found


def known_cost(run: AgentRun | None) -> float | None:
    return run.cost_usd if run and run.all_calls_seen else None


class CheckSummary(PassCounts, kw_only=True):
    """One check over all cases, counted as a policy counts it."""

    name: str
    errors: int
    avg_score: float | None
    skip_reason: str | None
    """That of one of the cases that it skipped."""

    @property
    def skipped(self) -> int:
        return self.cases - self.measured - self.errors


class FailureExample(NamedTuple):
    id: str
    """The trace id, or the case id where there is no trace."""
    reason: str


class FailureKind(NamedTuple):
    kind: str
    """`fail`, `model_error`, `judge_error` or `evaluator_error`."""
    check: str
    """Empty for a model error."""
    cause: str
    """The result's `metadata["cause"]`, such as the name of the tool that failed. Often empty."""


class Failure(NamedTuple):
    problem: FailureKind
    cases: int
    examples: list[FailureExample]


class Summary(Struct):
    statuses: Counter[str] = field(default_factory=Counter)
    standings: Counter[Standing] = field(default_factory=Counter)
    flaky: int = 0
    costs: Costs = field(default_factory=Costs)
    judge_costs: Costs = field(default_factory=Costs)
    gaps: Counter[str] = field(default_factory=Counter)
    """Runs by gap code."""
    capture_hints: set[str] = set()
    _fixed_score: int = 0
    _outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    _fixed_scores: Counter[str] = field(default_factory=Counter)
    _skip_reasons: dict[str, str] = {}
    _problems: Counter[FailureKind] = field(default_factory=Counter)
    _examples: dict[FailureKind, list[FailureExample]] = {}

    @classmethod
    def of(cls, results: Iterable[CaseResult]) -> "Summary":
        summary = cls()
        for result in results:
            summary.add(result)
        return summary

    def add(self, result: CaseResult) -> None:
        status, of_case = result.status, standing(result)
        self.statuses[status] += 1
        self.standings[of_case] += 1
        self.flaky += result.is_flaky
        if status in ("passed", "failed_quality"):
            self._fixed_score += to_fixed(result.score)
        # Earlier attempts graded the same executions again: they add judge cost and nothing else.
        graded = executions(result)
        for name, entry in {entry.evaluator: entry for entry in result.results}.items():
            outcome = check_outcome(name, graded)
            self._outcomes[name, outcome] += 1
            if outcome in ("pass", "fail"):
                self._fixed_scores[name] += to_fixed(entry.score)
            elif outcome == "skipped":
                self._add_skip_reason(name, entry.reason)
        for each in graded:
            self._add_execution(each)
        for problem, example in failures_of(result).items() if of_case != "passed" else ():
            self._add_problem(problem, 1, [example])
        for trial in result.trials:
            for entry in trial.results:
                if entry.metadata and (call := entry.judge_call):
                    self.judge_costs.add_call(call)

    def _add_execution(self, graded: Trial | CaseResult) -> None:
        if isinstance(graded, Trial) and (run := graded.run):
            self.costs.add_run(run)
            for gap in run.gaps:
                self.gaps[gap] += 1
            if run.capture_hint:
                self.capture_hints.add(run.capture_hint)
        elif not (isinstance(graded, Trial) and graded.seen.case.not_run):
            self.costs.add_run(None)

    def _add_skip_reason(self, check: str, reason: str) -> None:
        """Keeping the least makes the choice the same in any order."""
        self._skip_reasons[check] = min(reason, self._skip_reasons.get(check, reason))

    def _add_problem(self, problem: FailureKind, cases: int, examples: list[FailureExample]) -> None:
        self._problems[problem] += cases
        self._examples[problem] = sorted({*self._examples.get(problem, ()), *examples})[:EXAMPLES_KEPT]

    def merge(self, other: "Summary") -> None:
        self.statuses.update(other.statuses)
        self.standings.update(other.standings)
        self.flaky += other.flaky
        self.costs.merge(other.costs)
        self.judge_costs.merge(other.judge_costs)
        self.gaps.update(other.gaps)
        self.capture_hints |= other.capture_hints
        self._fixed_score += other._fixed_score
        self._outcomes.update(other._outcomes)
        self._fixed_scores.update(other._fixed_scores)
        for check, reason in other._skip_reasons.items():
            self._add_skip_reason(check, reason)
        for problem, cases in other._problems.items():
            self._add_problem(problem, cases, other._examples[problem])

    @property
    def headline(self) -> str:
        """Such as `37 passed, 2 failed, 1 crashed`: every case is in one of the counts."""
        shown = [name for name in STANDINGS if self.standings[name] or name in ("passed", "failed")]
        return ", ".join(f"{self.standings[name]:,} {name.replace('_', ' ')}" for name in shown)

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def passed(self) -> int:
        return self.statuses["passed"]

    @property
    def failed(self) -> int:
        return self.statuses["failed_quality"]

    @property
    def skipped(self) -> int:
        return self.statuses["skipped"]

    @property
    def evaluated(self) -> int:
        return self.passed + self.failed

    @property
    def errors(self) -> int:
        return self.total - self.evaluated - self.skipped

    @property
    def pass_rate(self) -> float:
        """Over the evaluated cases. The format has it 0 when there are none, so look at `evaluated` first."""
        return self.passed / self.evaluated if self.evaluated else 0.0

    @property
    def avg_score(self) -> float:
        return from_fixed(self._fixed_score, self.evaluated) if self.evaluated else 0.0

    @property
    def checks(self) -> list[CheckSummary]:
        """By name."""
        checks = []
        for name in sorted({name for name, _ in self._outcomes}):
            passed, failed, errors = (self._outcomes[name, outcome] for outcome in ("pass", "fail", "error"))
            score = from_fixed(self._fixed_scores[name], passed + failed) if passed + failed else None
            reason = self._skip_reasons.get(name)
            checks.append(
                CheckSummary(self.total, passed, failed, name=name, errors=errors, avg_score=score, skip_reason=reason)
            )
        return checks

    @property
    def by_evaluator(self) -> dict[str, float]:
        """The mean score of each check that measured something."""
        return {check.name: check.avg_score for check in self.checks if check.avg_score is not None}

    @property
    def failures(self) -> list[Failure]:
        """Failed checks and errors, the commonest first."""
        ranked = sorted(self._problems.items(), key=lambda item: (-item[1], item[0]))
        return [Failure(problem, cases, self._examples[problem]) for problem, cases in ranked]

    def to_dict(self) -> dict[str, Any]:
        counts = ("passed", "failed", "skipped", "errors", "pass_rate", "interval", "coverage")
        return {
            "total": self.total,
            "evaluated": self.evaluated,
            "passed": self.passed,
            "failed": self.failed,
            "errors": self.errors,
            "skipped": self.skipped,
            "pass_rate": self.pass_rate,
            "pass_rate_ci_95": list(wilson_interval(self.passed, self.evaluated)),
            "avg_score": self.avg_score,
            "by_evaluator": self.by_evaluator,
            "costs": self.costs.to_dict("recorded_agent_calls"),
            "tracegrade": {
                "checks": {check.name: {key: getattr(check, key) for key in counts} for check in self.checks},
                "flaky": self.flaky,
                "gaps": dict(sorted(self.gaps.items())),
                "unpriced_calls": self.costs.unpriced_calls,
                "judge_costs": self.judge_costs.to_dict("recorded_judge_responses"),
            },
        }


def failures_of(result: CaseResult) -> dict[FailureKind, FailureExample]:
    found = {}
    for graded in executions(result):
        run = graded.run if isinstance(graded, Trial) else None
        example_id = (run and run.trace_id) or result.case_id or ""
        if graded.model_error is not None:
            found[FailureKind("model_error", "", "")] = FailureExample(example_id, graded.model_error)
        for entry in graded.results:
            if entry.outcome in ("fail", "error"):
                kind = str(entry.metadata.get("error_kind") or "fail")
                problem = FailureKind(kind, entry.evaluator, str(entry.metadata.get("cause", "")))
                found[problem] = FailureExample(example_id, entry.reason)
    return found
