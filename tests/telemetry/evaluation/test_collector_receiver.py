"""otel-tui embeds the Collector's own OTLP receiver, which refuses what is not valid."""

import pytest

from tests.server.running import free_port, program
from tests.support.corpus import traces_path
from tests.support.graded import grade
from tests.support.optional import need_tool
from tracegrade import AcceptancePolicy, CheckRequirement, NotEmpty, NoToolErrors, OTLPImporter
from tracegrade.telemetry.evaluation import ExportResult, export_report


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_it_accepts_all_three_signals_and_nothing_arrives_once_it_is_gone(monkeypatch, protocol):
    report = grade(OTLPImporter(traces_path("pydantic-ai")).load(), NotEmpty(), NoToolErrors())
    decision = AcceptancePolicy([CheckRequirement("not_empty")]).evaluate(report)
    spans, events = 3 * report.total + 1, 2 * report.total
    ports = {"http/protobuf": free_port(), "grpc": free_port()}
    flags = f"--host 127.0.0.1 --http {ports['http/protobuf']} --grpc {ports['grpc']} --disable-internal-metrics"
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{ports[protocol]}")
    with program(need_tool("otel-tui/bin/otel-tui"), *flags.split(), ports=ports.values()):
        assert export_report(report, decision) == ExportResult(spans_sent=spans, events_sent=events)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    assert export_report(report, decision) == ExportResult(spans_lost=spans, events_lost=events, metrics_lost=True)
