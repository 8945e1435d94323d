"""The report format: in memory, written and read case by case, and summed up."""

from tracegrade.report.format import Header, decode_case, encode_case, write_report
from tracegrade.report.reading import ReportReader, is_report, open_report
from tracegrade.report.report import EvalReport
from tracegrade.report.statistics import wilson_interval
from tracegrade.report.summary import Summary

__all__ = [
    "EvalReport",
    "Header",
    "ReportReader",
    "Summary",
    "decode_case",
    "encode_case",
    "is_report",
    "open_report",
    "wilson_interval",
    "write_report",
]
