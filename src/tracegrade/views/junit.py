"""JUnit XML: a test per case. A failed check, an error and a partly checked case are kept apart."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import IO

from tracegrade.model.results import CaseResult
from tracegrade.model.words import clip, one_line, visible
from tracegrade.report.summary import standing
from tracegrade.views.overview import Overview, TraceLinks, caveats
from tracegrade.views.tables import reasons, totals

_ELEMENTS = {"failed_quality": "failure", "passed": "skipped", "skipped": "skipped"}
"""By the status of a case that did not pass every check. Any other is an error."""
_TEXT_LIMIT = 20_000
_NUMBER = "case number"
"""Stands for the position of a case that has no id, which is known only at the end."""


class JUnitView:
    def __init__(self, links: TraceLinks) -> None:
        self._links = links
        self._microseconds = 0

    def add(self, result: CaseResult) -> bytes:
        name = f"{one_line(result.case_input, 100)} [{result.case_id or _NUMBER}]".lstrip()
        attributes = {"classname": "tracegrade", "name": name}
        if result.latency_ms is not None:
            self._microseconds += round(result.latency_ms * 1000)
            attributes["time"] = f"{result.latency_ms / 1000:.3f}"
        return f"  <testcase{_attributes(attributes)}>{self._outcome(result)}</testcase>\n".encode()

    def merge(self, other: "JUnitView") -> None:
        self._microseconds += other._microseconds

    def _outcome(self, result: CaseResult) -> str:
        if standing(result) == "passed":
            return ""
        tag, why = _ELEMENTS.get(result.status, "error"), reasons(result)
        runs = (trial.run for trial in result.final_trials if standing(trial) != "passed")
        traces = [f"Trace: {self._links.to(run.trace_id) or run.trace_id}" for run in runs if run]
        attributes = {"message": why[0]} if tag == "skipped" else {"message": why[0], "type": result.status}
        return _element(tag, attributes, why + traces)

    def finish(self, file: IO[bytes], rows: Iterator[bytes], overview: Overview) -> None:
        summary = overview.summary
        counts = {"tests": summary.total, "failures": summary.failed, "errors": summary.errors}
        whole = {"name": overview.header.suite, **counts, "time": f"{self._microseconds / 1e6:.3f}"}
        suite = _attributes({**whole, "skipped": summary.skipped + summary.passed - summary.standings["passed"]})
        opening = f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites{_attributes(whole)}>\n<testsuite{suite}>\n'
        file.write(opening.encode())
        stated = [("totals", totals(summary))]
        if decision := overview.decision:
            stated += [("decision", decision.decision), *((found.code, found.message) for found in decision.findings)]
        stated += [("caveat", caveat) for caveat in caveats(overview.header, summary, decision)]
        lines = "".join(f"    <property{_attributes({'name': name, 'value': value})}/>\n" for name, value in stated)
        file.write(f"  <properties>\n{lines}  </properties>\n".encode())
        mark = f'[{_NUMBER}]"'.encode()
        file.writelines(row.replace(mark, b'[%d]"' % number, 1) for number, row in enumerate(rows, 1))
        file.write(b"</testsuite>\n</testsuites>\n")


def _attributes(values: Mapping[str, object]) -> str:
    return "".join(f' {name}="{escape(one_line(str(value), _TEXT_LIMIT))}"' for name, value in values.items())


def _element(tag: str, attributes: dict[str, str], lines: list[str]) -> str:
    text = visible(clip("\n".join(lines), _TEXT_LIMIT))
    return f"<{tag}{_attributes(attributes)}>{escape(text, quote=False)}</{tag}>"
