"""Properties that hold for every recorded trace, however it is delivered or damaged."""

import json
from functools import cache

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.corpus import CORPUS, PRODUCERS, traces_bytes, traces_path
from tests.support.encodings import LOSSLESS, SPANS_ONLY, requests_in
from tracegrade import (
    EvalSuite,
    ForbiddenTools,
    MaxCost,
    MaxTokens,
    MaxToolCalls,
    NoLeaks,
    NotEmpty,
    NoToolErrors,
    NoToolLoops,
    OTLPImporter,
    RegexMatch,
)
from tracegrade.dialects import DIALECTS, planner, read_span
from tracegrade.importing import runs_of, to_case
from tracegrade.model.spans import STATUS_ERROR, Span
from tracegrade.otlp.writing import encode_json
from tracegrade.pricing import PriceList
from tracegrade.sources import find_parts, read_part

FILES = sorted(CORPUS.parent.glob("*/*/traces.jsonl.gz"))
PRICES = PriceList()


@cache
def records_of(path):
    return [record for part in find_parts([path]) for batch in read_part(part, []) for record in batch]


@cache
def runs_in(path):
    return list(OTLPImporter(path).runs())


@st.composite
def traces(draw):
    records = records_of(draw(st.sampled_from(FILES)))
    trace_id = draw(st.sampled_from(sorted({record.trace_id for record in records})))
    return [record for record in records if record.trace_id == trace_id]


