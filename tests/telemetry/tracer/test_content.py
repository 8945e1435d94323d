import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.trace import SpanLimits

from tracegrade import OTelTracer
from tracegrade.telemetry.tracer import content
from tracegrade.telemetry.tracer.content import ContentPolicy
from tracegrade.telemetry.tracer.values import to_json

MARKER = "4111111111111111"


def converse(tracer):
    """Put the marker in every place that holds content."""

    @tracer.tool
    def pay(card):
        return {MARKER: int(MARKER)}

    @tracer.tool
    def refund(card):
        raise ValueError(f"no card {card}")

    @tracer.agent
    def shop(question):
        tracer.retrieval("faq")(lambda query: [query])(question)
        with tracer.model_call("m", provider="openai", input=[{"role": "user", "content": question}]) as call:
            call.set_output(question)
        pay(MARKER)
        with pytest.raises(ValueError, match=MARKER):
            refund(MARKER)
        return f"Charged {MARKER}"

    assert shop(f"Use {MARKER}") == f"Charged {MARKER}"


@pytest.mark.parametrize(
    ("option", "variable", "exported"),
    [
        (None, None, False),
        (None, "NO_CONTENT", False),
        (None, "EVENT_ONLY", False),
        (None, "span_only", True),
        (None, "SPAN_AND_EVENT", True),
        (None, "true", True),
        (True, None, True),
        (False, "SPAN_ONLY", False),
    ],
)
def test_content_leaves_only_when_asked_and_is_graded_regardless(application, monkeypatch, option, variable, exported):
    if variable:
        monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", variable)
    app = application(capture_content=option)
    app.tracer.reset()
    converse(app.tracer)
    assert (MARKER.encode() in app.exported_bytes) is exported
    assert MARKER not in app.reader.get_metrics_data().to_json()
    run = app.tracer.get_run()
    assert (run.input, run.output, run.documents) == (f"Use {MARKER}", f"Charged {MARKER}", [f"Use {MARKER}"])
    assert run.tool_calls[0].arguments == {"card": MARKER}
    assert f"no card {MARKER}" in run.tool_calls[1].error


def test_redaction_reaches_texts_keys_numbers_and_errors(application):
    app = application(capture_content=True, redact=lambda text: text.replace(MARKER, '"card"'))
    converse(app.tracer)
    assert MARKER.encode() not in app.exported_bytes
    assert app.content("execute_tool pay", "tool.call.result") == {'"card"': '"card"'}
    assert app.spans["execute_tool refund"].status.description == 'ValueError: no card "card"'


@pytest.mark.parametrize("redact", [lambda text: {}[text], lambda text: None])
def test_a_failing_redactor_withholds_content_and_harms_nothing(application, caplog, redact):
    app = application(capture_content=True, redact=redact)
    converse(app.tracer)
    assert len(app.spans) == 5
    assert MARKER.encode() not in app.exported_bytes
    assert "Redaction raised" in caplog.text
    assert MARKER not in caplog.text


@pytest.mark.parametrize("options", [{"max_content_length": 300}, {"limits": SpanLimits(max_attribute_length=300)}])
def test_long_content_is_shortened_inside_its_json_for_export_only(application, options):
    app = application(capture_content=True, **options)
    app.tracer.reset()
    app.tracer.agent("a")(lambda q: app.tracer.tool("t")(lambda text, n: list(range(n)))(q, 900) and "ok")("é" * 900)
    arguments = app.content("execute_tool t", "tool.call.arguments")
    assert (arguments["n"], arguments["text"][-2:]) == (900, "é…")
    assert app.content("execute_tool t", "tool.call.result")[:3] == [0, 1, 2]
    assert app.spans["execute_tool t"].attributes["tracegrade.truncated"] is True
    run = app.tracer.get_run()
    assert (run.input, len(run.tool_calls[0].result), run.gaps) == ("é" * 900, 900, [])


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=400),
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text(max_size=20), inner),
)


@given(st.dictionaries(st.text(), JSON))
def test_shortened_json_is_valid_fits_and_is_flagged(value):
    released = ContentPolicy(True, None, 256).release({"key": to_json(value)})
    assert len(released["key"]) <= 256
    assert (json.loads(released["key"]) != value) == ("tracegrade.truncated" in released)


class Hostile:
    def __str__(self):
        raise RuntimeError

    __repr__ = __str__


class Client:
    def __repr__(self):
        return "Client(key='sk-secret')"


def cycle():
    value = {"ok": 1}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("value", "recorded"),
    [
        (Hostile(), "<Hostile>"),
        (Client(), "<Client>"),
        (cycle(), {"ok": 1, "self": "<dict>"}),
        ({(1, 2): b"\xff"}, {"[1,2]": "/w=="}),
        ("a\ud800", "a?"),
        (float("nan"), None),
        (10**5000, "<int>"),
        ((letter for letter in "ab"), "<generator>"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_that_json_cannot_hold_pass_through_untouched(app, value, recorded):
    assert app.tracer.tool("echo\ud800")(lambda value, n: value)(value, 1) is value
    assert app.content("execute_tool echo?", "tool.call.arguments") == {"value": recorded, "n": 1}
    assert b"echo?" in app.exported_bytes


def test_an_exception_without_a_text_still_comes_out_and_fails_the_span(app):
    class Mute(Hostile, Exception): ...

    with pytest.raises(Mute), app.tracer.tool("t"):
        raise Mute
    assert not app.spans["execute_tool t"].status.is_ok


def test_arguments_are_recorded_before_the_tool_changes_them(app):
    app.tracer.tool("drain")(lambda items: items.clear())([1, 2])
    assert app.content("execute_tool drain", "tool.call.arguments") == {"items": [1, 2]}


def test_a_text_for_capture_content_is_refused_rather_than_taken_as_true():
    with pytest.raises(ValueError, match="capture_content"):
        OTelTracer(capture_content="false")


def test_shortening_a_large_tree_does_not_walk_all_of_it_at_each_attempt(monkeypatch):
    tree, visits, cut = 0, [], content._cut
    for _ in range(14):
        tree = [tree, tree]
    monkeypatch.setattr(content, "_cut", lambda *given: visits.append(1) or cut(*given))
    released = ContentPolicy(True, None, 200).release({"result": json.dumps(tree)})
    assert released["result"] == "[" * 14 + "0" + "]" * 14
    assert len(visits) < 2**14
