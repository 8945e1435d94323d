"""Applying a policy as a fold: `add` cases, `merge` the gates of other workers, then `finish`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import Any

from tracegrade.acceptance.decision import AcceptanceResult, Finding
from tracegrade.acceptance.requirements import CheckRequirement, Requirements, SliceRequirement
from tracegrade.model.errors import suggest
from tracegrade.model.results import CaseResult, Trial, check_outcome

ALL = "all"
_HASH_BYTES = 12
_error_kind = attrgetter("error_kind")

_FLAWS = {
    "missing_identity": "{} no id or digest. For an old report, set require_identity to false.",
    "duplicate_identity": "{} the same id as an earlier one. Give each case its own case_id.",
    "incomplete_evidence": "{} values that could not be saved. See evidence_error in the report.",
    "missing_trials": "{} no saved trials. For an old report, set require_trials to false.",
    "inconsistent_trial_evidence": "{} trials that are missing or that disagree with the case. Grade again.",
}


class _DistinctCounter:
    """Keeps 12 bytes of hash per text, in buckets, so that counting needs only one bucket as a set at a time."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, text: str) -> None:
        mark = blake2b(text.encode(), digest_size=_HASH_BYTES).digest()
        self._buckets[mark[0]] += mark

    def merge(self, other: "_DistinctCounter") -> None:
        for key, marks in other._buckets.items():
            self._buckets[key] += marks

    def added(self) -> int:
        return sum(map(len, self._buckets.values())) // _HASH_BYTES

    def distinct(self) -> int:
        buckets = map(bytes, self._buckets.values())
        return sum(len({marks[at : at + _HASH_BYTES] for at in range(0, len(marks), _HASH_BYTES)}) for marks in buckets)


