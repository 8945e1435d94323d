"""The report format: in memory, written and read case by case, and summed up."""

from tracegrade.report.format import Header, decode_case, encode_case
from tracegrade.report.reading import ReportReader, is_report, open_report
from tracegrade.report.report import EvalReport
from tracegrade.report.statistics import wilson_interval
from tracegrade.report.summary import Summary
from tracegrade.report.trials import case_result, record_trial, snapshot
from tracegrade.report.writing import CASE_SEPARATOR, ReportWriter, write_report

__all__ = [
    "CASE_SEPARATOR",
    "EvalReport",
    "Header",
    "ReportReader",
    "ReportWriter",
    "Summary",
    "case_result",
    "decode_case",
    "encode_case",
    "is_report",
    "open_report",
    "record_trial",
    "snapshot",
    "wilson_interval",
    "write_report",
]
