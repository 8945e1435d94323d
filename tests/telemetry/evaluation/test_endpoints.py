"""All three signals follow the standard settings."""

import subprocess

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA, MetricsData

from tests.support.graded import grade, imported
from tests.support.optional import need_program
from tests.support.otlp_sink import Sink
from tracegrade import NotEmpty
from tracegrade.telemetry.evaluation import ExportResult, export_report

PROTOCOLS = ["http/protobuf", "grpc"]
WHOLE = ExportResult(spans_sent=5, events_sent=2)


@pytest.fixture
def export(monkeypatch):
    def export(env, **settings):
        for name, value in (env | {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()}).items():
            monkeypatch.setenv(name, str(value))
        return export_report(grade([imported(1), imported(2)], NotEmpty()))

    return export


def arrived(sink):
    return {signal for signal, bodies in sink.bodies.items() if bodies}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_signals_own_settings_come_before_the_common_ones(export, protocol):
    with Sink() as common, Sink() as own:
        address = own.env(protocol)["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/logs" * (protocol != "grpc")
        settings = {"HEADERS": "x-key=a%20b", "LOGS_HEADERS": "x-key=logs", "COMPRESSION": "gzip"}
        assert export(common.env(protocol), LOGS_ENDPOINT=address, **settings) == WHOLE
    assert (len(common.spans), len(own.events), arrived(own)) == (5, 2, {"logs"})
    keys = {signal: headers["x-key"] for signal, headers in (common.headers | own.headers).items()}
    assert keys == {"traces": "a b", "metrics": "a b", "logs": "logs"}
    assert protocol == "grpc" or own.headers["logs"]["content-encoding"] == "gzip"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_mutual_tls_and_nothing_to_a_server_that_is_not_trusted(export, protocol, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [need_program("openssl"), *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    with Sink(tls=(key, certificate)) as sink:
        env = sink.env(protocol)
        lost = export(env, TIMEOUT=0.5, CLIENT_KEY=key, CLIENT_CERTIFICATE=certificate)
        assert (lost, arrived(sink)) == (ExportResult(spans_lost=5, events_lost=2, metrics_lost=True), set())
        assert export(env, TIMEOUT=10, CERTIFICATE=certificate) == WHOLE


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_what_an_endpoint_rejects_is_counted_as_lost(export, protocol):
    answer = ExportTraceServiceResponse(partial_success={"rejected_spans": 1}).SerializeToString()
    with Sink(answer=answer) as sink:
        assert export(sink.env(protocol)) == ExportResult(4, 1, 1, 1, metrics_lost=True)


def test_a_busy_endpoint_is_asked_again_and_a_redirect_is_no_success(export):
    statuses = {"traces": iter([503, 200]), "logs": iter([302, 200]), "metrics": iter([200])}
    with Sink(lambda signal, _: next(statuses[signal])) as sink:
        assert export(sink.env()) == ExportResult(spans_sent=5, events_lost=2)


@pytest.mark.parametrize("preference", ["", "delta"])
def test_metrics_are_deltas_when_asked(export, preference):
    with Sink() as sink:
        export(sink.env(), **({"METRICS_TEMPORALITY_PREFERENCE": preference} if preference else {}))
    metrics = MetricsData.FromString(sink.bodies["metrics"][0]).resource_metrics[0].scope_metrics[0].metrics
    kinds = {getattr(metric, metric.WhichOneof("data")).aggregation_temporality for metric in metrics}
    assert [kind == AGGREGATION_TEMPORALITY_DELTA for kind in kinds] == [bool(preference)]
    assert sink.total("tracegrade.runs") == 2


def test_other_exporters_stop_only_the_signals_that_leave_otlp_out(export):
    names = {"OTEL_TRACES_EXPORTER": "console, otlp", "OTEL_METRICS_EXPORTER": "prometheus", "OTEL_LOGS_EXPORTER": ""}
    with Sink() as sink:
        assert export(sink.env() | names) == WHOLE
    assert arrived(sink) == {"traces", "logs"}


def test_a_wrong_setting_is_named(export):
    with Sink() as sink:
        assert "'soon' is not a number of seconds" in export(sink.env(), TIMEOUT="soon").warning
