"""What the user is told of spans, and how they teach tracegrade their own layout."""

import pickle

import pytest

from tests.support.spans import agent, chat, only_run, span, span_id
from tracegrade.dialects import DIALECTS, AttributeMapping
from tracegrade.importing import ImportSettings, Trace
from tracegrade.importing.readings import read_spans
from tracegrade.importing.unread import agent_like_names
from tracegrade.model.errors import InputError
from tracegrade.views.spans import print_spans

IN_HOUSE = [
    span(1, 0, {"acme.question": "Hi", "acme.answer": "Hello"}, name="handle ticket 7"),
    span(2, 1, {"acme.kind": "llm", "acme.model": "gpt-4o", "acme.tokens.in": 5, "acme.tokens.out": 2}),
]


def test_each_span_says_what_it_was_read_as(capsys):
    records = [
        agent(1, 0, "Hi there", "Hello", more={"acme.dump": "x" * 300}),
        chat(2, 1, "Hi there", "Hello " * 30, at=(10, 50)),
        chat(3, 2, name="sdk\x1b[2J", at=(11, 49)),
        span(4, 1, {"tracegrade.ignore": True}),
    ]
    readings = read_spans(records, ImportSettings())
    assert [r.read_as for r in readings] == ["agent", f"the same call as {span_id(3)}", "model call", "ignored"]
    assert [r.unread for r in readings] == [{"acme.dump": 300}, {}, {}, {}]
    print_spans(readings)
    shown = capsys.readouterr().out
    assert "the run's input: Hi there, from gen_ai.input.messages" in shown
    assert "input_tokens: 100, from gen_ai.usage.input_tokens" in shown
    assert "not read: acme.dump (300 characters)" in shown
    assert "\x1b" not in shown


def test_spans_that_look_like_an_agents_are_named():
    trace = Trace.read([*IN_HOUSE, span(3, 1, {"db.system": "redis"})])
    assert (trace.scopes, agent_like_names(trace.tree)) == ([], {"acme.model", "acme.tokens.in", "acme.tokens.out"})


def test_a_mapping_reads_them():
    fields = {"inputs": "acme.question", "outputs": ["acme.answer"], "request_model": "acme.model"}
    fields |= {"input_tokens": "acme.tokens.in", "output_tokens": "acme.tokens.out"}
    mapping = AttributeMapping("Acme", {"acme.kind": {"llm": "model"}}, {"handle ticket *": "agent"}, fields)
    run = only_run(IN_HOUSE, dialects=(pickle.loads(pickle.dumps(mapping.dialect())), *DIALECTS))
    assert (run.input, run.output, run.llm_calls[0].model, run.usage.input_tokens) == ("Hi", "Hello", "gpt-4o", 5)


def test_an_empty_mapping_is_refused():
    with pytest.raises(InputError, match="maps nothing"):
        AttributeMapping().dialect()
