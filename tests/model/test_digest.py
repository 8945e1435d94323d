import hashlib
import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.graded import grade
from tracegrade import AgentStep, EvalCase, NotEmpty, ToolCall
from tracegrade.model.digest import canonical, digest

FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.floats(1e-8, 1e-3) | st.floats(1e14, 1e23)
TEXTS = st.text() | st.sampled_from(["0.00004", ":1e-7,", '\\"1e16]', ',"case_id":null', "\u2028\x7f\uffff", "😀"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=12,
)


def by_the_standard_library(value, without=None):
    if without:
        value = {key: item for key, item in value.items() if key != without}
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


@settings(max_examples=300)
@given(VALUES)
@example([4.5e-05, 1e16, 1e-7, -0.0, 5e-324, 10.00001, 2**70, -(2**70), 1e22, 0.0001])
@example(["\\", 4.5e-05, '\\"', -1e-7, '"', "0.00004,1e16,", 1.00001e-9, {"\\\\": 1e16}, 100.00001])
@example({"\uffff": 1, "😀": 2, "é": 3, "z": 4})
def test_digest_equals_the_standard_librarys(value):
    assert digest(value) == by_the_standard_library(value)


def test_floats_of_every_magnitude_are_spelled_as_python_does():
    for exponent in range(-323, 308):
        for value in (float(f"1e{exponent}"), float(f"-1.2345e{exponent}")):
            assert canonical(value) == repr(value).encode()


@given(TEXTS, VALUES, VALUES, st.none() | TEXTS, st.none() | FLOATS.map(abs))
def test_case_and_trial_digests_equal_the_standard_librarys(text, noted, returned, case_id, latency):
    trace = [AgentStep(text, [ToolCall("t", {"case_id": noted}, returned)])]
    case = EvalCase(text, agent_trace=trace, metadata={"noted": noted}, case_id=case_id)
    [result] = json.loads(grade([(case, text)], NotEmpty(), latencies_ms=[latency]).to_json())["cases"]
    [trial] = result["trials"]
    assert result["evidence_error"] is None
    assert trial["case_digest"] == by_the_standard_library(trial["case"], without="case_id")
    assert trial["digest"] == by_the_standard_library(trial, without="digest")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), {1}, b"x", date(2027, 1, 2), Decimal(1), "\ud83d"])
def test_what_json_cannot_hold_has_no_digest(value):
    with pytest.raises(ValueError, match="not JSON"):
        digest({"key": [value]})
