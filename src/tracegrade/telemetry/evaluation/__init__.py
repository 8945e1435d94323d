"""Evaluations as OpenTelemetry spans, log events and metrics."""

from tracegrade.telemetry.evaluation.export import ExportResult, export_report

__all__ = ["ExportResult", "export_report"]
