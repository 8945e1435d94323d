import pytest

from tracegrade.telemetry.exporters import exporter_from_environment


@pytest.mark.parametrize(("signal", "name"), [("traces", "Span"), ("metrics", "Metric"), ("logs", "Log")])
def test_a_signals_own_variables_outrank_the_general_ones(monkeypatch, signal, name):
    def chosen():
        exporter = exporter_from_environment(signal)
        if exporter is None:
            return None
        exporter.shutdown()
        assert type(exporter).__name__ == f"OTLP{name}Exporter"
        return type(exporter).__module__.split(".")[4]

    assert chosen() == "http"
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    assert chosen() == "grpc"
    monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", " HTTP/protobuf")
    assert chosen() == "http"
    monkeypatch.setenv(f"OTEL_{signal.upper()}_EXPORTER", "none")
    assert chosen() is None


@pytest.mark.parametrize(
    ("listed", "package"),
    [("otlp,console", "http"), ("prometheus, OTLP", "http"), ("otlp_proto_grpc", "grpc"), ("console", None)],
)
def test_a_list_of_exporters_decides_for_its_own_signal_only(monkeypatch, listed, package):
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", listed)
    exporters = [exporter_from_environment(signal) for signal in ("metrics", "traces")]
    assert [each and type(each).__module__.split(".")[4] for each in exporters] == [package, "http"]
    for exporter in filter(None, exporters):
        exporter.shutdown()
