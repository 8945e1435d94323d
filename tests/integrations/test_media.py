import json
import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.graded import grade
from tests.support.media_files import BLUE, RED, colour_of, image, sound
from tests.support.model_server import ModelServer
from tracegrade import EvalCase, NotEmpty
from tracegrade.integrations.media import attach, check, media_of, store_beside
from tracegrade.model.cases import snapshot

CASE = EvalCase("What colour is it?")


def attached(tmp_path, content, name="photo.png"):
    (tmp_path / name).write_bytes(content)
    return attach(CASE, tmp_path / name, folder=tmp_path / "store")


def test_a_case_is_bound_to_content_and_not_to_a_name(tmp_path):
    red, renamed, blue = (attached(tmp_path, image(c), name) for c, name in [(RED, "a"), (RED, "b"), (BLUE, "a")])
    assert snapshot(red).digest == snapshot(renamed).digest != snapshot(blue).digest
    assert CASE.metadata == {}


def test_checking_says_what_the_media_is(tmp_path):
    case = attached(tmp_path, sound())
    assert check(case, tmp_path / "store") == [("audio", "audio/wav", 0, 0.5)]
    with pytest.raises(ValueError, match="media 1 of the case: there is no such file"):
        check(case, tmp_path)


def test_a_damaged_file_is_named_and_not_stored(tmp_path):
    with pytest.raises(ValueError, match=r"photo\.png: it is damaged"):
        attached(tmp_path, image(RED)[:60])
    assert not (tmp_path / "store").exists()


def test_a_report_takes_only_its_own_media_once(tmp_path):
    case, _ = attached(tmp_path, image(RED)), attached(tmp_path, image(BLUE))
    grade([(case, "Red."), (case, "Pink.")], NotEmpty()).save_json(tmp_path / "report.json")
    folder = store_beside(tmp_path / "report.json", tmp_path / "store")
    assert list(folder.iterdir()) == [tmp_path / "report.media" / media_of(case)[0].digest]


def test_an_image_in_a_trace_reaches_the_judge_and_the_page(tmp_path):
    blob = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": b64encode(image(BLUE)).decode()}
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(
            [{"role": "user", "parts": [{"type": "text", "content": "Colour?"}, blob]}]
        ),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Blue."}]}]),
    }
    provider.get_tracer("shop").start_span("chat", attributes=attributes).end()
    (tmp_path / "traces.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())
    (tmp_path / "judge.yaml").write_text("evaluators: [relevance: {model: openai/gpt-4o-mini, cache: false}]")
    with ModelServer() as server:
        for source, name in [("traces.pb", "first"), ("first.json", "regraded")]:
            options = ["--config", "judge.yaml", "--report", f"{name}.json", "--html", f"{name}.html"]
            command = [Path(sys.executable).with_name("tracegrade"), "grade", source, *options]
            subprocess.run(command, cwd=tmp_path, env=os.environ | server.env, check=True)
            assert [path.read_bytes() for path in (tmp_path / f"{name}.media").iterdir()] == [image(BLUE)]
            assert "data:image/jpeg;base64," in (tmp_path / f"{name}.html").read_text(encoding="utf-8")
    pictures = [request.body["messages"][1]["content"][-1]["image_url"]["url"] for request in server.ledger]
    assert list(map(colour_of, pictures)) == [BLUE, BLUE]
