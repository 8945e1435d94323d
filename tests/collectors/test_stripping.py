"""to-server.yaml in a real Collector: tracegrade gets the content, and the tracing backend none of it."""

import json
from contextlib import contextmanager

import msgspec
import pytest

from tests.collectors.running import Collector, ask_agent
from tests.server.running import eventually
from tests.support.corpus import CORPUS
from tests.support.encodings import framed
from tests.support.otlp_sink import Sink, attributes
from tracegrade import OTLPImporter
from tracegrade.dialects import DIALECTS
from tracegrade.model.spans import Span
from tracegrade.otlp.writing import encode_json
from tracegrade.sources import find_parts, read_part

FILES = {f"{file.parts[-3]}/{file.parts[-2]}": file for file in sorted(CORPUS.parent.glob("*/*/traces.jsonl.gz"))}


@contextmanager
def forked(folder):
    """The Collector, what stands for tracegrade, and the backend."""
    with Sink() as ours, Sink() as backend:
        env = {
            "TRACEGRADE_ENDPOINT": ours.env()["OTEL_EXPORTER_OTLP_ENDPOINT"],
            "TRACING_BACKEND": backend.grpc_address,
        }
        with Collector("to-server.yaml", folder, env) as collector:
            yield collector, ours, backend
            collector.stop()


def spans_in(file):
    records = (record for part in find_parts([file]) for batch in read_part(part, []) for record in batch)
    return [record for record in records if isinstance(record, Span)]


def saved(sink, file):
    file.write_bytes(framed(sink.bodies["traces"] + sink.bodies["logs"]))
    return file


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def test_a_real_agents_texts_reach_tracegrade_alone(tmp_path):
    with forked(tmp_path) as (collector, ours, backend):
        ask_agent(collector, "Where is MARKER?", "I lost MARKER.")
        eventually(lambda: len(ours.spans) == 8 and len(ours.events) >= 4)
    found, lost = OTLPImporter(saved(ours, tmp_path / "ours.binpb")).runs()
    assert (found.input, found.output) == ("Where is MARKER?", "You asked: Where is MARKER?")
    assert found.tool_calls[0].result == "Found Where is MARKER?"
    assert "MARKER" in lost.tool_calls[0].error

    assert b"MARKER" not in saved(backend, tmp_path / "backend.binpb").read_bytes()
    assert {(span.span_id, span.name) for span in backend.spans} == {(span.span_id, span.name) for span in ours.spans}
    stripped = list(OTLPImporter(tmp_path / "backend.binpb").runs())
    assert [(run.service, run.cost_usd) for run in stripped] == [("shop", found.cost_usd), ("shop", lost.cost_usd)]
    assert [run.tool_calls[0].error is not None for run in stripped] == [False, True]


def test_a_marker_in_every_place_for_content_is_removed(tmp_path):
    keys = [key for each in DIALECTS for name in ("inputs", "outputs", "error") for key in each.fields.get(name, ())]
    assert len(keys) > 20
    keys += ["a.name.that.is.new", "gen_ai.usage.input_tokens.note", "process.command_line", "exception.message"]
    marked = {"attributes": [{"key": key, "value": {"stringValue": "MARKER"}} for key in set(keys) - {"error.type"}]}
    ids = {"traceId": "1" * 32, "spanId": "1" * 16}
    events = [{"name": "exception", **marked}, {"name": "The user said MARKER", **marked}]
    spans = [
        {**ids, **marked, "name": "chat", "events": events, "status": {"code": 2, "message": "MARKER"}},
        {**ids, "name": "MARKER.task", "attributes": [{"key": "crewai.task.id", "value": {"stringValue": "7"}}]},
        {**ids, "name": "SELECT * FROM users WHERE name = 'MARKER'", "links": [{**ids, **marked}]},
        {**ids, "name": "Where is MARKER?"},
    ]
    logs = [{**ids, **marked, "body": {"stringValue": "MARKER"}}]
    with forked(tmp_path) as (collector, ours, backend):
        for kind, items in (("Spans", {"spans": spans}), ("Logs", {"logRecords": logs})):
            request = {f"resource{kind}": [{"resource": marked, f"scope{kind}": [{"scope": marked, **items}]}]}
            collector.post(json.dumps(request).encode())
        eventually(lambda: ours.spans and ours.events)
    assert set(attributes(ours.spans[0])) == set(attributes(ours.events[0])) == set(keys) - {"error.type"}
    assert b"MARKER" not in saved(backend, tmp_path / "backend.binpb").read_bytes()
    assert [span.name for span in backend.spans] == ["chat", "crewai.task", "span", "span"]
    assert [event.name for event in backend.spans[0].events] == ["exception", "event"]


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """The backend's spans of each recorded file."""
    folder, by_file = tmp_path_factory.mktemp("stripped"), {name: [] for name in FILES}
    with forked(folder) as (collector, _, backend):
        for name, file in FILES.items():
            spans = spans_in(file)
            for span in spans:
                span.resource = span.resource | {"service.namespace": name}
            collector.post(encode_json(spans))
    for span in spans_in(saved(backend, folder / "backend.binpb")):
        by_file[span.resource["service.namespace"]].append(span)
    return by_file


def runs_of(spans, folder):
    (folder / "stripped.json").write_bytes(encode_json(spans))
    return list(OTLPImporter(folder / "stripped.json").runs())


@pytest.mark.parametrize("name", FILES)
def test_no_text_of_a_recorded_run_is_left(name, stripped, tmp_path):
    secrets = set()
    for run in json.loads(FILES[name].with_name("expected.json").read_text("utf-8"))["runs"]:
        calls = [[call.get(key) for key in ("arguments", "result", "error")] for call in run.get("tool_calls") or ()]
        texts = texts_in([run.get("input"), run.get("output"), calls])
        secrets.update(text[:24] for text in texts if len(text) > 9)
    left = set(texts_in(msgspec.to_builtins(stripped[name])))
    assert len(stripped[name]) == len(spans_in(FILES[name]))
    assert [(secret, text) for secret in secrets for text in left if secret in text] == []
    for run in runs_of(stripped[name], tmp_path):
        assert not (run.input or run.output or run.history or run.documents or run.media or run.system_prompt)
        assert not any(call.arguments or call.result or call.thought for call in run.tool_calls or ())


@pytest.mark.parametrize("producer", ["pydantic-ai", "openinference-langgraph", "vercel-ai-6", "otel-langchain"])
def test_models_tokens_and_latency_are_kept(producer, stripped, tmp_path):
    def facts(runs):
        return [(run.latency_ms, run.usage.input_tokens, len(run.llm_calls), run.usage.output_tokens) for run in runs]

    runs = runs_of(stripped[f"corpus/{producer}"], tmp_path)
    assert facts(runs) == facts(OTLPImporter(FILES[f"corpus/{producer}"]).runs())
    assert all(call.model for run in runs for call in run.llm_calls)
