"""What an export says, and that all of it arrives or is counted as lost."""

import pickle
import socket
from collections import Counter
from contextlib import contextmanager

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support.corpus import traces_bytes, traces_path
from tests.support.encodings import framed
from tests.support.graded import grade, imported, tool
from tests.support.otlp_sink import Sink, attributes
from tracegrade import (
    AcceptancePolicy,
    CheckRequirement,
    EvalCase,
    EvalReport,
    Evaluator,
    JudgeUnavailable,
    NotEmpty,
    NoToolErrors,
    OTLPImporter,
)
from tracegrade.cli import run
from tracegrade.model.results import CaseResult, EvalResult
from tracegrade.model.runs import ModelCall
from tracegrade.model.spans import Span
from tracegrade.otlp.writing import encode_json
from tracegrade.report import open_report
from tracegrade.telemetry import logs
from tracegrade.telemetry.evaluation import ExportResult, TelemetrySink, export_report
from tracegrade.telemetry.exporters import exporter_from_environment

CHAT = {"gen_ai.operation.name": "chat"}


class Tone(Evaluator):
    name = "tone"

    def evaluate(self, case, output):
        if "outage" in output:
            raise JudgeUnavailable(f"Could not judge {output}")
        return self._result(0.75, f"It says {output}", judge_cost={"model": "judge", "cost_usd": 0.25})


@pytest.fixture(scope="module")
def report():
    unpriced = [ModelCall("x", "unheard-of", 5, 5), ModelCall("x", "refused", error="429")]
    cases = [
        imported(1, output="SECRET answer", input="SECRET question", started_at="2027-01-02T13:05:09.123Z"),
        imported(
            2, response_id="resp-2", tool_calls=[tool("refund", {"card": "SECRET"}, error="SECRET error"), tool("find")]
        ),
        imported(3, output=None, latency_ms=None, gaps=["content_not_recorded"], llm_calls=unpriced, cost_usd=None),
        imported(4, output="SECRET outage"),
    ]
    return grade(cases, Tone(), NoToolErrors())


@contextmanager
def providers():
    traces, events = TracerProvider(), logs.sdk.LoggerProvider()
    traces.add_span_processor(BatchSpanProcessor(exporter_from_environment("traces")))
    events.add_log_record_processor(logs.export.BatchLogRecordProcessor(exporter_from_environment("logs")))
    meters = MeterProvider([PeriodicExportingMetricReader(exporter_from_environment("metrics"))])
    with traces.get_tracer("app").start_as_current_span("the caller's own span", end_on_exit=False):
        yield {"tracer_provider": traces, "logger_provider": events, "meter_provider": meters}
    for provider in (traces, events, meters):
        provider.shutdown()


@pytest.fixture
def export(monkeypatch):
    def export(sink, way, *arguments, **options):
        for name, value in sink.env("grpc" if way == "grpc" else "http/protobuf").items():
            monkeypatch.setenv(name, value)
        if way != "providers":
            return export_report(*arguments, **options)
        with providers() as given:
            return export_report(*arguments, **given, **options)

    return export


@pytest.fixture(params=["http", "grpc", "providers"])
def exported(request, export, report):
    with Sink() as sink:
        decision = AcceptancePolicy([CheckRequirement("no_tool_errors")]).evaluate(report)
        assert export(sink, request.param, report, decision) == ExportResult(spans_sent=13, events_sent=8)
        return sink


def test_spans_form_a_trace_of_their_own_and_link_to_the_graded_spans(exported):
    (suite,) = [span for span in exported.spans if not span.parent_span_id]
    trials = [span for span in exported.spans if span.parent_span_id == suite.span_id]
    assert {span.trace_id for span in exported.spans} == {suite.trace_id}
    assert attributes(suite).items() >= {"test.suite.name": "Test", "test.suite.run.status": "failure"}.items()
    assert [attributes(span).get("test.case.result.status") for span in trials] == ["pass", "fail", "pass", None]
    assert [span.status.code for span in trials] == [0, 0, 0, 2]
    for number, trial in enumerate(trials, 1):
        checks = [span for span in exported.spans if span.parent_span_id == trial.span_id]
        assert [span.name for span in checks] == ["evaluate tone", "evaluate no_tool_errors"]
        links = {(link.trace_id.hex(), link.span_id.hex()) for span in (trial, *checks) for link in span.links}
        assert links == {(f"{number:032x}", f"{number:016x}")}


