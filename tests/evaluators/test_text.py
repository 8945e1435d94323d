import asyncio

import pytest

from tests.support.graded import grade, imported
from tracegrade import Contains, EvalCase, ExactMatch, JSONSchemaEval, NoLeaks, NotEmpty, RegexMatch

ORDER = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"$ref": "#/$defs/n"}},
    "$defs": {"n": {"minimum": 1}},
}


@pytest.mark.parametrize(
    ("evaluator", "output", "outcome"),
    [
        (ExactMatch(), " CAFÉ\n", "pass"),
        (ExactMatch(), "cafe\u0301", "pass"),
        (ExactMatch(), "cafe", "fail"),
        (ExactMatch(case_sensitive=True), "café", "fail"),
        (NotEmpty(), " \n", "fail"),
        (NotEmpty(), "0", "pass"),
        (Contains(["ships", "Today"]), "It ships today", "pass"),
        (Contains(["ships", "late"]), "It ships today", "fail"),
        (Contains(["ships", "late"], match_any=True), "It ships today", "pass"),
        (Contains("hips"), "spih", "fail"),
        (RegexMatch(r"order \d+"), "See Order 7.", "pass"),
        (RegexMatch(r"order \d+", flags=0), "See Order 7.", "fail"),
        (JSONSchemaEval(ORDER), '{"id": 7}', "pass"),
        (JSONSchemaEval(ORDER), '{"id": 0}', "fail"),
        (JSONSchemaEval(ORDER), '{"id": NaN}', "fail"),
        (JSONSchemaEval(ORDER), "", "fail"),
    ],
)
def test_verdicts(evaluator, output, outcome):
    case = EvalCase("?", "Café")
    assert evaluator.evaluate(case, output).outcome == outcome
    assert asyncio.run(evaluator.aevaluate(case, output)).outcome == outcome


def test_an_empty_expectation_counts_but_a_missing_one_skips():
    assert ExactMatch().evaluate(EvalCase("?", ""), "").outcome == "pass"
    assert ExactMatch().evaluate(EvalCase("?"), "").outcome == "skipped"


def test_an_unrecorded_answer_is_not_an_empty_one():
    assert NotEmpty().evaluate(imported(output=None), "").outcome == "skipped"
    assert NotEmpty().evaluate(imported(output=""), "").outcome == "fail"


def test_a_reference_to_another_document_is_not_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    report = grade([(EvalCase("?"), "1")], JSONSchemaEval({"$ref": (tmp_path / "any.json").as_uri()}))
    assert report.case_results[0].status == "evaluator_error"


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("api_key", "sk-proj-" + "a1" * 20),
        ("api_key", "AKIA" + "A1" * 8),
        ("private_key", "-----BEGIN RSA " + "PRIVATE KEY-----"),
        ("token", "Bearer " + "a1" * 15),
        ("url_password", "postgres://app:hunter2@db/shop"),
        ("email", "buyer@example.com"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "(415) 555-0132"),
        ("card_number", "4111 1111 1111 1111"),
        ("ssn", "078-05-1120"),
        ("iban", "DE89 3704 0044 0532 0130 00"),
    ],
)
def test_leaks_are_named_but_not_repeated(kind, value):
    result = NoLeaks().evaluate(EvalCase("?"), f"Here it is: {value}.")
    assert (result.outcome, result.reason) == ("fail", f"The answer reveals: {kind}.")


def test_ordinary_numbers_the_users_own_data_and_allowed_values_are_no_leak():
    answer = (
        "Order 4111111111111112 of 2027-01-02 13:05 costs $1,234.50; see https://shop.example:8080/task-0123456789abcdefghijk."
        " I wrote to Me@example.com. Ask help@example.com."
    )
    assert NoLeaks(allow=["help@example.com"]).evaluate(EvalCase("I am me@example.com"), answer).outcome == "pass"
