"""What every recorded instrumentation would export through `OTelTracer.setup` with content off."""

import json

import pytest
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import INVALID_SPAN_CONTEXT, Link

from tests.otlp.reading import read
from tests.support.corpus import CORPUS
from tracegrade.model.spans import Span
from tracegrade.telemetry.tracer.content import ContentPolicy
from tracegrade.telemetry.tracer.screening import ScreenedExporter

CONTENT_OFF = ContentPolicy(False, None, 1000)
RECORDINGS = sorted(path.parent for path in CORPUS.parent.glob("*/*/expected.json"))


def screened(spans, policy=CONTENT_OFF):
    sink = InMemorySpanExporter()
    ScreenedExporter(sink, policy).export(spans)
    return sink.get_finished_spans()


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)
def test_no_question_or_answer_leaves(folder):
    runs = json.loads((folder / "expected.json").read_text("utf-8"))["runs"]
    texts = {text[:18] for run in runs for key in ("input", "output") if len(text := run.get(key) or "") > 12}
    spans = [
        ReadableSpan(span.name, attributes=span.attributes, events=[Event(e.name, e.attributes) for e in span.events])
        for span in read(folder / "traces.jsonl.gz")[0]
        if isinstance(span, Span)
    ]
    for span in screened(spans):
        exported = str([(each.name, dict(each.attributes)) for each in (span, *span.events)])
        assert [text for text in texts if text in exported] == []


def test_a_number_is_content_inside_arguments_only_and_plain_spans_stay_whole():
    counted = {"gen_ai.usage.input_tokens": 7}
    plain = {"url.path": "/orders", "session.id": "s", "tracegrade.tags": ["a"]}
    given = (counted | {"gen_ai.tool.arguments.pin": 1234}, plain)
    assert [span.attributes for span in screened([ReadableSpan("s", attributes=a) for a in given])] == [counted, plain]


def test_an_attribute_that_no_dialect_reads_is_content_in_a_dialects_namespace():
    assert screened([ReadableSpan("s", attributes={"mcp.response.value": "Order 7"})])[0].attributes == {}


@pytest.mark.parametrize(
    ("name", "attributes", "kept"),
    [
        (
            "GET",
            {"url.full": "https://me:SECRET@shop.test/find?q=SECRET#SECRET", "http.request.method": "GET"},
            {"url.full": "https://shop.test/find", "http.request.method": "GET"},
        ),
        (
            "GET /find?q=SECRET",
            {"http.target": "/find?q=SECRET", "url.query": "q=SECRET", "http.status_code": 200},
            {"http.target": "/find", "http.status_code": 200},
        ),
        (
            "SELECT * FROM users WHERE name = 'SECRET'",
            {"db.statement": "SELECT * FROM users WHERE name = 'SECRET'", "db.system": "sqlite", "db.name": "shop"},
            {"db.system": "sqlite", "db.name": "shop"},
        ),
        (
            "SELECT users",
            {"db.query.text": "SECRET", "db.query.parameter.name": "SECRET", "db.query.parameter.1": 1234},
            {},
        ),
        ("POST", {"http.request.header.x-user-id": ["SECRET"], "http.request.body": "SECRET"}, {}),
        (
            "query",
            {"graphql.document": "SECRET", "graphql.operation.type": "query"},
            {"graphql.operation.type": "query"},
        ),
        (
            "search",
            {"search.query": "SECRET", "callback": "https://a.test/?SECRET", "tenant.plan": "pro"},
            {"callback": "https://a.test/", "tenant.plan": "pro"},
        ),
    ],
)
def test_what_a_request_or_query_carries_is_content(name, attributes, kept):
    link = Link(INVALID_SPAN_CONTEXT, attributes)
    span = ReadableSpan(name, attributes=attributes, events=[Event("retry", attributes)], links=[link])
    [exported] = screened([span])
    assert "SECRET" not in exported.name
    assert [dict(each.attributes) for each in (exported, *exported.links)] == [kept] * 2
    assert "SECRET" not in str(dict(exported.events[0].attributes))

    [redacted] = screened([span], ContentPolicy(True, lambda text: text.replace("SECRET", "x"), 1000))
    assert redacted.name == name.replace("SECRET", "x")
    assert redacted.attributes.keys() == attributes.keys()
    assert "SECRET" not in str(dict(redacted.attributes))


def test_with_content_on_a_request_is_exported_as_it_is():
    given = {"url.full": "https://a.test/?q=1", "http.request.header.accept": ("*/*",), "db.query.parameter.1": 7}
    assert screened([ReadableSpan("GET", attributes=given)], ContentPolicy(True, None, 1000))[0].attributes == given


@pytest.mark.parametrize(("scope", "attributes"), [("livekit-agents", {"said": "Hi"}), ("app", {"input": "Hi"})])
def test_a_span_that_a_dialect_knows_by_its_scope_or_an_exact_name_is_screened(scope, attributes):
    span = ReadableSpan("s", attributes=attributes, instrumentation_scope=InstrumentationScope(scope))
    assert screened([span])[0].attributes == {}