def test_events_carry_the_graded_span_and_only_measured_ones_have_a_score(exported):
    events = exported.events[::2]
    assert {event.event_name for event in exported.events} == {"gen_ai.evaluation.result"}
    assert [(int(e.trace_id.hex(), 16), int(e.span_id.hex(), 16)) for e in events] == [(n, n) for n in (1, 2, 3, 4)]
    assert [attributes(event).get("gen_ai.response.id") for event in events] == [None, "resp-2", None, None]
    assert events[0].time_unix_nano == 1_798_895_109_123_000_000
    for items in (events, [span for span in exported.spans if span.name == "evaluate tone"]):
        scores = [{key: value for key, value in attributes(item).items() if "score" in key} for item in items]
        assert (
            scores == [{"gen_ai.evaluation.score.value": 0.75, "gen_ai.evaluation.score.label": "pass"}] * 2 + [{}] * 2
        )
        assert [attributes(item).get("error.type") for item in items] == [None, None, None, "judge_error"]


def test_metrics_count_what_is_known_and_nothing_else(exported):
    def by(name, label):
        values = {attributes(point)[label] for point in exported.metrics[f"tracegrade.{name}"]}
        return {value: pytest.approx(exported.total(f"tracegrade.{name}", **{label: value})) for value in values}

    assert by("results", "outcome") == {"pass": 5, "fail": 1, "skipped": 1, "error": 1}
    assert by("runs", "status") == {"passed": 2, "failed_quality": 1, "judge_error": 1}
    assert by("tokens", "type") == {"input": 2705, "output": 125}
    assert by("cost", "model") == {"gpt-4o-mini": 3 * 4.5e-05}
    assert by("unpriced_calls", "model") == {"unheard-of": 1}
    assert by("judge.cost", "evaluator") == {"tone": 0.5}
    assert by("tool_calls", "outcome") == {"ok": 1, "error": 1}
    assert by("gaps", "code") == {"content_not_recorded": 1}
    assert by("decision", "suite") == {"Test": 1}
    scores = {
        attributes(point)["evaluator"]: (point.count, point.sum) for point in exported.metrics["tracegrade.score"]
    }
    assert scores == {"tone": (2, 1.5), "no_tool_errors": (4, 3)}
    for name, bound in (("run.duration", 1), ("run.cost", 0.0001)):
        (point,) = exported.metrics[f"tracegrade.{name}"]
        assert point.count == point.bucket_counts[list(point.explicit_bounds).index(bound)] == 3


@pytest.mark.parametrize(
    ("asked", "texts"),
    [({}, []), ({"include_reasons": True}, [b"It says SECRET"]), ({"include_content": True}, [b"SECRET question"])],
)
def test_texts_leave_only_when_asked_for(export, report, asked, texts):
    with Sink() as sink:
        export(sink, "http", report, **asked)
    sent = b"".join(body for bodies in sink.bodies.values() for body in bodies)
    assert [text for text in (b"It says SECRET", b"SECRET question") if text in sent] == texts
    assert (b"SECRET" in sent) == bool(asked)


def test_labels_from_traces_are_capped_and_nothing_goes_uncounted(export):
    tools = [tool(f"{number}" + "x" * 500) for number in range(150)]
    cases = [imported(number + 1, service=f"service-{number}", tool_calls=tools) for number in range(120)]
    with Sink() as sink:
        export(sink, "http", grade(cases, NotEmpty()))
    labels = [attributes(point) for point in sink.metrics["tracegrade.tool_calls"]]
    assert sink.total("tracegrade.tool_calls", suite="Test") == 120 * 150
    assert len(labels) <= 2001
    assert len({each["tool"] for each in labels}) == len(sink.metrics["tracegrade.runs"]) == 101
    assert max(len(each["tool"]) for each in labels) == 100


def test_a_saved_report_and_cases_without_a_trace_or_trials(export, tmp_path):
    report = grade([(EvalCase("Hello?"), "Hello.")], NotEmpty())
    report.case_results.append(CaseResult(case_input="", actual_output="", results=[EvalResult("old", 0, False)]))
    report.save_json(tmp_path / "report.json")
    with Sink() as sink:
        assert export(sink, "http", open_report(tmp_path / "report.json")) == ExportResult(5, 0, 2, 0)
    assert not any(event.trace_id for event in sink.events)
    assert not any(span.links for span in sink.spans)
    assert "tracegrade.cost" not in sink.metrics


def test_importing_traces_with_their_evaluations_changes_nothing(export, tmp_path):
    cases = OTLPImporter(traces_path("otel-openai-event")).load()
    with Sink() as sink:
        export(sink, "http", grade(cases, NotEmpty()), include_content=True, include_reasons=True)
    (tmp_path / "agent.jsonl").write_bytes(traces_bytes("otel-openai-event"))
    (tmp_path / "evaluations.binpb").write_bytes(framed(sink.bodies["traces"] + sink.bodies["logs"]))
    assert OTLPImporter(tmp_path).load() == cases


