"""Recorded traces, delivered by real exporters, give the results that `tracegrade grade` gives on the files."""

import gzip
import random
from contextlib import ExitStack
from itertools import groupby

import pytest
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, NonRecordingSpan, SpanContext, SpanKind, Status, StatusCode, set_span_in_context

from tests.server.running import Server, eventually, free_port, program, tracegrade
from tests.support.corpus import CORPUS
from tests.support.optional import need_tool
from tracegrade import EvalReport
from tracegrade.model.spans import Span
from tracegrade.sources import find_parts, read_part
from tracegrade.telemetry import logs as otel_logs
from tracegrade.telemetry.exporters import exporter_from_environment

FILES = sorted(CORPUS.glob("*/traces.jsonl.gz"))
LOOPS = sorted(CORPUS.parent.glob("*/*no-parent/traces.jsonl.gz"))
CONFIG = (
    "evaluators: [not_empty, no_tool_errors, no_tool_loops, max_cost: {max_usd: 0.001}, no_leaks]\ntags: [service.name]"
)
# Delivery on a busy machine may take longer than these, so some runs are graded early and then updated.
FLAGS = ["--quiet-time", "1s", "--deadline", "3s"]


def records_in(files):
    return [record for part in find_parts(files) for batch in read_part(part, []) for record in batch]


def essence(results):
    """All but the time of grading."""
    essentials = ("evaluation_case", "output", "evaluators", "status", "latency_ms", "evidence_gaps")
    trials = [result.trials[0].data for result in results]
    return sorted(
        ((trial["case_id"], [trial[key] for key in essentials]) for trial in trials), key=lambda pair: pair[0]
    )


def graded_offline(folder, sources):
    (folder / "offline.yaml").write_text(CONFIG)
    run = tracegrade("grade", *sources, "--config", folder / "offline.yaml", "--report", folder / "report.json")
    assert (folder / "report.json").exists(), run.stderr
    return essence(EvalReport.load(folder / "report.json"))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    results = graded_offline(tmp_path_factory.mktemp("offline"), FILES)
    assert len(results) > 150
    return results


def context_of(trace_id, span_id):
    return SpanContext(int(trace_id, 16), int(span_id or "0", 16), False)


def sdk_span(span):
    class Replayed(sdk.ReadableSpan):
        dropped_attributes = span.dropped

    return Replayed(
        span.name,
        context_of(span.trace_id, span.span_id),
        context_of(span.trace_id, span.parent_id) if span.parent_id else None,
        Resource(span.resource),
        span.attributes,
        [sdk.Event(event.name, event.attributes, event.time_ns) for event in span.events],
        [Link(context_of(*ids)) for ids in span.links],
        SpanKind(max(span.kind - 1, 0)),
        instrumentation_scope=InstrumentationScope(span.scope, span.scope_version),
        status=Status(StatusCode(span.status), span.status_message or None),
        start_time=span.start_ns,
        end_time=span.end_ns,
    )


def sdk_log(log):
    context, event = set_span_in_context(NonRecordingSpan(context_of(log.trace_id, log.span_id))), log.event
    fields = {"timestamp": event.time_ns, "body": event.body, "attributes": event.attributes, "event_name": event.name}
    return otel_logs.sdk.ReadableLogRecord(otel_logs.api.LogRecord(context=context, **fields), Resource({}))


def deliver(records):
    spans = [sdk_span(record) for record in records if isinstance(record, Span)]
    logs = [sdk_log(record) for record in records if not isinstance(record, Span)]
    for signal, items in (("logs", logs), ("traces", spans)):
        exporter = exporter_from_environment(signal, timeout=60)
        for start in range(0, len(items), 200):
            assert exporter.export(items[start : start + 200]).name == "SUCCESS"
        exporter.shutdown()


def wait_until_idle(server, records):
    server.wait_for("server_accepted_total", records)
    eventually(lambda: server.metric("server_graded_total") >= records)
    levels = ("tracegrade_server_open", "tracegrade_server_backlog")
    idle_scrapes = []

    def stays_idle():
        idle_scrapes.append(not any(sample.value for sample in server.samples() if sample.name in levels))
        return idle_scrapes[-20:] == [True] * 20  # longer than the gauges take to refresh

    eventually(stays_idle)


@pytest.mark.parametrize("route", ["http", "grpc", "rotel"])
def test_the_sdks_exporters_deliver_what_the_files_hold(tmp_path, monkeypatch, expected, route):
    rotel = route == "rotel" and need_tool("rotel/bin/rotel-agent")
    with Server(tmp_path, *FLAGS, config=CONFIG) as server, ExitStack() as stack:
        port = server.ports.get(route)
        if rotel:
            port, grpc_port = free_port(), free_port()
            listen = ["--otlp-http-endpoint", f"127.0.0.1:{port}", "--otlp-grpc-endpoint", f"127.0.0.1:{grpc_port}"]
            target = f"http://127.0.0.1:{server.ports['http']}"
            forward = ["--otlp-exporter-protocol", "http", "--otlp-exporter-endpoint", target]
            stack.enter_context(program(rotel, "start", *listen, *forward, ports=[port]))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc" if route == "grpc" else "http/protobuf")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        deliver(records := records_in(FILES))
        wait_until_idle(server, len(records))
        assert essence(server.results()) == expected
        if route == "http":
            assert graded_offline(tmp_path, [server.data]) == expected


def test_the_files_own_json_is_accepted_and_counted_as_grade_counts_it(tmp_path):
    files = [CORPUS / name / "traces.jsonl.gz" for name in ("otel-openai-event", "vercel-ai")] + LOOPS
    with Server(tmp_path, "--quiet-time", "2s", "--deadline", "4s", config=CONFIG) as server:
        for line in (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()):
            assert server.post(line, "/v1/logs" if b'"resourceLogs"' in line[:20] else "/v1/traces").status == 200
        wait_until_idle(server, len(records_in(files)))
        assert essence(server.results()) == graded_offline(tmp_path, files)
        report = EvalReport.load(tmp_path / "report.json")
        assert (server.metric("runs_total"), server.metric("runs_total", status="passed")) == (
            report.total,
            report.passed,
        )


def test_a_loop_without_a_parent_becomes_one_run_however_late_its_pieces_come(tmp_path):
    records = sorted(records_in(LOOPS), key=lambda record: record.trace_id)
    traces = [list(group) for _, group in groupby(records, lambda record: record.trace_id)]
    random.Random(1).shuffle(traces)
    expected, sent = graded_offline(tmp_path, LOOPS), 0
    assert len(expected) < len(traces)
    with Server(tmp_path, "--deadline", "0.3s", config=CONFIG) as server:
        for wave in range(3):
            server.send(*(records := [record for trace in traces[wave::3] for record in trace]))
            wait_until_idle(server, sent := sent + len(records))
        assert essence(server.results()) == expected
        assert server.metric("server_regraded_total") > 0
