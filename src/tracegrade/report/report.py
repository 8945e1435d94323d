"""A whole report in memory."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import msgspec

from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report.costs import Costs
from tracegrade.report.format import Header, checked_copy, read_case, read_header
from tracegrade.report.reading import open_report
from tracegrade.report.statistics import wilson_interval
from tracegrade.report.summary import Summary
from tracegrade.report.writing import write_report


@dataclass
class EvalReport:
    """Like a `ReportReader`, it has a `header` and yields its cases when iterated."""

    suite_name: str
    case_results: list[CaseResult] = field(repr=False)
    model_id: str = ""
    _: KW_ONLY
    evidence_issues: list[str] = field(default_factory=list)
    tracegrade: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, header: Header, results: list[CaseResult]) -> "EvalReport":
        return cls(
            header.suite, results, header.model, evidence_issues=header.evidence_issues, tracegrade=header.tracegrade
        )

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> "EvalReport":
        """Check and load a v2 or v1 report. Raises ValueError, with the place of the fault."""
        if not isinstance(payload, dict) or not isinstance(payload.get("cases"), list):
            raise InputError("Not a report: it must be an object with a list of cases.")
        header = read_header(checked_copy({**payload, "cases": []}, "report"))
        places = (f"cases[{index}]" for index in range(len(payload["cases"])))
        cases = zip(payload["cases"], places, strict=True)
        return cls.of(header, [read_case(checked_copy(stored, place), place) for stored, place in cases])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "EvalReport":
        reader = open_report(path)
        results = list(reader)
        return cls.of(reader.header, results)

    def to_json(self) -> str:
        buffer = io.BytesIO()
        write_report(buffer, self.header, self)
        return buffer.getvalue().decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def save_json(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            write_report(file, self.header, self)

    def __iter__(self) -> Iterator[CaseResult]:
        return iter(self.case_results)

    @property
    def header(self) -> Header:
        return Header(self.suite_name, self.model_id, self.evidence_issues, self.tracegrade)

    @property
    def summary(self) -> Summary:
        """Worked out from the cases on each use."""
        return Summary.of(self)

    def _count(self, *statuses: str) -> int:
        return sum(result.status in statuses for result in self)

    @property
    def total(self) -> int:
        return len(self.case_results)

    @property
    def passed(self) -> int:
        return self._count("passed")

    @property
    def failed(self) -> int:
        return self._count("failed_quality")

    @property
    def skipped(self) -> int:
        return self._count("skipped")

    @property
    def evaluated(self) -> int:
        return self._count("passed", "failed_quality")

    @property
    def errors(self) -> int:
        return sum(self.errors_by_kind.values())

    @property
    def errors_by_kind(self) -> dict[str, int]:
        return dict(Counter(result.status for result in self if result.status.endswith("_error")))

    @property
    def error_rate(self) -> float:
        return self.errors / self.total if self.total else 0.0

    @property
    def passed_cases(self) -> list[CaseResult]:
        return [result for result in self if result.passed]

    @property
    def failed_cases(self) -> list[CaseResult]:
        """Those that failed a check or had an error."""
        return [result for result in self if result.status not in ("passed", "skipped")]

    @property
    def costs(self) -> Costs | None:
        """The agent's spend, or None when no run was traced."""
        costs = self.summary.costs
        return costs if costs.recorded else None

    @property
    def flaky_count(self) -> int:
        return sum(result.is_flaky for result in self)

    @property
    def pass_rate(self) -> float:
        return self.summary.pass_rate

    @property
    def avg_score(self) -> float:
        return self.summary.avg_score

    def pass_rate_ci(self, confidence: float = 0.95) -> tuple[float, float]:
        return wilson_interval(self.passed, self.evaluated, confidence)

    def scores_by_evaluator(self) -> dict[str, float]:
        return self.summary.by_evaluator

    def passed_by_evaluator(self) -> dict[str, float]:
        """The pass rate of each check that measured something."""
        return {check.name: check.pass_rate for check in self.summary.checks if check.pass_rate is not None}