@pytest.mark.parametrize("way", ["grpc", "providers"])
def test_any_text_arrives_and_long_ones_fit_in_requests(export, way):
    count = 300 if way == "grpc" else 3
    report = grade([imported(number + 1, output="é" * 10_000) for number in range(count)], NotEmpty().named("名"))
    report.case_results[0].trials[0].results[0].reason = "half a pair: \ud83d"
    with Sink() as sink:
        assert export(sink, way, report, include_content=True, include_reasons=True).warning is None
    assert Counter(attributes(span).get("tracegrade.output") for span in sink.spans)["é" * 10_000] == count
    assert {span.name for span in sink.spans} == {"suite Test", "trial", "evaluate 名"}
    assert attributes(sink.events[0])["gen_ai.evaluation.explanation"] == "half a pair: ?"


def test_copies_of_the_sink_add_up_to_one_trace_and_one_count(monkeypatch, report):
    whole = TelemetrySink("Test")
    copies = [pickle.loads(pickle.dumps(whole)) for _ in range(2)]
    rows = [copies[number % 2].add(case) for number, case in enumerate(report)]
    for copy in copies:
        whole.merge(pickle.loads(pickle.dumps(copy)))
    with Sink() as sink:
        for name, value in sink.env().items():
            monkeypatch.setenv(name, value)
        assert whole.finish(rows) == ExportResult(spans_sent=13, events_sent=8)
    assert len({span.trace_id for span in sink.spans}) == 1
    assert {span.parent_span_id for span in sink.spans} - {span.span_id for span in sink.spans} == {b""}
    assert (sink.total("tracegrade.runs"), sink.metrics["tracegrade.run.cost"][0].count) == (4, 3)


def test_the_command_labels_by_release_and_by_the_configs_tags(monkeypatch, tmp_path):
    (tmp_path / "config.yaml").write_text("tags: [tenant.id]")
    resources = [{"service.version": release, "tenant.id": "acme"} for release in "112"]
    spans = [Span(f"{n:032x}", "1" * 16, "", "chat", 1, 2, CHAT, resource) for n, resource in enumerate(resources, 1)]
    (tmp_path / "traces.json").write_bytes(encode_json(spans))
    with Sink() as sink:
        for name, value in sink.env().items():
            monkeypatch.setenv(name, value)
        run(["grade", str(tmp_path / "traces.json"), "--config", str(tmp_path / "config.yaml"), "--emit-otlp"])
    assert [sink.total("tracegrade.runs", release=release, **{"tag.tenant.id": "acme"}) for release in "12"] == [2, 1]


def many_results(count):
    """Ten for each case."""
    (case,) = grade([imported()], *(NotEmpty().named(f"check_{number}") for number in range(10)))
    return EvalReport("Large", [case] * (count // 10))


@pytest.mark.parametrize(("way", "count"), [("http", 100_000), ("providers", 5_000)])
def test_a_burst_arrives_whole(export, way, count):
    with Sink() as sink:
        assert export(sink, way, many_results(count), timeout_s=120).warning is None
    assert len({span.span_id for span in sink.spans}) == count + count // 10 + 1
    assert len(sink.events) == sink.total("tracegrade.results") == count


@pytest.mark.parametrize("way", ["http", "providers"])
def test_the_warning_counts_what_a_failing_endpoint_lost(export, way):
    with Sink(lambda signal, kept: 400 if signal == "logs" and kept == 1 else 200) as sink:
        result = export(sink, way, many_results(4000))
    assert 0 < result.events_sent == len(sink.events) == 4000 - result.events_lost < 4000
    assert f"did not arrive: {result.events_lost:,} of 4,000 events." in result.warning


def test_an_endpoint_that_hangs_is_asked_once_for_each_signal(export):
    asked = Counter()

    def hang(signal, _):
        asked[signal] += 1
        sink.closing.wait()
        return 400

    with Sink(hang) as sink:
        result = export(sink, "http", many_results(5000), timeout_s=0.5)
        assert max(asked.values()) == 1
    assert result == ExportResult(spans_lost=5501, events_lost=5000, metrics_lost=True)


@pytest.mark.parametrize(
    ("protocol", "warning"), [("http/protobuf", "did not arrive"), ("grpc", "did not arrive"), ("ftp", "not supported")]
)
def test_a_dead_endpoint_changes_neither_the_report_nor_the_exit_code(monkeypatch, tmp_path, capsys, protocol, warning):
    def graded(*flags):
        code = run(["grade", str(traces_path("pydantic-ai")), "--report", str(tmp_path / "report.json"), *flags])
        return code, [(case.case_digest, case.results) for case in open_report(tmp_path / "report.json")]

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
        assert graded("--emit-otlp") == graded()
    assert warning in capsys.readouterr().err