class Gate:
    def __init__(self, policy: Requirements) -> None:
        self.policy = policy
        self._cases: Counter[str] = Counter()
        self._outcomes: Counter[tuple[str, str, str]] = Counter()
        """Cases by scope, check, and outcome or "critical"."""
        self._flaws: Counter[str] = Counter()
        self._names: set[str] = set()
        """The checks of the cases that lack a required one, which may be misspelled."""
        self._ids = _DistinctCounter()
        self._sources = _DistinctCounter()

    def add(self, result: CaseResult) -> None:
        self._add_evidence(result)
        trials = self._selected(result)
        if any(map(_error_kind, trials)):
            self._flaws["errored"] += 1
        scopes = [ALL]
        if result.tags:
            scopes += [_scope(part) for part in self.policy.slices if part.tag in result.tags]
        for scope in scopes:
            self._cases[scope] += 1
        for check in self.policy.checks:
            outcome = check_outcome(check.evaluator, trials)
            if outcome in ("skipped", "error"):
                self._names.update(entry.evaluator for entry in result.results)
            critical = check.critical and outcome != "pass" and _failure_seen(check.evaluator, trials)
            for scope in scopes:
                self._outcomes[scope, check.evaluator, outcome] += 1
                if critical:
                    self._outcomes[scope, check.evaluator, "critical"] += 1

    def _selected(self, result: CaseResult) -> Sequence[Trial | CaseResult]:
        if not result.trials:
            return [] if self.policy.require_trials else [result]
        return result.final_trials if self.policy.trial_scope == "final_attempt" else result.trials

    def _add_evidence(self, result: CaseResult) -> None:
        if self.policy.require_identity:
            if not result.has_identity:
                self._flaws["missing_identity"] += 1
            if result.case_id:
                self._ids.add(result.case_id)
        if result.evidence_error:
            self._flaws["incomplete_evidence"] += 1
        if not result.trials:
            self._flaws["missing_trials"] += self.policy.require_trials
        elif not result.agrees_with_trials:
            self._flaws["inconsistent_trial_evidence"] += 1
        if self.policy.min_source_groups and result.source_id:
            self._sources.add(result.source_id)

    def merge(self, other: "Gate") -> None:
        self._cases.update(other._cases)
        self._outcomes.update(other._outcomes)
        self._flaws.update(other._flaws)
        self._names |= other._names
        self._ids.merge(other._ids)
        self._sources.merge(other._sources)

    def finish(self, evidence_issues: Iterable[str] = ()) -> AcceptanceResult:
        """Decide on the cases so far. Pass the report's `evidence_issues`."""
        measurements: list[dict[str, Any]] = []
        findings = [_evidence("report_evidence", issue) for issue in evidence_issues]
        findings += self._judge_cases(measurements)
        findings += self._judge_sources(measurements)
        for check in self.policy.checks:
            findings += self._judge_check(check, None, measurements)
        for part in self.policy.slices:
            if (cases := self._cases[_scope(part)]) < part.min_cases:
                message = f"{_cases_have(cases)} the tag {part.tag}; the policy needs {part.min_cases}."
                findings.append(_evidence("insufficient_slice", message, _scope(part)))
            for check in self.policy.checks:
                findings += self._judge_check(check, part, measurements)
        return AcceptanceResult(self.policy.digest, tuple(findings), tuple(measurements))

    def _judge_cases(self, measurements: list[dict[str, Any]]) -> Iterator[Finding]:
        cases, errored = self._cases[ALL], self._flaws["errored"]
        if cases < self.policy.min_cases:
            message = f"The report has {_cases(cases)}; the policy needs {self.policy.min_cases}."
            yield _evidence("insufficient_cases", message)
        flaws = self._flaws + Counter(duplicate_identity=self._ids.added() - self._ids.distinct())
        for code, sentence in _FLAWS.items():
            if flaws[code]:
                yield _evidence(code, sentence.format(_cases_have(flaws[code])))
        rate = errored / cases if cases else None
        measurements.append(
            {"scope": ALL, "metric": "case_error_rate", "cases": cases, "errored_cases": errored, "value": rate}
        )
        if rate is not None and rate > self.policy.max_error_rate:
            message = f"The run, a judge or an evaluator broke in {_share(errored, cases, self.policy.max_error_rate)}"
            yield _evidence("error_budget", f"{message}; the policy allows {_percent(self.policy.max_error_rate)}.")

    def _judge_sources(self, measurements: list[dict[str, Any]]) -> Iterator[Finding]:
        if not (needed := self.policy.min_source_groups):
            return
        sources = self._sources.distinct()
        measurements.append({"scope": ALL, "metric": "source_groups", "value": sources})
        if without := self._cases[ALL] - self._sources.added():
            message = f"{_cases_have(without)} no source_id. In traces, that is the conversation id."
            yield _evidence("missing_source_groups", message)
        if sources < needed:
            message = f"The number of distinct sources is {sources}; the policy needs {needed}."
            yield _evidence("insufficient_source_groups", message)

    def _judge_check(
        self, check: CheckRequirement, part: SliceRequirement | None, measurements: list[dict[str, Any]]
    ) -> Iterator[Finding]:
        scope = _scope(part) if part else ALL
        name = f"For the tag {part.tag}, {check.evaluator}" if part else check.evaluator
        limits: list[CheckRequirement | SliceRequirement] = [check, part] if part else [check]
        cases = self._cases[scope]
        passed, failed, critical = (self._outcomes[scope, check.evaluator, key] for key in ("pass", "fail", "critical"))
        measured = passed + failed
        coverage = measured / cases if cases else 0.0
        measurements.append(
            {
                "scope": scope,
                "metric": check.evaluator,
                "cases": cases,
                "measured_cases": measured,
                "passed_cases": passed,
                "coverage": coverage,
                "pass_rate": passed / measured if measured else None,
            }
        )
        if measured < (fewest := max(limit.min_cases for limit in limits)):
            message = f"{name} was measured on {_cases(measured)}; the policy needs {fewest}."
            if self._names and not (part or measured or check.evaluator in self._names):
                message += f" The report has no check of that name. {suggest(check.evaluator, self._names)}"
            yield _evidence("insufficient_measurements", message, scope)
        if coverage < (least := max(limit.min_coverage for limit in limits)):
            message = f"{name} was measured on {_share(measured, cases, least)}; the policy needs {_percent(least)}."
            yield _evidence("check_coverage", message, scope)
        if critical:
            yield Finding("quality", "critical_failure", scope, f"{name} is critical and failed {_cases(critical)}.")
        if measured and passed / measured < (least := max(limit.min_pass_rate for limit in limits)):
            message = f"{name} passed {_share(passed, measured, least)}; the policy needs {_percent(least)}."
            yield Finding("quality", "quality_threshold", scope, message)


def _failure_seen(name: str, trials: Sequence[Trial | CaseResult]) -> bool:
    return any(entry.evaluator == name and entry.outcome == "fail" for trial in trials for entry in trial.results)


def _scope(part: SliceRequirement) -> str:
    return f"tag:{part.tag}"


def _evidence(code: str, message: str, scope: str = ALL) -> Finding:
    return Finding("evidence", code, scope, message)


def _cases(count: int) -> str:
    return "1 case" if count == 1 else f"{count:,} cases"


def _cases_have(count: int) -> str:
    return f"{_cases(count)} {'has' if count == 1 else 'have'}"


def _percent(rate: float) -> str:
    return f"{rate * 100:.10g}%"


def _share(part: int, whole: int, limit: float) -> str:
    """With enough digits that a rate which misses the limit never reads as the limit."""
    rate = part / whole if whole else 0.0
    digits = next((digits for digits in range(3, 10) if round(rate, digits) != round(limit, digits)), 10)
    return f"{part:,} of {_cases(whole)} ({_percent(round(rate, digits))})"
