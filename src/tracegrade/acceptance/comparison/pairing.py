"""What a comparison needs of each case, and the sorting of two sides' cases into pairs and the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import msgspec
from msgspec import Struct

from tracegrade.acceptance.comparison.intervals import Sample
from tracegrade.acceptance.comparison.result import Flip, Side
from tracegrade.acceptance.comparison.rises import Amounts
from tracegrade.model.results import CaseResult, Trial, check_outcome
from tracegrade.report import EvalReport, Header, ReportReader, Summary

FLIPS_KEPT = 1000
_TEXT_KEPT = 300

Values: TypeAlias = frozenset[tuple[str, int]]
"""The checks that measured something, each with 1 for a pass and 0 for a failure, or a pair's difference."""


class _Run(Struct, array_like=True, gc=False):
    values: Values
    trace_id: str | None
    reasons: dict[str, str]
    cost_usd: float | None
    latency_ms: float | None


class _Case(Struct, array_like=True, gc=False):
    case_id: str | None
    definition: str | None
    source: str | None
    input: str
    runs: list[_Run]
    was_run: bool
    incomplete: bool
    inconsistent: bool

    @property
    def named(self) -> bool:
        """Whether somebody chose its id, unlike that of a run from traffic."""
        trace_id = self.runs[0].trace_id
        return not (trace_id and (self.case_id or "").startswith(trace_id))


def _case_of(result: CaseResult) -> _Case:
    first = result.trials[0] if result.trials else None
    return _Case(
        result.case_id,
        (first and first.defined.case.definition) or result.case_digest or (first and first.case_digest) or None,
        result.source_id,
        result.case_input[:_TEXT_KEPT],
        [_run_of(graded) for graded in result.final_trials] or [_run_of(result)],
        not (first and first.seen.case.not_run),
        bool(result.evidence_error),
        not result.agrees_with_trials,
    )


def _run_of(graded: Trial | CaseResult) -> _Run:
    outcomes = {entry.evaluator: check_outcome(entry.evaluator, [graded]) for entry in graded.results}
    run = graded.run if isinstance(graded, Trial) else None
    return _Run(
        frozenset((name, int(outcome == "pass")) for name, outcome in outcomes.items() if outcome in ("pass", "fail")),
        run.trace_id if run else None,
        {entry.evaluator: entry.reason[:_TEXT_KEPT] for entry in graded.results if entry.reason},
        run.cost_usd if run and run.all_calls_seen else None,
        graded.latency_ms or None,  # Other tools write 0 for a latency that they did not measure.
    )


class ComparedCases:
    """The sink for a candidate that is being graded. All that it has is in its rows."""

    def add(self, result: CaseResult) -> bytes:
        return msgspec.msgpack.encode(_case_of(result))

    def merge(self, other: "ComparedCases") -> None:
        pass

    @staticmethod
    def finish(rows: Iterable[bytes], of: Header | ReportReader, summary: Summary) -> "Graded":
        return Graded(map(msgspec.msgpack.Decoder(_Case).decode, rows), summary, of)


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


class Graded:
    """One side of a comparison. Its cases can be read once, and the rest of it is whole after that."""

    def __init__(self, cases: Iterable[_Case], summary: Summary, of: Header | EvalReport | ReportReader) -> None:
        self._cases, self.summary, self._of = cases, summary, of
        self.duplicates = self.incomplete = self.inconsistent = self.unpaired_named = 0
        self.unpaired = Stratum()
        self.costs, self.latencies = Amounts(), Amounts()

    @classmethod
    def of_report(cls, report: EvalReport | ReportReader) -> "Graded":
        summary = Summary()

        def cases() -> Iterator[_Case]:
            for result in report:
                summary.add(result)
                yield _case_of(result)

        return cls(cases(), summary, report)

    @property
    def header(self) -> Header:
        return self._of if isinstance(self._of, Header) else self._of.header

    def __iter__(self) -> Iterator[_Case]:
        for case in self._cases:
            self.incomplete += case.incomplete
            self.inconsistent += case.inconsistent
            sample = case.source or case.case_id or object()
            for run in case.runs if case.was_run else ():
                self.costs.add(sample, run.cost_usd)
                self.latencies.add(sample, run.latency_ms)
            yield case

    def add_unpaired(self, case: "_Verdicts") -> None:
        self.unpaired.add(case.source, case.values)
        self.unpaired_named += case.named

    def side(self) -> Side:
        cases, errors, costs = self.summary.total, self.summary.errors, self.summary.costs
        cost, p50, p95 = costs.total_cost_usd, self.latencies.percentile(0.5), self.latencies.percentile(0.95)
        per_run = None if cost is None else cost / costs.runs
        return Side(self.header.suite, cases, errors, errors / cases if cases else None, cost, per_run, p50, p95)


class _Verdicts(Struct, gc=False):
    """What waits in memory of a baseline's case."""

    definition: int
    source: str | None
    named: bool
    runs: tuple[Values, ...]
    values: Values


class Pairing:
    def __init__(self, baseline: Graded, candidate: Graded) -> None:
        self.baseline, self.candidate = baseline, candidate
        self.pairs = Stratum()
        self.paired_baseline = Stratum()
        self.paired_cases = 0
        self.changed: list[str] = []
        self.regressed: list[Flip] = []
        self.fixed: list[Flip] = []
        self._shared: dict[Values, Values] = {}
        waiting = {case_id: verdicts for case_id, verdicts, _ in self._identified(baseline)}
        for case_id, verdicts, case in self._identified(candidate):
            if old := waiting.pop(case_id, None):
                self._add_pair(case_id, old, verdicts, case)
            else:
                candidate.add_unpaired(verdicts)
        for verdicts in waiting.values():
            baseline.add_unpaired(verdicts)

    def _identified(self, side: Graded) -> Iterator[tuple[str, _Verdicts, _Case]]:
        """The cases that could be paired. The others go straight to the unpaired."""
        seen: set[str] = set()
        for case in side:
            runs = tuple(self._share(run.values) for run in case.runs)
            verdicts = _Verdicts(hash(case.definition), case.source, case.named, runs, self._all_of(runs))
            if case.case_id and case.case_id not in seen:
                seen.add(case.case_id)
                yield case.case_id, verdicts, case
            else:
                side.duplicates += bool(case.case_id)
                side.add_unpaired(verdicts)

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

    def _add_pair(self, case_id: str, old: _Verdicts, new: _Verdicts, case: _Case) -> None:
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
                run = next(run for run in case.runs if (name, int(change > 0)) in run.values)
                reason = run.reasons.get(name, "")
                flips.append(
                    Flip(case_id, name, "fixed" if change > 0 else "regressed", case.input, reason, run.trace_id)
                )
