"""Reading two reports once each, and sorting their cases into pairs and the rest."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import ceil
from typing import TypeAlias

from msgspec import Struct

from tracegrade.acceptance.comparison.intervals import Sample
from tracegrade.acceptance.comparison.result import Flip, Side
from tracegrade.model.results import CaseResult, Trial, check_outcome
from tracegrade.report import EvalReport, ReportReader, Summary

FLIPS_KEPT = 1000
_TEXT_KEPT = 300

Values: TypeAlias = frozenset[tuple[str, int]]
"""The checks that measured something, each with 1 for a pass and 0 for a failure, or a pair's difference."""


class Stratum:
    """Cases by their source. Equal values are one object, so a case costs a pointer at most."""

    def __init__(self) -> None:
        self._alone: Counter[Values] = Counter()
        self._by_source: defaultdict[str, list[Values]] = defaultdict(list)

    def add(self, source: str | None, values: Values) -> None:
        if source:
            self._by_source[source].append(values)
        else:
            self._alone[values] += 1

    def sources(self, check: str) -> Counter[Sample]:
        """A sample per source that the check measured. A case without a source is its own."""
        groups = Counter(map(tuple, self._by_source.values()))
        groups.update({(values,): count for values, count in self._alone.items()})
        samples: Counter[Sample] = Counter()
        for group, count in groups.items():
            if found := [value for values in group for name, value in values if name == check]:
                samples[Sample(len(found), found.count(1), found.count(-1))] += count
        return samples


class ReportTotals:
    """The totals of one report."""

    def __init__(self, report: EvalReport | ReportReader) -> None:
        self.report = report
        self.summary = Summary()
        self.duplicates = 0
        self.incomplete = 0
        self.inconsistent = 0
        self.unpaired = Stratum()
        self.unpaired_named = 0
        """Unpaired cases whose id somebody chose, unlike that of a run from traffic."""
        self._latencies = array("d")

    def __iter__(self) -> Iterator[CaseResult]:
        for result in self.report:
            self.summary.add(result)
            self.incomplete += bool(result.evidence_error)
            self.inconsistent += not result.agrees_with_trials
            self._latencies.extend(run.latency_ms for run in _runs(result) if run.latency_ms is not None)
            yield result

    def add_unpaired(self, case: "_Case") -> None:
        self.unpaired.add(case.source, case.values)
        self.unpaired_named += case.named

    def side(self) -> Side:
        cases, errors, costs = self.summary.total, self.summary.errors, self.summary.costs
        cost, ranked = costs.total_cost_usd, sorted(self._latencies)
        p50, p95 = (ranked[ceil(share * len(ranked)) - 1] if ranked else None for share in (0.5, 0.95))
        per_run = None if cost is None else cost / costs.runs
        return Side(self.report.header.suite, cases, errors, errors / cases if cases else None, cost, per_run, p50, p95)


class _Case(Struct, gc=False):
    definition: int
    source: str | None
    named: bool
    runs: tuple[Values, ...]
    values: Values


class Pairing:
    def __init__(self, baseline: EvalReport | ReportReader, candidate: EvalReport | ReportReader) -> None:
        self.baseline, self.candidate = ReportTotals(baseline), ReportTotals(candidate)
        self.pairs = Stratum()
        self.paired_baseline = Stratum()
        self.paired_cases = 0
        self.changed: list[str] = []
        self.regressed: list[Flip] = []
        self.fixed: list[Flip] = []
        self._shared: dict[Values, Values] = {}
        waiting = {case_id: case for case_id, case, _ in self._identified(self.baseline)}
        for case_id, case, result in self._identified(self.candidate):
            if old := waiting.pop(case_id, None):
                self._add_pair(case_id, old, case, result)
            else:
                self.candidate.add_unpaired(case)
        for case in waiting.values():
            self.baseline.add_unpaired(case)

    def _identified(self, totals: ReportTotals) -> Iterator[tuple[str, _Case, CaseResult]]:
        """The cases that could be paired. The others go straight to the unpaired."""
        seen: set[str] = set()
        for result in totals:
            case = self._reduce(result)
            if result.case_id and result.case_id not in seen:
                seen.add(result.case_id)
                yield result.case_id, case, result
            else:
                totals.duplicates += bool(result.case_id)
                totals.add_unpaired(case)

    def _reduce(self, result: CaseResult) -> _Case:
        runs = tuple(self._share(_measured(run)) for run in _runs(result))
        defined_as = result.trials[0].defined.case.definition if result.trials else None
        trace_id = _trace_id(_runs(result)[0])
        named = not (trace_id and (result.case_id or "").startswith(trace_id))
        return _Case(hash(str(defined_as or result.case_digest)), result.source_id, named, runs, self._all_of(runs))

    def _all_of(self, runs: tuple[Values, ...]) -> Values:
        """As in a policy: a check is measured when it measured every run, and passes when it passed every run."""
        if len(runs) == 1:
            return runs[0]
        verdicts = [dict(run) for run in runs]
        names = [name for name in verdicts[0] if all(name in run for run in verdicts)]
        return self._share((name, min(run[name] for run in verdicts)) for name in names)

    def _share(self, values: Iterable[tuple[str, int]]) -> Values:
        made = frozenset(values)
        return self._shared.setdefault(made, made)

    def _add_pair(self, case_id: str, old: _Case, new: _Case, result: CaseResult) -> None:
        self.paired_cases += 1
        if old.definition != new.definition:
            self.changed.append(case_id)
        # More runs are more chances to fail, so both sides get as many.
        runs = min(len(old.runs), len(new.runs))
        before = dict(self._all_of(old.runs[:runs]))
        changes = [(name, now - before[name]) for name, now in self._all_of(new.runs[:runs]) if name in before]
        self.pairs.add(new.source, self._share(changes))
        self.paired_baseline.add(old.source, old.values)
        for name, change in sorted(changes):
            flips = self.fixed if change > 0 else self.regressed
            if change and len(flips) < FLIPS_KEPT:
                flips.append(_flip(case_id, result, name, passed=change > 0))


def _runs(result: CaseResult) -> list[Trial] | list[CaseResult]:
    return result.final_trials or [result]


def _measured(run: Trial | CaseResult) -> Iterator[tuple[str, int]]:
    for entry in run.results:
        if (outcome := check_outcome(entry.evaluator, [run])) in ("pass", "fail"):
            yield entry.evaluator, int(outcome == "pass")


def _trace_id(run: Trial | CaseResult) -> str | None:
    return run.run.trace_id if isinstance(run, Trial) and run.run else None


def _flip(case_id: str, result: CaseResult, check: str, *, passed: bool) -> Flip:
    entries = ((run, entry) for run in _runs(result) for entry in run.results)
    run, entry = next((run, entry) for run, entry in entries if (entry.evaluator, entry.passed) == (check, passed))
    shown_input, reason = result.case_input[:_TEXT_KEPT], entry.reason[:_TEXT_KEPT]
    return Flip(case_id, check, "fixed" if passed else "regressed", shown_input, reason, _trace_id(run))
