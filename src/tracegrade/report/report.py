"""A whole report in memory."""

import gc
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import IO, Any

import msgspec

from tracegrade.files.writing import atomic_write
from tracegrade.model.errors import InputError
from tracegrade.model.results import CaseResult
from tracegrade.report.costs import Costs
from tracegrade.report.format import Header, checked_copy, decode_case, encode_case, read_header, seal, write_report
from tracegrade.report.reading import open_report
from tracegrade.report.statistics import wilson_interval
from tracegrade.report.summary import Summary


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loaded cases all stay alive, so walking them again and again doubles the time and frees nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass
class EvalReport:
    """Like a `ReportReader`, it has a `header` and yields its cases when iterated."""

    suite_name: str
    case_results: list[CaseResult] = field(repr=False)
    model_id: str = ""
    _: KW_ONLY
    evidence_issues: list[str] = field(default_factory=list)
    tracegrade: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for result in self.case_results:
            seal(result)

    @classmethod
    def of(cls, header: Header, results: list[CaseResult]) -> "EvalReport":
        return cls(
            header.suite, results, header.model, evidence_issues=header.evidence_issues, tracegrade=header.tracegrade
        )

    @classmethod
    @_collector_paused()
    def from_dict(cls, payload: dict[str, Any]) -> "EvalReport":
        """Check and load a v2 or v1 report. Raises ValueError, with the place of the fault."""
        if not isinstance(payload, dict) or not isinstance(payload.get("cases"), list):
            raise InputError("Not a report: it must be an object with a list of cases.")
        header = read_header(checked_copy({**payload, "cases": []}, "report"))
        cases = ((stored, f"cases[{index}]") for index, stored in enumerate(payload["cases"]))
        return cls.of(header, [decode_case(msgspec.json.encode(checked_copy(it, place)), place) for it, place in cases])

    @classmethod
    @_collector_paused()
    def load(cls, path: str | os.PathLike[str]) -> "EvalReport":
        reader = open_report(path)
        results = list(reader)
        return cls.of(reader.header, results)

    def to_json(self) -> str:
        buffer = io.BytesIO()
        self._write(buffer)
        return buffer.getvalue().decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def save_json(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            self._write(file)

    def _write(self, file: IO[bytes]) -> None:
        write_report(file, map(encode_case, self), self.header, self.summary.to_dict())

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

    def filter_by_evaluator(self, name: str) -> list[CaseResult]:
        """The cases that failed that check."""
        return [result for result in self if any(it.name == name and it.outcome == "fail" for it in result.results)]

    def count_by_tag(self) -> dict[str, int]:
        return {tag: summary.total for tag, summary in self._by_tag().items()}

    def passed_by_tag(self) -> dict[str, float]:
        """The pass rate of each tag that has an evaluated case."""
        return {tag: summary.pass_rate for tag, summary in self._by_tag().items() if summary.evaluated}

    def scores_by_tag(self) -> dict[str, float]:
        return {tag: summary.avg_score for tag, summary in self._by_tag().items() if summary.evaluated}

    def _by_tag(self) -> dict[str, Summary]:
        summaries: defaultdict[str, Summary] = defaultdict(Summary)
        for result in self:
            for tag in dict.fromkeys(result.tags):
                summaries[tag].add(result)
        return summaries
