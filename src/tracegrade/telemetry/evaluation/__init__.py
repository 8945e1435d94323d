"""Evaluations as OpenTelemetry spans, log events and metrics."""

from tracegrade.telemetry.evaluation.export import ExportResult, TelemetrySink, export_report

__all__ = ["ExportResult", "TelemetrySink", "export_report"]