@settings(max_examples=120)
@given(st.sampled_from(FILES), st.randoms(use_true_random=True), st.integers(1, 5))
def test_shuffling_splitting_and_duplicating_change_nothing(tmp_path_factory, path, random, files):
    records = records_of(path) + random.sample(records_of(path), len(records_of(path)) // 2)
    random.shuffle(records)
    folder = tmp_path_factory.mktemp("shuffled")
    for number in range(files):
        lines = (encode_json([record]) + b"\n" for record in records[number::files])
        (folder / f"{number}.jsonl").write_bytes(b"".join(lines))
    assert list(OTLPImporter(folder).runs()) == runs_in(path)


@settings(max_examples=120)
@given(st.sampled_from(PRODUCERS), st.sampled_from(sorted(LOSSLESS)))
def test_reencoding_changes_nothing(tmp_path_factory, producer, encoding):
    path = tmp_path_factory.mktemp("encoded") / "traces"
    path.write_bytes(LOSSLESS[encoding](requests_in(traces_bytes(producer))))
    assert list(OTLPImporter(path).runs()) == runs_in(traces_path(producer))


@pytest.mark.parametrize("encoding", sorted(SPANS_ONLY))
@pytest.mark.parametrize("producer", ["otel-langchain", "strands", "openinference-langgraph", "vercel-ai-6"])
def test_backends_formats_give_the_same_content(tmp_path, producer, encoding):
    path = tmp_path / "traces"
    path.write_bytes(SPANS_ONLY[encoding](requests_in(traces_bytes(producer))))

    def content(run):
        uses = [(use.name, use.arguments, use.result, use.succeeded) for use in run.tool_calls]
        return run.input, run.output, bool(run.error), run.usage, run.cost_usd, uses, run.gaps

    assert [content(run) for run in OTLPImporter(path).runs()] == [
        content(run) for run in runs_in(traces_path(producer))
    ]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_parent_above_the_root_that_was_never_exported_changes_nothing(tmp_path, producer):
    records = records_of(traces_path(producer))
    adopted = [replace(r, parent_id=r.parent_id or "f" * 16) if isinstance(r, Span) else r for r in records]
    (tmp_path / "traces").write_bytes(encode_json(adopted))
    assert list(OTLPImporter(tmp_path / "traces").runs()) == runs_in(traces_path(producer))


def verdicts(records):
    """Checks that the recorded runs often fail, so that a false pass has room to show."""
    runs = runs_of(records)
    for run in runs:
        PRICES.price_run(run)
    tools = ["get_order", "lookup_order", "find_order", "check_stock", "count_stock"]
    checks = [NotEmpty(), NoToolErrors(), NoToolLoops(), NoLeaks(), ForbiddenTools(tools), RegexMatch("^Yes")]
    suite = EvalSuite("Invariant").add_evaluators(*checks, MaxToolCalls(0), MaxTokens(3000), MaxCost(0.002))
    report = suite.run_on_cases([(to_case(run), run.output or "") for run in runs], verbose=False)
    return {(case.case_id, entry.name): entry.outcome for case in report for entry in case.results}


def without(records, unwanted):
    def kept(attributes):
        return {key: value for key, value in attributes.items() if not unwanted(key, value)}

    spans = [record for record in records if isinstance(record, Span)]
    return [
        replace(s, attributes=kept(s.attributes), events=[e for e in s.events if e.name == "exception"]) for s in spans
    ]


CONTENT = ("messages", "input", "output", "prompt", "completion", "arguments", "result", "response", "request_data")


def is_usage(key, value):
    return "usage" in key.lower() or "token" in key.lower()


def is_content(key, value):
    named = any(word in key.lower() for word in (*CONTENT, "args", "choices", "events"))
    return named and not is_usage(key, value) and not key.endswith((".model", ".id", "eason", "easons"))


@settings(max_examples=600)
@given(traces(), st.sampled_from([is_content, is_usage]))
def test_stripping_content_or_usage_never_turns_a_failure_into_a_pass(records, unwanted):
    before, after = verdicts(records), verdicts(without(records, unwanted))
    turned = {key[1] for key in after if after[key] == "pass" and before.get(key) == "fail"}
    # An error that a tool returned as its value goes with the content, and its span then says that it ran well.
    ops = (read_span(record, planner(DIALECTS)) for record in records if isinstance(record, Span))
    raised = any(op.kind == "tool" and op.span.status == STATUS_ERROR for op in ops)
    assert turned <= (set() if raised else {"no_tool_errors"})


@settings(max_examples=300)
@given(traces(), st.sampled_from([128, 256, 500, 512, 1000, 1024]))
def test_a_usual_length_limit_never_yields_a_wrong_answer_without_a_gap(records, limit):
    """At other lengths, plain text that is cut while no JSON is cannot be told from a whole answer."""

    def cut(attributes):
        return {key: value[:limit] if isinstance(value, str) else value for key, value in attributes.items()}

    shortened = [
        replace(r, attributes=cut(r.attributes), events=[replace(e, attributes=cut(e.attributes)) for e in r.events])
        if isinstance(r, Span)
        else r
        for r in records
    ]
    whole = {run.span_id: run for run in runs_of(records)}
    for run in runs_of(shortened):
        assert "unreadable_span" not in run.gaps
        if run.span_id in whole and not run.gaps:
            assert (run.output or "").strip() == (whole[run.span_id].output or "").strip()


KEYS = "role content parts type text messages choices tool_calls function name arguments id kwargs args lc usage"
WORDS = "user assistant tool text tool_call tool_result tool_use ai image [REDACTED] [{ {} null"
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-5, 10**15)
    | st.floats(-9, 9)
    | st.sampled_from(WORDS.split())
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=1000)
@given(traces(), st.lists(JUNK, min_size=1, max_size=4), st.randoms(use_true_random=True))
def test_any_value_in_any_attribute_still_gives_a_well_formed_run(records, junk, random):
    spans = [replace(r, attributes=dict(r.attributes)) for r in records if isinstance(r, Span)]
    for value in junk * 3:
        attributes = random.choice(spans).attributes
        if attributes:
            attributes[random.choice(list(attributes))] = random.choice([value, json.dumps(value)])
    for run in runs_of(spans):
        assert "unreadable_span" not in run.gaps
        assert msgspec.json.decode(msgspec.json.encode(run), type=type(run)) == run
