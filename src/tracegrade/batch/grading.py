"""Grading a batch of traces, or a saved report again, into a report and a decision."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from msgspec import Struct

from tracegrade.acceptance import AcceptancePolicy, AcceptanceResult, Gate
from tracegrade.batch.pipeline import Batch
from tracegrade.batch.work import Totals, Work
from tracegrade.importing import to_case
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import CaseResult
from tracegrade.model.runs import AgentRun
from tracegrade.pricing import pricing_record
from tracegrade.report import Header, ReportReader, ReportWriter, Summary, case_result, encode_case
from tracegrade.suite import Execution, Grader, regrade_cases, regraded_header


class Verdicts:
    """A report's summary and its gate, fed together."""

    def __init__(self, policy: AcceptancePolicy) -> None:
        self.summary, self.gate = Summary(), Gate(policy)

    def add(self, result: CaseResult) -> None:
        self.summary.add(result)
        self.gate.add(result)

    def merge(self, other: "Verdicts") -> None:
        self.summary.merge(other.summary)
        self.gate.merge(other.gate)


class Graded(Struct):
    header: Header
    summary: Summary
    decision: AcceptanceResult


@dataclass(kw_only=True)
class Grading(Work):
    name: str
    grader: Grader
    policy: AcceptancePolicy
    golden_cases: list[EvalCase] | None = None
    keep_unmatched: bool = True
    writes_report: bool = True
    _prepared: bool = field(default=False, init=False)

    @property
    def work(self) -> Work:
        """Workers only import when grading must be in one place: judges share limits, and cases gather their runs."""
        if self.golden_cases is not None or any(evaluator.remote for evaluator in self.grader.evaluators):
            return Work(self.settings, self.prices)
        return self

    def rows(self, runs: list[AgentRun], totals: Totals) -> list[bytes]:
        if not self._prepared:
            self.grader.prepare()
            self._prepared = True
        cases = list(map(to_case, runs))
        executions = [Execution.of(case, case.metadata["_output"]) for case in cases]
        trials = list(map(self.grader.grade, executions))
        results = [case_result([trial]) for trial in trials]
        if not isinstance(totals.fold, Verdicts):
            totals.fold = Verdicts(self.policy)
        for result in results:
            totals.fold.add(result)
        return list(map(encode_case, results)) if self.writes_report else [b""] * len(results)

    def finish(self, batch: Batch, file: BinaryIO) -> Graded:
        """Write the report of a batch that was run with `self.work`."""
        totals, writer = batch.totals, ReportWriter(file)
        counts = {"runs": totals.runs, "ignored_traces": totals.ignored_traces}
        if isinstance(totals.fold, Verdicts):
            verdicts = totals.fold
            for row in batch.rows() if self.writes_report else ():
                writer.write(row)
        elif self.golden_cases is None:
            verdicts = self._write(self.grader.grade_cases(map(to_case, batch.runs())), writer)
        else:
            from tracegrade.suite.golden import Golden

            golden = Golden(self.golden_cases, keep_unmatched=self.keep_unmatched)
            verdicts = self._write(golden.grade(batch.runs(), self.grader), writer)
            counts |= golden.counts()
        additions: dict[str, Any] = {
            "evaluators": self._fingerprints,
            "sources": counts,
            "pricing": pricing_record(totals.rates),
        }
        return self._decide(Header(self.name, "", batch.losses.sentences(), additions), verdicts, writer)

    def regrade(self, report: ReportReader, file: BinaryIO) -> Graded:
        writer = ReportWriter(file)
        verdicts = self._write(regrade_cases(report, self.grader), writer)
        return self._decide(regraded_header(report.header, self.grader, self.name), verdicts, writer)

    def __post_init__(self) -> None:
        self._fingerprints = self.grader.fingerprints()  # before grading can change an evaluator's state

    def _write(self, results: Iterable[CaseResult], writer: ReportWriter) -> Verdicts:
        verdicts = Verdicts(self.policy)
        for result in results:
            verdicts.add(result)
            if self.writes_report:
                writer.write(encode_case(result))
        return verdicts

    def _decide(self, header: Header, verdicts: Verdicts, writer: ReportWriter) -> Graded:
        header.tracegrade["policy"] = self.policy.to_dict()
        writer.finish(header, verdicts.summary)
        return Graded(header, verdicts.summary, verdicts.gate.finish(header.evidence_issues))
