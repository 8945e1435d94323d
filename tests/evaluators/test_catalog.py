import pickle

import pytest

from tracegrade.evaluators import EVALUATOR_NAMES, build_evaluator, fingerprint
from tracegrade.model.errors import InputError

JUDGE = {"model": "gpt-4o-mini"}
SETTINGS = {
    "contains": {"substrings": ["a"]},
    "forbidden_tools": {"tools": "a"},
    "json_schema": {"schema": {"type": "object"}},
    "max_cost": {"max_usd": 1},
    "max_latency": {"max_ms": 5},
    "max_tokens": {"max_tokens": 5},
    "max_tool_calls": {"max_calls": 0},
    "regex_match": {"pattern": "a"},
    "required_tools": {"tools": ["a"]},
    "rubric": JUDGE | {"criteria": "It is polite."},
    **dict.fromkeys(["conversation_quality", "faithfulness", "relevance", "task_completion"], JUDGE),
}


@pytest.mark.parametrize("name", EVALUATOR_NAMES)
def test_each_evaluator_builds_and_survives_the_trip_to_a_worker(name):
    evaluator = build_evaluator(name, SETTINGS.get(name))
    assert evaluator.name == name
    assert fingerprint(pickle.loads(pickle.dumps(evaluator))) == fingerprint(evaluator)


def test_a_check_can_be_renamed():
    assert build_evaluator("contains", {"substrings": "sorry", "name": "apologises"}).name == "apologises"


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("no_tool_error", None, "Did you mean 'no_tool_errors'"),
        ("max_cost", {"max_us": 1}, "max_cost: unknown setting 'max_us'. Did you mean 'max_usd'"),
        ("max_cost", None, "'max_usd' is required"),
        ("max_cost", 0.01, "expected settings as key: value"),
        ("max_cost", {"max_usd": "$1"}, "max_cost: max_usd: Expected `float`, got `str`"),
        ("max_cost", {"max_usd": -1}, "0 or more"),
        ("no_tool_errors", {"tools": []}, "unknown setting 'tools'. Choose from: ignore_minor"),
        ("forbidden_tools", {"tools": []}, "one or more"),
        ("regex_match", {"pattern": "("}, "not a regular expression"),
        ("json_schema", {"schema": {"type": "text"}}, "not a JSON Schema"),
        ("tool_call_accuracy", {"arguments": "exakt"}, "Did you mean 'exact'"),
        ("no_leaks", {"kinds": ["emails"]}, "Did you mean 'email'"),
        ("exact_match", {"threshold": 80}, "between 0 and 1"),
        ("relevance", {"modle": "x"}, "Did you mean 'model'"),
    ],
)
def test_mistakes_are_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        build_evaluator(name, settings)
