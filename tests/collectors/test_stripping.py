"""The statements of to-server.yaml, applied in Python to every recorded trace."""

import json
import re

import msgspec
import pytest
import yaml

from tests.support.corpus import CORPUS
from tests.support.optional import ROOT
from tracegrade import OTLPImporter
from tracegrade.dialects import DIALECTS
from tracegrade.model.spans import Event, Span
from tracegrade.otlp.writing import encode_json
from tracegrade.sources import find_parts, read_part

CONFIG = yaml.safe_load((ROOT / "collectors" / "to-server.yaml").read_text())
FILES = sorted(CORPUS.parent.glob("*/*/traces.jsonl.gz"))
RENAME = re.compile(r'set\(span\.name, "([\w.]+)"\) where span\.attributes\["([\w.]+)"\] != nil')
FILTER = re.compile(r'(keep|delete)_matching_keys\((span|spanevent|resource)\.attributes, "([^"\\]+)"\)')


def strip(span):
    span = msgspec.msgpack.decode(msgspec.msgpack.encode(span), type=Span)
    groups = CONFIG["processors"]["transform/strip"]["trace_statements"]
    for context, statement in ((group["context"], each) for group in groups for each in group["statements"]):
        assert f"({context}." in statement
        if statement == 'set(span.status.message, "")':
            span.status_message = ""
            continue
        if renaming := RENAME.fullmatch(statement):
            span.name = renaming[1] if renaming[2] in span.attributes else span.name
            continue
        action, owner, pattern = FILTER.fullmatch(statement.replace("$$", "$")).groups()
        maps = {
            "span": [span.attributes],
            "resource": [span.resource],
            "spanevent": [e.attributes for e in span.events],
        }
        for attributes in maps[owner]:
            for key in [key for key in attributes if bool(re.search(pattern, key)) != (action == "keep")]:
                del attributes[key]
    return span


def spans_in(file):
    records = (record for part in find_parts([file]) for batch in read_part(part, []) for record in batch)
    return [record for record in records if isinstance(record, Span)]


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def test_the_backend_gets_only_stripped_spans_and_no_logs():
    for name, pipeline in CONFIG["service"]["pipelines"].items():
        if pipeline["exporters"] != ["otlp_http/tracegrade"]:
            assert name.startswith("traces/")
            assert "transform/strip" in pipeline["processors"]
    assert CONFIG["processors"]["transform/strip"]["error_mode"] == "propagate"


def test_no_attribute_that_a_dialect_reads_content_from_is_kept():
    keys = [key for each in DIALECTS for name in ("inputs", "outputs", "error") for key in each.fields.get(name, ())]
    attributes = dict.fromkeys([*keys, "a.name.that.is.new", "gen_ai.usage.input_tokens.note", "error.type"], "secret")
    span = Span("1" * 32, "1" * 16, "", "", 0, 0, attributes, {"process.command_line": "x"}, [Event("", 0, attributes)])
    stripped = strip(span)
    assert len(keys) > 20
    assert (list(stripped.attributes), stripped.resource, stripped.events[0].attributes) == (["error.type"], {}, {})


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.parent.name)
def test_no_text_of_a_run_is_left(file, tmp_path):
    spans = [strip(span) for span in spans_in(file)]
    secrets = set()
    for run in json.loads(file.with_name("expected.json").read_text("utf-8"))["runs"]:
        calls = [[call.get(key) for key in ("arguments", "result", "error")] for call in run["tool_calls"] or ()]
        secrets.update(text[:24] for text in texts_in([run["input"], run["output"], calls]) if len(text) > 9)
    left = set(texts_in(msgspec.to_builtins(spans)))
    assert secrets
    assert [(secret, text) for secret in secrets for text in left if secret in text] == []

    (tmp_path / "stripped.json").write_bytes(encode_json(spans))
    for run in OTLPImporter(tmp_path / "stripped.json").runs():
        assert not (run.input or run.output or run.history or run.documents or run.media)
        assert not any(call.arguments or call.result or call.thought for call in run.tool_calls or ())


@pytest.mark.parametrize("producer", ["pydantic-ai", "openinference-langgraph", "vercel-ai-6", "otel-langchain"])
def test_models_tokens_and_latency_are_kept(producer, tmp_path):
    def facts(source):
        runs = OTLPImporter(source).runs()
        return [(run.latency_ms, run.usage.input_tokens, len(run.llm_calls), run.usage.output_tokens) for run in runs]

    file = CORPUS / producer / "traces.jsonl.gz"
    (tmp_path / "stripped.json").write_bytes(encode_json(map(strip, spans_in(file))))
    assert facts(tmp_path / "stripped.json") == facts(file)
    assert all(call.model for run in OTLPImporter(tmp_path / "stripped.json").runs() for call in run.llm_calls)
