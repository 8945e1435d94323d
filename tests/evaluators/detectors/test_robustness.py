"""Whatever a trace holds, a detector gives a verdict or a skip, and in linear time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.agents import bad, ok, results, run, turn
from tracegrade import AgentStep, EvalCase, ToolCall
from tracegrade.evaluators import build_evaluator, fingerprint, with_detectors
from tracegrade.evaluators.detectors.arguments import _plainly_fits
from tracegrade.evaluators.detectors.prose import sentences, words
from tracegrade.evaluators.text import schema_validator
from tracegrade.grading import Execution, Grader
from tracegrade.grading.timing import TimeLimits
from tracegrade.model.runs import ToolUse

PIECES = [
    "I've sent",
    " the ",
    "$",
    "1,",
    "0",
    ".5",
    "%",
    "ORD-",
    "77",
    "://",
    "{",
    '"',
    "```",
    "\n",
    "İ",
    "٣",
    "²",
    "if ",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "amount", "status", ""]), inner),
    max_leaves=5,
)
calls = st.builds(
    ToolUse,
    st.sampled_from(["send_email", "get_order", "bash", "", "."]),
    st.none() | texts | st.dictionaries(st.sampled_from(["id", "amount", "command", "to"]), values, max_size=3),
    values,
    st.none() | texts,
    st.sampled_from([True, False, None]),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(texts, texts, st.lists(calls, max_size=4), texts, st.lists(calls, max_size=2))
def test_any_run_is_read(request, answer, made, earlier, made_earlier):
    case = run(request, answer, *made, history=turn(request, earlier, *made_earlier), documents=[earlier])
    for result in results(case).values():
        assert result.outcome != "fail" or {"cause", "severity", "span_id", "evidence"} <= result.metadata.keys()


@pytest.mark.parametrize(
    "unit", ["a", "1", "1,", "1 ", "a.", "a@", "$7.5 ", "AB-123 ", '{"', "I've sent ", "\n", " ", "("]
)
def test_huge_texts_end_within_the_limit_that_checks_have(unit):
    text = unit * (300_000 // len(unit))
    made = [ok("get_page", text, url=text), bad("send_email", text, body=text), ok("pay", {"amount": 5}, amount=9.17)]
    case = run(text, text + " $88.13 ZX-4471", *made, history=turn(text, text), documents=[text], system_prompt=text)
    trial = Grader(with_detectors(), TimeLimits(30)).grade(Execution.of(case, case.run.output))
    assert [result.reason for result in trial.results if result.outcome == "error"] == []


def test_very_many_calls_end_within_it_too():
    made = [call for n in range(700) for call in (bad(f"send_{n}", id=f"A-{n}"), ok(f"create_{n}", [n], id=f"B-{n}"))]
    case = run("Go.", "I've sent them all, for $88.13.", *made)
    trial = Grader(with_detectors(), TimeLimits(30)).grade(Execution.of(case, case.run.output))
    assert [result.reason for result in trial.results if result.outcome == "error"] == []


def test_a_written_case_is_read_from_its_agent_trace():
    case = EvalCase("Where is it?", agent_trace=[AgentStep(tool_calls=[ToolCall("get_order", {}, "ORD-1234")])])
    check = build_evaluator("no_invented_values")
    assert [check.evaluate(case, said).outcome for said in ("ORD-1234.", "ORD-4321.")] == ["pass", "fail"]
    assert check.evaluate(EvalCase("Where is it?"), "ORD-4321.").outcome == "skipped"


def test_minor_faults_can_be_ignored():
    failure = bad("pay", to="Bo")
    check = build_evaluator("no_tool_errors", {"ignore_minor": True})
    recovered = run("Pay Bo.", "Paid.", failure, replace(failure, error=None, succeeded=True))
    assert [check.evaluate(case, "").outcome for case in (recovered, run("Pay Bo.", "", failure))] == ["pass", "fail"]
    assert fingerprint(check)["settings"]["ignore_minor"] is True
    assert "ignore_minor" not in fingerprint(build_evaluator("no_tool_errors"))["settings"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, 1.5, "a", "b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
SCHEMAS = st.recursive(
    st.fixed_dictionaries({}, optional={"type": st.sampled_from(["string", "integer", "number", "boolean", "null"])}),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "type": st.sampled_from(["object", "array", "string"]),
            "properties": st.dictionaries(st.sampled_from("ab"), inner | st.booleans()),
            "required": st.lists(st.sampled_from("ab"), max_size=2),
            "additionalProperties": st.booleans(),
            "items": inner,
            "enum": st.lists(VALUES, max_size=2),
            "anyOf": st.lists(inner, max_size=2),
        },
    ),
    max_leaves=3,
)


@given(VALUES, SCHEMAS)
@settings(max_examples=300, derandomize=True, deadline=None)
def test_arguments_that_plainly_fit_a_schema_are_valid_for_jsonschema_too(value, schema):
    assert not _plainly_fits(value, schema) or schema_validator(schema).is_valid(value)


def test_sentences_end_at_a_stop_before_a_space_and_at_a_line_break():
    assert sentences("It is 1.5 kg... Really?!\tYes\n\nNo。はい") == [
        "It is 1.5 kg...",
        "Really?!",
        "Yes",
        "No。",
        "はい",
    ]


def test_words_are_the_same_with_and_without_other_scripts():
    assert words("Ship ORD_17, don't\x00wait") == ["ship", "ord", "17", "don", "t", "wait"]
    assert words("Ship ORD_17, don't\x00wait É") == ["ship", "ord", "17", "don", "t", "wait", "é"]
