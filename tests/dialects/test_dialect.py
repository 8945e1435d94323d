import pytest

from tests.support.spans import chat, only_run, span, write_traces
from tracegrade import OTLPImporter
from tracegrade.dialects import DIALECTS, Dialect

ACME = Dialect(
    "Acme",
    prefixes=["acme."],
    kinds={"acme.kind": {"LLM": "model"}},
    fields={"inputs": ["acme.prompt"], "outputs": ["acme.reply"], "input_tokens": ["acme.tokens"]},
)


def test_a_users_dialect(tmp_path):
    attributes = {"acme.kind": "llm", "acme.prompt": "Hi", "acme.reply": "Hello", "acme.tokens": 5}
    path = write_traces(tmp_path / "traces.jsonl", [span(1, 0, attributes)])
    assert OTLPImporter(path).load() == []
    [run] = OTLPImporter(path, dialects=[ACME]).runs()
    assert (run.input, run.output, run.usage.input_tokens) == ("Hi", "Hello", 5)


def test_a_dialect_that_raises_costs_only_a_gap():
    faulty = Dialect("Faulty", ["gen_ai."], refine=lambda span, op: 1 / 0)
    run = only_run([chat(1, 0, "Hi", "Hello")], dialects=(faulty, *DIALECTS))
    assert (run.output, run.gaps) == ("Hello", ["unreadable_span"])


def test_a_mistyped_field():
    with pytest.raises(ValueError, match="Did you mean 'inputs'"):
        Dialect("Acme", ["acme."], fields={"input": ["acme.prompt"]})
